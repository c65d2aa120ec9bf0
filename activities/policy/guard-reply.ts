import { type Blank, type Block, isThinking, textOf, withBlanks } from '../../contract/content.ts';
import type { PolicyRule } from '../../contract/policy.ts';
import type { User } from '../../contract/user.ts';
import type { Guard } from '../../definitions/guard.ts';
import { type Blocked, guardText, withText } from './guards.ts';

interface Words {
  content: Block[];
  blanks?: Blank[];
}

/** Guards the text of any reply, since users also read what the model says between calls. */
export async function guardReply(
  guards: Guard[],
  user: User,
  words: Words,
): Promise<Blocked | (Words & { rule?: PolicyRule })> {
  const text = withBlanks(textOf(words.content), words.blanks);
  if (text.trim() === '') return words;
  const verdict = await guardText(guards, { point: 'answer', user }, text);
  if ('blocked' in verdict) return verdict;
  if (!verdict.rule) return words;
  // Thinking is signed over the text before it.
  const first = words.content.findIndex(({ type }) => type === 'text');
  const content = words.content.filter((block, index) => index < first || !isThinking(block));
  return { content: withText(content, verdict.text), rule: verdict.rule };
}
