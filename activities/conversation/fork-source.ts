import type { Activities } from '../../contract/activities.ts';
import type { SourceNews } from '../../contract/beginning.ts';
import type { ConversationState } from '../../contract/conversations.ts';
import { sayInFork } from '../../contract/fork-sentences.ts';
import { type Entry, succeeded } from '../../contract/log.ts';
import { QUERIES } from '../../contract/names.ts';
import { say } from '../../contract/sentences.ts';
import type { SourceBlocker } from '../../contract/writes.ts';
import { hasCode } from '../../temporal/failures.ts';
import { readLog } from '../../temporal/log-reader.ts';
import { query, type TemporalAccess } from '../../temporal/queries.ts';
import { storedSettlement } from '../../temporal/settlements.ts';
import { withHeartbeat } from '../heartbeat.ts';
import { type Host, temporalOf } from '../host.ts';

const isUnderWay = ({ writeId }: SourceBlocker): boolean => writeId === undefined;

function lift(news: SourceNews, matches: (one: SourceBlocker) => boolean, remark?: (one: SourceBlocker) => string) {
  // A sub-agent's call has a blocker for each of its writes too, after its own.
  const lifted = news.blockers.filter(matches);
  const told = lifted.filter((one) => lifted.find(({ callId }) => callId === one.callId) === one);
  if (remark) news.remarks.push(...told.map(remark));
  news.blockers = news.blockers.filter((one) => !matches(one));
}

/** Takes one later entry of the source into account. */
export function followSource(news: SourceNews, entry: Entry): void {
  const underWay = news.blockers.find(isUnderWay);
  if (entry.type === 'write_unknown' && underWay) {
    const { id: writeId, tool, key, callId } = entry.write;
    news.blockers.push({ ...underWay, tool, key, callId, writeId });
  } else if (entry.type === 'call_finished') {
    const ended = ({ tool, callId }: SourceBlocker) => sayInFork.ended(tool, callId, succeeded(entry.outcome));
    lift(
      news,
      (one) => isUnderWay(one) && one.callId === entry.callId,
      entry.outcome === 'unknown' ? undefined : ended,
    );
  } else if (entry.type === 'settlement' && entry.result.status === 'recorded') {
    const { writeId, outcome, note } = entry.settlement;
    const settled = ({ tool, callId }: SourceBlocker) => say.settled(tool, callId, outcome === 'applied', note);
    lift(news, (one) => one.writeId === writeId, settled);
  }
}

async function newsOf(temporal: TemporalAccess, id: string, blockers: SourceBlocker[]): Promise<SourceNews> {
  const news: SourceNews = { blockers, remarks: [] };
  const noRecord = ({ tool, callId }: SourceBlocker) => sayInFork.noRecord(tool, callId);
  let from = Math.min(...blockers.map((one) => one.from));
  try {
    for await (const entry of readLog(temporal, { id }, { from })) {
      followSource(news, entry);
      from = entry.seq + 1;
    }
    // A source that was terminated keeps its settlements beside its log.
    for (const { writeId } of news.blockers) {
      const stored = writeId === undefined ? undefined : await storedSettlement(temporal, writeId);
      if (stored) followSource(news, stored);
    }
    if (news.blockers.length > 0) {
      const { status, cursor } = await query<ConversationState>(temporal, { id }, { name: QUERIES.state });
      // A reset gives an unknown write another id. An idle conversation has none under any id.
      if (status === 'idle' && cursor <= from) lift(news, (one) => !isUnderWay(one), noRecord);
    }
  } catch (error) {
    if (!hasCode(error, 'not_found')) throw error;
    // Nobody can settle a write of a conversation that is gone, and an open one cannot be deleted while it has any.
    lift(news, () => true, noRecord);
  }
  return { ...news, blockers: news.blockers.map((one) => ({ ...one, from })) };
}

/** Which writes of a fork's sources are still unknown or under way, and what the model is to be told of the others. */
export const checkSourceActivity =
  (host: Host): Activities['steadyhand.checkSource'] =>
  (blockers) =>
    withHeartbeat(async () => {
      const of = (id: string) => blockers.filter(({ sourceId }) => sourceId === id);
      const sources = [...new Set(blockers.map(({ sourceId }) => sourceId))];
      const all = await Promise.all(sources.map((id) => newsOf(temporalOf(host), id, of(id))));
      return { blockers: all.flatMap((news) => news.blockers), remarks: all.flatMap((news) => news.remarks) };
    });
