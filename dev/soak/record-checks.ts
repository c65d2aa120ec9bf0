// Holds the SQL record against the backend's ledger, the transcripts and what approvers were told.
import { isDeepStrictEqual } from 'node:util';
import { groupBy } from './groups.ts';
import { blocksIn } from './reading.ts';
import type { Person, Recorded, SoakRecord } from './record.ts';

type Vote = { decisionId: string; approvalId?: string; approver?: Person; verdict?: string };

const voteOf = ({ decisionId, approvalId, approver, verdict }: Vote): string =>
  `decision ${decisionId} to ${verdict} ${approvalId}, by ${approver?.id} of ${approver?.tenant}`;

const repeated = (ids: string[]): unknown[] =>
  [...groupBy(ids, String)].flatMap(([id, all]) => (all.length > 1 ? [id] : []));

function* wrongCalls({ ledger, conversations }: SoakRecord, { calls }: Recorded): Iterable<string> {
  const byId = new Map(calls.map((call) => [call.callId, call]));
  for (const callId of repeated(calls.map((call) => call.callId))) yield `${callId} is in the record twice`;
  for (const { callId, tool, input, userId } of ledger) {
    const call = byId.get(callId);
    const isSame = call?.tool === tool && call.user.id === userId && isDeepStrictEqual(call.input, input);
    if (!isSame || !['ok', 'unknown'].includes(call.outcome ?? ''))
      yield `${input.ref} was committed, and the record has ${JSON.stringify(call)}`;
  }
  const committed = new Set(ledger.map(({ key }) => key));
  for (const { callId, outcome, effect = 'read', idempotencyKey = '', subAgent } of calls) {
    if (outcome === undefined) yield `${callId} never ends in the record`;
    if (outcome === 'ok' && effect !== 'read' && !subAgent && !committed.has(idempotencyKey))
      yield `the record says that ${callId} was done, and the ledger has no such write`;
  }
  for (const { id, transcript = [] } of conversations) {
    for (const block of blocksIn(transcript)) {
      const call = byId.get(block.id ?? '');
      if (block.type === 'tool_use' && (!call || call.abandoned))
        yield `${id} made ${block.id}, which the record lacks`;
    }
  }
}

function* wrongDecisions({ decisions: sent }: SoakRecord, { decisions }: Recorded): Iterable<string> {
  for (const id of repeated(decisions.map((one) => one.decisionId))) yield `${id} is in the record twice`;
  const counted = new Set(decisions.filter(({ status }) => status === 'recorded').map(voteOf));
  for (const one of sent)
    if (one.status === 'recorded' && !counted.has(voteOf(one))) yield `the record lacks the ${voteOf(one)}`;
  const known = new Set(sent.map(voteOf));
  for (const vote of counted) if (!known.has(vote)) yield `nobody sent the ${vote}`;
}

export function* wrongRecord(record: SoakRecord): Iterable<string> {
  const { recorded } = record;
  if (!recorded) return;
  yield* wrongCalls(record, recorded);
  yield* wrongDecisions(record, recorded);
  for (const id of recorded.open) yield `${id} is still open in the record`;
}
