import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Cursor } from '../../contract/activities.ts';
import { type Content, isAttachment } from '../../contract/content.ts';
import type { LogEntry } from '../../contract/log.ts';
import { Transcript } from '../../contract/transcript.ts';
import { resolveEntry } from '../../temporal/attachments.ts';
import { readLog } from '../../temporal/log-reader.ts';
import type { Target, TemporalAccess } from '../../temporal/queries.ts';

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

  async read(temporal: TemporalAccess, run: Target, { from, to, base, fresh }: Cursor): Promise<ModelContext> {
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
