import { ActivityFailure, ApplicationFailure, isCancellation, TimeoutFailure } from '@temporalio/workflow';
import type { CompactionResult, ModelOutcome, ModelResult, Spent } from '../../contract/activities.ts';
import type { Ending } from '../../contract/turns.ts';
import { open } from '../conversation/opening.ts';
import { recallWrites } from '../conversation/reset.ts';
import { runIsCritical } from '../conversation/run-size.ts';
import { activity, type Conversation, HEARTBEATING, momentOf } from '../conversation/steps.ts';
import { charge } from '../rules/caps.ts';
import { compactionInput, mayCompact, takeCompaction } from '../rules/compaction.ts';
import { logCost } from '../rules/delivery.ts';
import { beginRequest, countRequest } from '../rules/replies.ts';
import type { State, Turn } from '../rules/state.ts';

/** A deploy may have taken the rate limit away, and with it every worker of its task queue. */
const LIMITED_QUEUE_WAIT_MS = 5 * 60_000;

function modelOptions({ policy }: State, summary: string) {
  return {
    ...HEARTBEATING,
    retry: policy?.modelRetry,
    taskQueue: policy?.modelTaskQueue,
    scheduleToStartTimeout: policy?.modelTaskQueue === undefined ? undefined : LIMITED_QUEUE_WAIT_MS,
    cancellationType: 'TRY_CANCEL',
    summary,
  } as const;
}

/** What an activity's attempts had bought when its retries ran out. */
function spentBefore(failure: unknown): Spent | undefined {
  if (failure instanceof TimeoutFailure) return failure.lastHeartbeatDetails as Spent | undefined;
  return failure instanceof ApplicationFailure ? (failure.details?.[0] as Spent | undefined) : undefined;
}

/** Runs a step that asks the model. It gives nothing if cancelled or never started, and a problem once retries are spent. */
async function modelStep<T extends ModelResult | CompactionResult>(
  conversation: Conversation,
  turn: Turn,
  start: () => Promise<T>,
) {
  const { state, steps } = conversation;
  const mustMakeWay = () => turn.interrupted !== undefined || (steps.inFlight === 1 && runIsCritical(state));
  const askedAt = Date.now();
  try {
    const result = await steps.run(start, mustMakeWay);
    if (result.kind !== 'reset') logCost(momentOf(state), turn, askedAt, result);
    return result;
  } catch (error) {
    if (isCancellation(error)) return undefined;
    if (!(error instanceof ActivityFailure)) throw error;
    const { cause } = error;
    const usage = spentBefore(cause)?.spent;
    charge(state, turn, usage);
    logCost(momentOf(state), turn, askedAt, { usage });
    if (cause instanceof TimeoutFailure && cause.timeoutType === 'SCHEDULE_TO_START') {
      await open(conversation);
      return state.problem && ({ kind: 'failed', ...state.problem } as const);
    }
    const reason = (cause instanceof ApplicationFailure && cause.type) || 'model_unavailable';
    const detail = `The model could not be reached. The last attempt: ${cause?.message}`;
    return { kind: 'failed', reason, detail } as const;
  }
}

/** One request to the model. Gives nothing if the loop is to look at its state again. */
export async function askModel(conversation: Conversation, turn: Turn): Promise<ModelOutcome | undefined> {
  const { state, steps } = conversation;
  let seq = 0;
  const result = await modelStep(conversation, turn, () => {
    const input = beginRequest(momentOf(state), turn);
    seq = input.cursor.to;
    const summary = `Turn ${turn.number}${turn.cap ? ': sum up' : `, round ${turn.spend.rounds + 1}: ask the model`}`;
    return activity('steadyhand.model', input, modelOptions(state, summary));
  });
  if (result?.kind === 'reset') {
    await steps.run(() => recallWrites(state));
    return undefined;
  }
  if (result && 'usage' in result) countRequest(momentOf(state), turn, seq, result);
  return result;
}

async function makeRoom(conversation: Conversation, turn: Turn): Promise<Ending | undefined> {
  const { state } = conversation;
  if (!mayCompact(turn)) return takeCompaction(momentOf(state), turn, { kind: 'nothing_to_compact' });
  const result = await modelStep(conversation, turn, () => {
    const input = compactionInput(state, turn);
    return activity('steadyhand.compact', input, modelOptions(state, `Turn ${turn.number}: summarize older messages`));
  });
  return takeCompaction(momentOf(state), turn, result);
}

/** Makes room in the context, or ends the turn if there is none. The `await` fixes the order of effects within a task. */
export const compact = async (conversation: Conversation, turn: Turn) => await makeRoom(conversation, turn);
