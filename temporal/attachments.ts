import { createHash } from 'node:crypto';
import { type Content, type HeldContent, isAttachment } from '../contract/content.ts';
import type { LogEntry } from '../contract/log.ts';
import { say } from '../contract/sentences.ts';
import { SIZES } from '../contract/sizes.ts';
import { hasCode } from './failures.ts';
import type { TemporalAccess } from './queries.ts';
import { readSegment, type SegmentOptions, writeSegment } from './segments.ts';

const AT_ONCE = 4;

async function inBatches<T, R>(items: T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (let start = 0; start < items.length; start += AT_ONCE) {
    results.push(...(await Promise.all(items.slice(start, start + AT_ONCE).map(work))));
  }
  return results;
}

/** Returns small content as it is. Large content goes into segments, and a reference comes back. */
export async function holdContent(
  temporal: TemporalAccess,
  conversationId: string,
  content: Content,
  options?: Pick<SegmentOptions, 'beforeStart'>,
): Promise<HeldContent> {
  const json = JSON.stringify(content);
  const bytes = Buffer.byteLength(json);
  if (bytes <= SIZES.inlineContentBytes) return content;
  const size = SIZES.segmentBytes;
  const parts = Array.from({ length: Math.ceil(json.length / size) }, (_, n) => json.slice(n * size, (n + 1) * size));
  const segments = await inBatches(parts, (text) =>
    writeSegment(temporal, conversationId, { kind: 'part', text }, options),
  );
  return { segments, bytes, hash: createHash('sha256').update(json).digest('base64url').slice(0, 22) };
}

export async function fetchContent(temporal: TemporalAccess, content: HeldContent): Promise<Content> {
  if (!isAttachment(content)) return content;
  try {
    const parts = await inBatches(content.segments, (id) => readSegment(temporal, id));
    return JSON.parse(parts.map((part) => (part.kind === 'part' ? part.text : '')).join('')) as Content;
  } catch (error) {
    // Somebody deleted a segment. That must not fail every later turn.
    if (hasCode(error, 'not_found') || error instanceof SyntaxError) return say.contentGone;
    throw error;
  }
}

/** The API answers 400 to a lone surrogate. JSON.stringify escapes those and no others, which makes them easy to find. */
function wellFormed<T>(value: T): T {
  const json = JSON.stringify(value);
  if (!json.includes('\\ud')) return value;
  return JSON.parse(json.replace(/\\(?:\\|ud[89a-f]..)/g, (found) => (found === '\\\\' ? found : '\ufffd'))) as T;
}

/** The entry with its content in place, fit to be sent to the API. */
export async function resolveEntry(temporal: TemporalAccess, entry: LogEntry): Promise<LogEntry<Content>> {
  const held = 'content' in entry ? entry.content : undefined;
  const resolved = held === undefined ? entry : { ...entry, content: await fetchContent(temporal, held) };
  return wellFormed(resolved as LogEntry<Content>);
}
