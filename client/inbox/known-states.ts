// A query takes a worker, often a replay, and is billed. A description takes none of those, and tells whether the history
// has grown. So a conversation is queried once for each change, and nothing here runs unless a viewer asks.
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { ConversationState } from '../../contract/conversations.ts';
import { jsonBytes } from '../../contract/sizes.ts';
import { hasCode } from '../../temporal/failures.ts';
import { isOpen } from '../../temporal/history.ts';
import { readSettlements } from '../ended/settlements.ts';
import { STATE_TIMEOUT_MS } from '../listing.ts';
import { stateOf } from '../reading.ts';
import type { ClientAccess } from '../transport/access.ts';
import { perClient } from '../transport/per-client.ts';
import { describeOwn } from '../transport/scope.ts';
import type { Listed } from './shared-search.ts';

interface Known {
  /** The latest look at whether it has changed. One that waits for its turn has not begun, so it suits every viewer. */
  check?: { beganAt: number; state: Promise<ConversationState> };
  /** The answer to the query at one length of one run's history. */
  answer?: { version: string; state: Promise<ConversationState> };
  /** A run that has ended with nothing left to show. Only a reset, which starts another run, changes that. */
  final?: { runId: string; state: ConversationState };
}

export interface Freshness {
  /** When the viewer asked, by `performance.now()`. The state is no older, whoever changed it and through which server. */
  since: number;
  /** The least time between two looks at one conversation. Viewers who come meanwhile share the second. */
  gapMs: number;
}

const MAX_BYTES = 64 * 1024 * 1024;
const ENTRY_BYTES = 2_000;

const knownOf = perClient(() => new LRUCache<string, { known: Known }>({ maxSize: MAX_BYTES }));

/** The cache takes a new size only with a new value, hence the wrapper. */
const keep = (temporal: ClientAccess, id: string, known: Known, bytes: number) =>
  knownOf(temporal).set(id, { known }, { size: ENTRY_BYTES + bytes });

function ask(temporal: ClientAccess, id: string, known: Known, version: string): Promise<ConversationState> {
  if (known.answer?.version === version) return known.answer.state;
  const answer = { version, state: stateOf(temporal, id, STATE_TIMEOUT_MS) };
  known.answer = answer;
  answer.state.then(
    (state) => known.answer === answer && keep(temporal, id, known, jsonBytes(state)),
    (error: unknown) => {
      // A conversation that is stuck stays so until its history grows, and would hold up every list meanwhile.
      if (known.answer === answer && !hasCode(error, 'stuck')) known.answer = undefined;
    },
  );
  return answer.state;
}

async function look(temporal: ClientAccess, id: string, known: Known): Promise<ConversationState> {
  const run = await describeOwn(temporal, id);
  const state = await ask(temporal, id, known, `${run.runId}/${run.historyLength}`);
  if (isOpen(run)) return state;
  // The settlements of a run that has ended are kept outside its history.
  const settled = (await readSettlements(temporal, state.unknownWrites)).map((one) => one.settlement.writeId);
  const left = { ...state, unknownWrites: state.unknownWrites.filter((write) => !settled.includes(write.id)) };
  if (left.unknownWrites.length + left.approvals.length === 0) known.final = { runId: run.runId, state: left };
  return left;
}

/** A listed conversation's state. It is shared between viewers, so nobody may change it. */
export async function currentState(
  temporal: ClientAccess,
  { workflowId: id, runId }: Pick<Listed, 'workflowId'> & Partial<Listed>,
  { since, gapMs }: Freshness,
): Promise<ConversationState> {
  const known = knownOf(temporal).get(id)?.known ?? {};
  if (known.final && known.final.runId === runId) return known.final.state;
  if (known.check && known.check.beganAt >= since) return known.check.state;
  if (!known.check) keep(temporal, id, known, 0);
  const waitMs = known.check ? known.check.beganAt + gapMs - performance.now() : 0;
  const check: NonNullable<Known['check']> = {
    beganAt: Number.POSITIVE_INFINITY,
    state: (waitMs > 0 ? sleep(waitMs) : Promise.resolve()).then(() => {
      check.beganAt = performance.now();
      return look(temporal, id, known);
    }),
  };
  known.check = check;
  return check.state;
}
