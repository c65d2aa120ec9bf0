import { longestSide } from './image-size.ts';
import { everyBlock, type Fields, fieldsOf } from './wire.ts';

const MAX_MEDIA = 600;
const MANY_IMAGES = 20;
export const MAX_SIDE = { usual: 8000, amongMany: 2000 };
const TOKENS_PER_MEDIUM = 1600;

/** Matched against a file's first bytes in hex. */
const IMAGE_STARTS = new Map<string, RegExp>([
  ['image/jpeg', /^ffd8ff/],
  ['image/png', /^89504e470d0a1a0a/],
  ['image/gif', /^47494638/],
  ['image/webp', /^52494646.{8}57454250/],
]);
const PDF_START = /^255044462d/;

/** The type of an image or a PDF that the API takes, from its first bytes in hex. */
export const mediaTypeOf = (start: string): string | undefined =>
  PDF_START.test(start) ? 'application/pdf' : [...IMAGE_STARTS].find(([, pattern]) => pattern.test(start))?.[0];

/** Images and PDFs that the API could not open, or finds too large. Only their headers are read. */
export function* mediaProblems(messages: unknown): Generator<string> {
  const images = [...everyBlock(messages)].filter(({ block }) => block.type === 'image').length;
  let count = 0;
  for (const { block, path } of everyBlock(messages)) {
    const source = encodedSource(block);
    if (!source) continue;
    if (++count === MAX_MEDIA + 1) yield `${path}: too many images and documents: at most ${MAX_MEDIA} are allowed`;
    const start = Buffer.from(String(source.data).slice(0, 24), 'base64').toString('hex');
    if (block.type === 'document') {
      if (source.media_type !== 'application/pdf') {
        yield `${path}.document.source.base64.media_type: Input should be 'application/pdf'`;
      } else if (!PDF_START.test(start)) yield `${path}.pdf.source.base64.data: The PDF specified was not valid.`;
      continue;
    }
    const expected = IMAGE_STARTS.get(String(source.media_type));
    if (!expected) {
      yield `${path}.image.source.base64.media_type: Input should be 'image/jpeg', 'image/png', 'image/gif' or 'image/webp'`;
    } else if (!expected.test(start)) {
      yield `${path}.image.source.base64.data: Image does not match the provided media type ${source.media_type}`;
    }
    const side = longestSide(source.media_type, String(source.data));
    const tooLarge = `${path}.image.source.base64.data: At least one of the image dimensions exceed max allowed size`;
    if (side > MAX_SIDE.usual) yield `${tooLarge}: ${MAX_SIDE.usual} pixels`;
    else if (images > MANY_IMAGES && side > MAX_SIDE.amongMany) {
      yield `${tooLarge} for many-image requests: ${MAX_SIDE.amongMany} pixels`;
    }
  }
}

/** Four bytes a token, but a flat rate for each image or PDF, whose size says little about its cost. */
export function estimateInputTokens(messages: unknown, requestBytes: number): number {
  let tokens = requestBytes / 4;
  for (const { block } of everyBlock(messages)) {
    const source = encodedSource(block);
    if (source) tokens += TOKENS_PER_MEDIUM - String(source.data).length / 4;
  }
  return Math.ceil(tokens);
}

function encodedSource(block: Fields): Fields | undefined {
  if (block.type !== 'image' && block.type !== 'document') return undefined;
  const source = fieldsOf(block.source);
  return source.type === 'base64' ? source : undefined;
}
