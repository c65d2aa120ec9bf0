// Files from a front end. Only their bytes are taken: a URL or an uploaded file's id could be someone else's.
import { z } from 'zod';
import { longestSide } from '../../contract/api/image-size.ts';
import { MAX_SIDE, mediaTypeOf } from '../../contract/api/media-rules.ts';
import { type Block, type Content, isRecord } from '../../contract/content.ts';
import { SIZES } from '../../contract/sizes.ts';
import { decodeUtf8 } from '../../contract/utf8.ts';
import { bodyTooLarge } from './guards.ts';
import { invalid, Problem } from './problem.ts';
import type { Caller } from './route.ts';

/** The API takes no more of one image, counted as base64. */
const IMAGE_CHARACTERS = 5 * 1024 * 1024;

export const file = z.object({
  name: z.string().trim().max(255).optional(),
  mediaType: z.string().max(255).optional().describe('The bytes decide. This is only checked against them.'),
  data: z.string().describe('Base64, or a data: URL. A JPEG, PNG, GIF, WebP or PDF file, or text in UTF-8.'),
});

export const files = z.array(file).max(SIZES.filesPerMessage);

export type GivenFile = z.infer<typeof file>;

const tooLarge = (detail: string) => new Problem(413, 'too_large', detail);

function bytesOf(data: string, label: string): Buffer {
  const base64 = data.replace(/^\s*data:[^,]*;base64,/i, '').replace(/\s+/g, '');
  if (!/^[\w+/-]*={0,2}$/.test(base64)) throw invalid(`${label} is not in base64. Send its bytes, and not an address.`);
  const bytes = Buffer.from(base64, 'base64');
  if (bytes.length === 0) throw invalid(`${label} is empty. Send another file.`);
  return bytes;
}

function readableText(bytes: Buffer): string | undefined {
  try {
    return decodeUtf8(bytes);
  } catch {
    return undefined;
  }
}

function imageBlock(mediaType: string, data: string, label: string): Block {
  if (data.length > IMAGE_CHARACTERS) throw tooLarge(`${label} is over 3.75 MB. Send a smaller image.`);
  if (longestSide(mediaType, data) > MAX_SIDE.usual)
    throw tooLarge(`${label} has a side of over ${MAX_SIDE.usual} pixels. Send a smaller image.`);
  return { type: 'image', source: { type: 'base64', media_type: mediaType, data } };
}

function blockOf(bytes: Buffer, { name, mediaType: claimed = '' }: GivenFile, label: string): Block {
  const document = (source: object) => ({ type: 'document', source, ...(name && { title: name }) });
  const mediaType = mediaTypeOf(bytes.toString('hex', 0, 16));
  if (mediaType?.startsWith('image/')) return imageBlock(mediaType, bytes.toString('base64'), label);
  if (mediaType) return document({ type: 'base64', media_type: mediaType, data: bytes.toString('base64') });
  const text = /^\s*(image\/(?!svg)|application\/pdf)/i.test(claimed) ? undefined : readableText(bytes);
  if (text === undefined) throw invalid(`${label} cannot be read. Send a JPEG, PNG, GIF, WebP, PDF or text file.`);
  if (text.trim() === '') throw invalid(`${label} is empty. Send another file.`);
  if (text.length > SIZES.messageCharacters)
    throw tooLarge(`${label} has over ${SIZES.messageCharacters} characters. Send a part of it.`);
  return document({ type: 'text', media_type: 'text/plain', data: text });
}

/** A message's content: the files first, as the model reads them best that way. Throws a problem that names the file. */
export function withFiles({ limits: { fileBytes } }: Pick<Caller, 'limits'>, text: string, given: GivenFile[] = []) {
  if (given.length === 0) return text as Content;
  if (fileBytes === 0) throw invalid('This server takes no files. Send text.');
  if (given.length > SIZES.filesPerMessage) throw invalid(`A message can have ${SIZES.filesPerMessage} files at most.`);
  let total = 0;
  const blocks = given.map((one, index) => {
    const label = one.name ? `The file ${JSON.stringify(one.name)}` : `File ${index + 1}`;
    const bytes = bytesOf(one.data, label);
    total += bytes.length;
    if (total > fileBytes) throw tooLarge(`The files are over the limit of ${fileBytes} bytes. Send smaller ones.`);
    return blockOf(bytes, one, label);
  });
  return [...blocks, { type: 'text', text }];
}

/** A route that `takesFiles` has room for them. This keeps everything else in its body within `bodyBytes`. */
export async function checkRestOfBody({ context, limits }: Caller, given: Pick<GivenFile, 'data'>[] = []) {
  const { byteLength } = await context.req.arrayBuffer();
  const rest = given.reduce((left, { data }) => left - data.length, byteLength);
  if (rest > limits.bodyBytes) throw bodyTooLarge(limits.bodyBytes);
}

/** A block's bytes in base64, if the message itself holds them. */
export function dataOf({ source }: Block): string | undefined {
  if (!isRecord(source) || typeof source.data !== 'string') return undefined;
  return source.type === 'text' ? Buffer.from(source.data).toString('base64') : source.data;
}
