import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Cursor } from '../../contract/activities.ts';
import { type Content, type HeldContent, isAttachment } from '../../contract/content.ts';
import type { LogEntry } from '../../contract/log.ts';
import { Transcript } from '../../contract/transcript.ts';
import { resolveEntry } from '../../temporal/attachments.ts';
import { readLog } from '../../temporal/log-reader.ts';
import type { Target, TemporalAccess } from '../../temporal/queries.ts';
import { digest } from '../json.ts';

/** An entry, with the hash and the size of the chain up to and including it. */
interface HashedEntry {
  entry: LogEntry<Content>;
  hash: string;
  bytes: number;
}

export interface ModelContext {
  entries: LogEntry<Content>[];
  transcript: Transcript;
  hash: string;
  bytes: number;
}

const CACHE_BYTES = 128 * 1024 * 1024;
const RESULT_CACHE_BYTES = 16 * 1024 * 1024;
/** A shorter result takes hardly more room than its digest. */
const SHORT_RESULT = 200;

async function extend(
  temporal: TemporalAccess,
  chain: HashedEntry[],
  entries: Iterable<LogEntry> | AsyncIterable<LogEntry>,
) {
  for await (const entry of entries) {
    const { hash = '', bytes = 0 } = chain.at(-1) ?? {};
    const json = JSON.stringify(entry);
    const attached = 'content' in entry && entry.content && isAttachment(entry.content) ? entry.content.bytes : 0;
    chain.push({
      entry: await resolveEntry(temporal, entry),
      hash: createHash('sha256').update(hash).update(json).digest('base64url').slice(0, 22),
      bytes: bytes + Buffer.byteLength(json) + attached,
    });
  }
}

/**
 * Keeps what the model read in each conversation, so that a round fetches only what is new. A cached chain is used
 * only if it leads to the cursor's hash: one from another branch of a reset workflow never does.
 */
export class ContextCache {
  readonly #chains = new LRUCache<string, HashedEntry[]>({
    maxSize: CACHE_BYTES,
    sizeCalculation: (chain) => (chain.at(-1)?.bytes ?? 0) + 1024,
  });

  readonly #results = new LRUCache<string, string>({
    maxSize: RESULT_CACHE_BYTES,
    sizeCalculation: (text) => text.length,
  });

  /** Keeps a result until the next request, which then need not carry it. Gives its digest, if it is worth keeping. */
  keep(content: HeldContent): string | undefined {
    if (typeof content !== 'string' || content.length < SHORT_RESULT) return undefined;
    const key = digest(content);
    this.#results.set(key, content);
    return key;
  }

  /** Gives nothing if another worker ran one of the reads. The entries are then fetched by query. */
  #freshEntries({ fresh, cached = [] }: Cursor): LogEntry[] | undefined {
    const contents = new Map(cached.map(({ seq, digest }) => [seq, this.#results.get(digest)]));
    if ([...contents.values()].includes(undefined)) return undefined;
    return fresh?.map((entry) => {
      const content = contents.get(entry.seq);
      return content !== undefined && entry.type === 'call_finished' ? { ...entry, content } : entry;
    });
  }

  async read(temporal: TemporalAccess, run: Target, cursor: Cursor): Promise<ModelContext> {
    const { from, to, base } = cursor;
    const fresh = this.#freshEntries(cursor);
    const baseSeq = base?.seq ?? from;
    const reachesBase = (chain: HashedEntry[]) =>
      chain.findLast(({ entry }) => entry.seq < baseSeq)?.hash === base?.hash;
    const complete = async (chain: HashedEntry[]) => {
      const next = reachesBase(chain) ? baseSeq : (chain.at(-1)?.entry.seq ?? from - 1) + 1;
      await extend(
        temporal,
        chain,
        readLog(temporal, run, { from: next, to: fresh ? baseSeq : to, onlyWhatModelReads: true }),
      );
      await extend(temporal, chain, fresh ?? []);
      return chain;
    };

    const cached = (this.#chains.get(run.id) ?? []).filter(({ entry }) => entry.seq < baseSeq);
    const usable = (cached[0]?.entry.seq ?? -1) >= from;
    let chain = await complete(usable ? cached : []);
    if (usable && !reachesBase(chain)) chain = await complete([]);
    this.#chains.set(run.id, chain);

    const entries = chain.map(({ entry }) => entry);
    const transcript = new Transcript('model');
    for (const entry of entries) transcript.add(entry);
    const { hash = '', bytes = 0 } = chain.at(-1) ?? {};
    return { entries, transcript, hash, bytes };
  }
}
