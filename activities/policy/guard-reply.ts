import { type Blank, type Block, isThinking, textOf, withBlanks } from '../../contract/content.ts';
import type { PolicyRule } from '../../contract/policy.ts';
import { say } from '../../contract/sentences.ts';
import type { User } from '../../contract/user.ts';
import type { LoadedAgent } from '../../definitions/catalog.ts';
import { type Blocked, guardText, withText } from './guards.ts';

interface Words {
  content: Block[];
  blanks?: Blank[];
}

/** In typed output, an escape such as \u0034 would hide from a guard the character that parsing makes of it. */
const withoutNeedlessEscapes = (json: string): string =>
  json.replace(/\\(?:u[\da-f]{4}|.)/gi, (escaped) =>
    /^\\(?:u.{4}|\/)$/.test(escaped) ? JSON.stringify(JSON.parse(`"${escaped}"`)).slice(1, -1) : escaped,
  );

/** Guards the text of any reply, since users also read what the model says between calls. */
export async function guardReply(
  { guards = [], output }: LoadedAgent,
  user: User,
  words: Words,
): Promise<Blocked | (Words & { rule?: PolicyRule })> {
  if (!guards.some((guard) => guard.answer)) return words;
  const text = withBlanks(textOf(words.content), words.blanks);
  if (text.trim() === '') return words;
  const verdict = await guardText(guards, { point: 'answer', user }, output ? withoutNeedlessEscapes(text) : text);
  if ('blocked' in verdict) return verdict;
  if (!verdict.rule) return words;
  // Thinking is signed over the text before it.
  const first = words.content.findIndex(({ type }) => type === 'text');
  const content = words.content.filter((block, index) => index < first || !isThinking(block));
  // The API takes back no reply that is empty or ends in thinking.
  const isEmpty = verdict.text.trim() === '' && !content.some(({ type }) => type === 'tool_use');
  return { content: withText(content, isEmpty ? say.removedByGuard : verdict.text), rule: verdict.rule };
}
