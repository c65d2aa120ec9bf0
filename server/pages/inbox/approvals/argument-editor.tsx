import { isRecord } from '../../../../contract/content.ts';
import { findInexactNumber } from '../../../../contract/numbers.ts';
import { pathSteps } from '../../../../contract/paths.ts';
import { Exact } from '../../text.tsx';

/** Only the fields that were typed in, so that the others go back exactly as they came. Or else the whole JSON. */
export type Edit = { fields: Record<string, string> } | { json: string };

const fieldsOf = (input: unknown) => Object.entries(isRecord(input) ? input : {});

/** An edit may change only what is in each of these lists of paths. */
export type EditLimits = (false | string[])[];

/** A field that is editable only in part is offered whole, and the server refuses a change to the rest. */
const allows = (limits: EditLimits, name: string): boolean =>
  limits.every((paths) => (paths || []).some((path) => pathSteps(path)[0] === name));

/** The paths may name optional arguments that the call lacks, which are added in the JSON. */
export const mayEdit = (limits: EditLimits): boolean =>
  limits.every((paths) => (paths || []).some((path) => allows(limits, pathSteps(path)[0] ?? '')));

const typedIn = (fields: Record<string, string>, name: string) =>
  Object.hasOwn(fields, name) ? fields[name] : undefined;

function parse(text: string, complaint: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text.trim());
  } catch {
    throw new Error(complaint);
  }
  if (findInexactNumber(text)) throw new Error('A number is too large to be sent exactly, or has too many digits.');
  return value;
}

const BOUNDS: Record<string, string> = { '>=': 'at least', '<=': 'at most', '>': 'more than', '<': 'less than' };

/** Throws a sentence for the approver if what they typed cannot be read. */
export function editedInput(input: unknown, edit: Edit): unknown {
  if ('json' in edit) return parse(edit.json, 'The arguments are not valid JSON. Check the quotes and commas.');
  return Object.fromEntries(
    fieldsOf(input).map(([name, value]) => {
      const text = typedIn(edit.fields, name);
      if (text === undefined || typeof value === 'string') return [name, text ?? value];
      if (typeof value === 'boolean') return [name, parse(text.toLowerCase(), `${name} must be true or false.`)];
      if (typeof value !== 'number') return [name, parse(text, `${name} must be valid JSON.`)];
      return [name, parse(text, `${name} must be a plain number like ${value}, with no currency sign or separators.`)];
    }),
  );
}

/** Puts the commonest complaints of a schema in an approver's words. */
export const inPlainWords = (problem: string): string =>
  problem
    .replace(/(?:Invalid input: )?expected int, received \w+|must be integer/gi, 'must be a whole number')
    .replace(/(?:Invalid input: )?expected number, received \w+/gi, 'must be a number')
    .replace(/(?:Invalid input: )?expected string, received \w+/gi, 'must be text')
    .replace(/expected (?:number|int) to be (>=|<=|>|<)/gi, (_, sign: string) => `must be ${BOUNDS[sign]} `);

interface Props {
  input: unknown;
  limits: EditLimits;
  edit: Edit;
  onEdit(edit: Edit): void;
}

export function ArgumentEditor({ input, limits, edit, onEdit }: Props) {
  const whole = 'json' in edit;
  const fields = whole
    ? [{ name: 'Arguments as JSON', text: edit.json }]
    : fieldsOf(input)
        .filter(([name]) => allows(limits, name))
        .map(([name, value]) => ({
          name,
          text: typedIn(edit.fields, name) ?? (typeof value === 'string' ? value : JSON.stringify(value, null, 2)),
        }));
  return (
    <div class="editor">
      {fields.map(({ name, text }) => (
        <label key={name}>
          <Exact text={name} />
          <textarea
            value={text}
            rows={Math.min(text.split('\n').length, 14)}
            spellcheck={false}
            autocapitalize="off"
            onInput={({ currentTarget: { value } }) =>
              onEdit(whole ? { json: value } : { fields: { ...edit.fields, [name]: value } })
            }
          />
        </label>
      ))}
    </div>
  );
}
