import { isRecord } from '../../contract/content.ts';

/** Whatever draws nothing, reorders its neighbours, or passes for a plain space. */
const UNSEEN = /((?![ \n])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/u;
/** Prose keeps the joiners and spaces that scripts, emoji and amounts of money need. */
const UNSEEN_IN_PROSE = /((?![\t\r\n])[\p{Cc}\p{Bidi_Control}\u200b\u2060-\u2064\ufeff\u{e0000}-\u{e007f}])/u;

const codeOf = (character: string) => `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}`;

function reveal(text: string, unseen: RegExp) {
  return text.split(unseen).map((part, index) =>
    index % 2 === 0 ? (
      part
    ) : (
      <mark key={index} class="unseen" title="An invisible character">
        {codeOf(part)}
      </mark>
    ),
  );
}

/** An id, a name or a value, with every character visible. */
export const Exact = ({ text }: { text: string }) => <bdi dir="ltr">{reveal(text, UNSEEN)}</bdi>;

export const Prose = ({ text }: { text: string }) => <bdi class="prose">{reveal(text, UNSEEN_IN_PROSE)}</bdi>;

/** Values are shown as JSON, so that "5" differs from 5 and a trailing space can be seen. */
export function Arguments({ input, name: whole = 'input' }: { input: unknown; name?: string }) {
  const fields = isRecord(input) ? Object.entries(input) : [[whole, input] as const];
  if (fields.length === 0) return <p class="muted">No arguments.</p>;
  return (
    <dl class="arguments">
      {fields.map(([name, value]) => (
        <div key={name}>
          <dt>
            <Exact text={name} />
          </dt>
          <dd>
            <Exact text={JSON.stringify(value ?? null, null, 2)} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** `send_payment` and `sendPayment` read "Send payment". */
export function titleOf(name: string): string {
  const words = name.replace(/([a-z])([A-Z])/g, '$1 $2').replace(/[_-]+/g, ' ');
  return words.charAt(0).toUpperCase() + words.slice(1).toLowerCase();
}
