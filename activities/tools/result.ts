import { type Block, type Content, isSuppliable, passagesOf, tidied } from '../../contract/content.ts';
import { say } from '../../contract/sentences.ts';
import { cut, isTooDeep, SIZES } from '../../contract/sizes.ts';
import type { Tool } from '../../definitions/tool.ts';
import { toJson } from '../json.ts';
import type { Scrubber } from '../scrubbing.ts';

const text = (value: string): Block => ({ type: 'text', text: value });

const FIELDS: Record<string, string[]> = {
  text: ['type', 'text'],
  search_result: ['type', 'source', 'title', 'content', 'citations', 'cache_control'],
  container_upload: ['type', 'file_id', 'cache_control'],
};

/** Records that happen to have `type: 'text'` among other fields are data, and the API would refuse them as blocks. */
const isBlock = (value: unknown): value is Block =>
  isSuppliable(value) && Object.keys(value).every((field) => FIELDS[value.type]?.includes(field) ?? true);

function fitBlocks(blocks: Block[], { name, resultLimit: limit }: Tool, scrubber: Scrubber): Block[] {
  let [characters, bytes] = [0, 0];
  const fitString = (value: unknown) => {
    const whole = scrubber.text(String(value));
    const room = Math.max(0, limit - characters);
    characters += whole.length;
    return cut(whole, room);
  };
  const fitted = blocks.map((block) => {
    if (block.type === 'text') return text(fitString(block.text));
    if (isTooDeep([block])) return text(say.resultTooDeep(name, SIZES.jsonDepth));
    const passages = passagesOf(block).map((passage) => text(fitString(passage.text)));
    const json = scrubber.text(JSON.stringify(passages.length > 0 ? { ...block, content: passages } : block));
    if (bytes + json.length > SIZES.contentBytes) return text(say.mediaTooLarge(SIZES.contentBytes / 1024 / 1024));
    bytes += json.length;
    return JSON.parse(json) as Block;
  });
  if (characters > limit) fitted.push(text(say.resultCut(limit, characters)));
  return tidied(fitted);
}

function fitText(whole: string, limit: number): string {
  if (whole.length <= limit) return whole.trim() === '' ? '' : whole;
  return `${cut(whole, limit)}\n\n${say.resultCut(limit, whole.length)}`;
}

function fitValue(value: unknown, { name, resultLimit }: Tool, scrubber: Scrubber): string {
  if (typeof value === 'string') return fitText(scrubber.text(value), resultLimit);
  const json = toJson(value ?? undefined);
  if (json === undefined) return '';
  const shown = fitText(scrubber.text(json), resultLimit);
  // The JSON is measured, not the value, which may hold cycles, maps and `toJSON` methods.
  return isTooDeep(JSON.parse(json)) ? `${shown}\n\n${say.resultTooDeep(name, SIZES.jsonDepth)}` : shown;
}

/** Turns whatever a tool returned into content that the API accepts: never empty, never over a limit. */
export function toContent(value: unknown, tool: Tool, scrubber: Scrubber): Content {
  const content =
    Array.isArray(value) && value.length > 0 && value.every(isBlock)
      ? fitBlocks(value, tool, scrubber)
      : fitValue(value, tool, scrubber);
  return content.length > 0 ? content : say.emptyResult(tool.name);
}
