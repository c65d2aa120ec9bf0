// The Temporal UI renders details as Markdown. Whatever a user, a model or a tool had a hand in goes through `json`.
import { cut } from '../../contract/sizes.ts';

const VALUE_CHARACTERS = 1_000;

/** JSON with no character that could end a code span, open a tag or hide from the reader. It parses as before. */
const json = (value: unknown, indent?: number): string =>
  (JSON.stringify(value, undefined, indent) ?? 'null').replace(/[`<>&\p{Cf}\u007f-\u009f\u2028\u2029]/gu, (found) =>
    found
      .split('')
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
      .join(''),
  );

export function code(value: unknown): string {
  const text = json(value);
  return `\`${cut(text, VALUE_CHARACTERS)}\`${text.length > VALUE_CHARACTERS ? ' (cut short)' : ''}`;
}

export const block = (value: unknown): string => `\`\`\`json\n${json(value, 2)}\n\`\`\``;
export const time = (iso: string): string => `${iso.slice(0, 16).replace('T', ' ')} UTC`;
export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
