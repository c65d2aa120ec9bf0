import type { Beginning } from '../../contract/beginning.ts';
import type { Content } from '../../contract/content.ts';
import type { LogEntry } from '../../contract/log.ts';
import { holdContent } from '../../temporal/attachments.ts';
import type { TemporalAccess } from '../../temporal/queries.ts';
import { sealEntries } from '../../temporal/sealed-log.ts';

const BEFORE_START = { beforeStart: true };

/** Puts the first entries of a conversation that has yet to start into segments of its own. */
export async function storeBeginning(
  temporal: TemporalAccess,
  id: string,
  given: Iterable<LogEntry<Content>> | AsyncIterable<LogEntry<Content>>,
): Promise<Pick<Beginning, 'sealed' | 'length'>> {
  async function* held(): AsyncGenerator<LogEntry> {
    for await (const entry of given) {
      const content = 'content' in entry ? entry.content : undefined;
      yield content === undefined
        ? entry
        : ({ ...entry, content: await holdContent(temporal, id, content, BEFORE_START) } as LogEntry);
    }
  }
  const sealed = await sealEntries(temporal, id, { sealed: [], entries: held() }, BEFORE_START);
  return { sealed, length: sealed.at(-1)?.to ?? 0 };
}
