// Reads messages as the model would. It goes by their words, and shares no code with the runtime.
import type { Arguments, Block, Message } from './record.ts';

export const blocksOf = (content: string | Block[] = []): Block[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : content;

export const blocksIn = (messages: Message[]): Block[] => messages.flatMap(({ content }) => blocksOf(content));

const textOf = (content?: string | Block[]): string =>
  blocksOf(content)
    .map(({ text }) => text)
    .join('\n');

/** The ids of the user's messages, in order. */
export const messageIdsIn = (messages: Message[]): string[] =>
  blocksIn(messages.filter(({ role }) => role === 'user')).flatMap(
    ({ text = '' }) => /^\[message (\S+)\]/.exec(text)?.[1] ?? [],
  );

/** Names what the user wanted done: a write, or a task for the back office. */
export const refOf = ({ ref, task }: Arguments = {}): string =>
  String(ref ?? /^\[message (\S+)\]/.exec(String(task))?.[1] ?? '');

/** The arguments of the calls that the model was told a reset has forgotten, by call id. */
export function rewoundIn(messages: Message[]): Map<string, Arguments> {
  const texts = blocksIn(messages).map(({ text = '' }) => text);
  const found = texts.flatMap((text) => [
    ...text.matchAll(/was rewound\. .*?\(call (\w+)\) with (\{.*?\}), and that/g),
  ]);
  return new Map(found.map(([, callId = '', input = '']) => [callId, JSON.parse(input)]));
}

/** What the operator last found for a call, as the model was told. */
export function settlementIn(messages: Message[], callId: string): 'applied' | 'not_applied' | undefined {
  const said = blocksIn(messages).findLast(({ text }) => text?.includes(`call ${callId}, whose outcome was unknown`));
  return said && (said.text?.includes('It took effect') ? 'applied' : 'not_applied');
}

/** What the model was told about one call to a write. */
export interface Claim {
  callId: string;
  input: Arguments;
  says: 'done' | 'failed' | 'unknown' | 'waiting';
  receipt?: string;
  /** The call only repeated another, and shares its result. */
  repeat: boolean;
}

function verdictOf(text: string, succeeded: boolean): Claim['says'] {
  if (text.includes('may or may not have taken effect')) return 'unknown';
  if (/waiting for approval and has not run|goes on in the background/.test(text)) return 'waiting';
  return succeeded ? 'done' : 'failed';
}

export function claimsIn(messages: Message[]): Claim[] {
  const blocks = blocksIn(messages);
  const inputs = new Map([...rewoundIn(messages), ...blocks.map(({ id, input }) => [id, input] as const)]);
  const claim = (callId: string, text: string, succeeded: boolean): Claim[] => {
    const input = inputs.get(callId);
    if (input?.ref === undefined) return [];
    const receipt = /receipt-\d+/.exec(text)?.[0];
    return [
      { callId, input, says: verdictOf(text, succeeded), receipt, repeat: text.includes('same request as call') },
    ];
  };
  return blocks.flatMap(({ type, text = '', tool_use_id = '', content, is_error }, index) => {
    if (type === 'tool_result') return claim(tool_use_id, textOf(content), !is_error);
    const settled = /operator checked the \w+ call (\w+)/.exec(text)?.[1];
    if (settled) return claim(settled, text, text.includes('It took effect'));
    const reported = /call (\w+)(?: is no longer waiting for approval|, which went on in the background)/.exec(
      text,
    )?.[1];
    const outcome = blocks[index + 1]?.text ?? '';
    return reported ? claim(reported, outcome, outcome.includes('receipt-')) : [];
  });
}

/** The tasks that the back office is said to have worked on, to the end or partway. */
export function tasksRunIn(messages: Message[]): string[] {
  const blocks = blocksIn(messages);
  const ran = blocks
    .filter(
      ({ type, is_error, content }) => type === 'tool_result' && (!is_error || textOf(content).includes('still stand')),
    )
    .map(({ tool_use_id }) => tool_use_id);
  return blocks.filter(({ name, id }) => name === 'back_office' && ran.includes(id)).map(({ input }) => refOf(input));
}
