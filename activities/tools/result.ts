import { type Block, type Content, isBlankText, isSuppliable } from '../../contract/content.ts';
import { say } from '../../contract/sentences.ts';
import { cut, SIZES } from '../../contract/sizes.ts';
import type { Tool } from '../../definitions/tool.ts';
import { toJson } from '../json.ts';
import type { Scrubber } from '../scrubbing.ts';

const text = (value: string): Block => ({ type: 'text', text: value });

/** Records that happen to have `type: 'text'` among other fields are data, and the API would refuse them as blocks. */
const isBlock = (value: unknown): value is Block =>
  isSuppliable(value) && (value.type !== 'text' || Object.keys(value).length === 2);

function fitBlocks(blocks: Block[], limit: number, scrubber: Scrubber): Block[] {
  let [characters, bytes] = [0, 0];
  const fitted = blocks.map((block) => {
    if (block.type === 'text') {
      const whole = scrubber.text(String(block.text));
      const room = Math.max(0, limit - characters);
      characters += whole.length;
      return text(cut(whole, room));
    }
    const { cache_control: _breakpoint, ...media } = block;
    const json = scrubber.text(JSON.stringify(media));
    if (bytes + json.length > SIZES.contentBytes) return text(say.mediaTooLarge(SIZES.contentBytes / 1024 / 1024));
    bytes += json.length;
    return JSON.parse(json) as Block;
  });
  if (characters > limit) fitted.push(text(say.resultCut(limit, characters)));
  return fitted.filter((block) => !isBlankText(block));
}

function fitText(whole: string, limit: number): string {
  if (whole.length <= limit) return whole.trim() === '' ? '' : whole;
  return `${cut(whole, limit)}\n\n${say.resultCut(limit, whole.length)}`;
}

/** Turns whatever a tool returned into content that the API accepts: never empty, never over the limit. */
export function toContent(value: unknown, { name, resultLimit }: Tool, scrubber: Scrubber): Content {
  const content =
    Array.isArray(value) && value.length > 0 && value.every(isBlock)
      ? fitBlocks(value, resultLimit, scrubber)
      : fitText(scrubber.text(typeof value === 'string' ? value : (toJson(value ?? undefined) ?? '')), resultLimit);
  return content.length > 0 ? content : say.emptyResult(name);
}
