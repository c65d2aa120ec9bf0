import { ActivityFailure, ApplicationFailure, isCancellation, TimeoutFailure } from '@temporalio/workflow';
import type { ModelInput, ModelOutcome } from '../contract/activities.ts';
import type { Problem } from '../contract/conversations.ts';
import type { Ending } from '../contract/turns.ts';
import { open } from './opening.ts';
import { recallWrites } from './reset.ts';
import { charge } from './rules/caps.ts';
import { cursor, record } from './rules/journal.ts';
import { roundSeed } from './rules/replies.ts';
import type { State, Turn } from './rules/state.ts';
import { runIsCritical } from './run-size.ts';
import { activity, type Conversation, HEARTBEATING } from './steps.ts';

const MAX_COMPACTIONS = 6;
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

/** Runs a step that asks the model. It gives nothing if cancelled or never started, and a problem once retries are spent. */
async function modelStep<T>(conversation: Conversation, turn: Turn, start: () => Promise<T>) {
  const { state, steps } = conversation;
  try {
    return await steps.run(
      start,
      () => turn.interrupted !== undefined || (steps.inFlight === 1 && runIsCritical(state)),
    );
  } catch (error) {
    if (isCancellation(error)) return undefined;
    if (!(error instanceof ActivityFailure)) throw error;
    const { cause } = error;
    if (cause instanceof TimeoutFailure && cause.timeoutType === 'SCHEDULE_TO_START') {
      await open(conversation);
      return state.problem && ({ kind: 'failed', ...state.problem } as const);
    }
    const reason = (cause instanceof ApplicationFailure && cause.type) || 'model_unavailable';
    const problem: Problem = { reason, detail: `The model could not be reached. The last attempt: ${cause?.message}` };
    return { kind: 'failed', ...problem } as const;
  }
}

function modelInput(state: State, turn: Turn): ModelInput {
  for (const text of state.remarks.splice(0)) record(state, { type: 'remark', text });
  const { cutOffs, nothingToCompact, lastResort } = turn.setbacks;
  return {
    agent: state.agent,
    user: state.user,
    traceparent: turn.traceparent,
    cursor: cursor(state),
    seed: roundSeed(state, turn),
    knownRun: state.run.id,
    sumUp: turn.cap && true,
    cutOffs: cutOffs || undefined,
    suspectBefore: state.context.suspectBefore,
    skipCompaction: nothingToCompact || turn.compactionFailed,
    lastResort,
  };
}

/** One request to the model. Gives nothing if the loop is to look at its state again. */
export async function askModel(conversation: Conversation, turn: Turn): Promise<ModelOutcome | undefined> {
  const { state, steps } = conversation;
  let seq = 0;
  const result = await modelStep(conversation, turn, () => {
    const input = modelInput(state, turn);
    seq = input.cursor.to;
    const summary = `Turn ${turn.number}${turn.cap ? ': sum up' : `, round ${turn.spend.rounds + 1}: ask the model`}`;
    return activity('steadyhand.model', input, modelOptions(state, summary));
  });
  if (result?.kind === 'reset') {
    await steps.run(() => recallWrites(state));
    return undefined;
  }
  if (result && 'usage' in result) {
    charge(state, turn, result.usage);
    state.context.base = { seq, hash: result.hash };
    for (const amendment of result.amendments ?? []) record(state, { type: 'amended', amendment });
  }
  return result;
}

async function makeRoom(conversation: Conversation, turn: Turn, certain: boolean): Promise<Ending | undefined> {
  const { state } = conversation;
  const { setbacks } = turn;
  const contextFull = (why: string): Ending => ({
    status: 'failed',
    reason: 'context_full',
    detail: `The context is full. ${why}`,
  });
  if (setbacks.lastResort) return contextFull('Shorten the system prompt and the tools, or lower maxTokens.');
  if (setbacks.nothingToCompact || setbacks.compactions >= MAX_COMPACTIONS) {
    Object.assign(setbacks, { nothingToCompact: true, lastResort: certain });
    return undefined;
  }
  const result = await modelStep(conversation, turn, () => {
    const input = { agent: state.agent, user: state.user, traceparent: turn.traceparent, cursor: cursor(state) };
    return activity('steadyhand.compact', input, modelOptions(state, `Turn ${turn.number}: summarize older messages`));
  });
  if (!result) return undefined;
  if ('usage' in result) charge(state, turn, result.usage);
  if (result.kind === 'failed') {
    turn.compactionFailed = true;
    return certain ? contextFull(`It could not be summarized: ${result.detail}`) : undefined;
  }
  if (result.kind === 'nothing_to_compact') {
    Object.assign(setbacks, { nothingToCompact: true, lastResort: certain });
    return undefined;
  }
  const { setup, summary, keepFrom, contextFrom } = result;
  record(state, { type: 'compacted', setup, summary, keepFrom });
  state.context = { ...state.context, from: contextFrom, base: undefined };
  setbacks.compactions++;
  return undefined;
}

/** Makes room in the context, or ends the turn if there is none to be had. */
export async function compact(conversation: Conversation, turn: Turn): Promise<Ending | undefined> {
  const ending = await makeRoom(conversation, turn, turn.contextFull?.certain === true);
  turn.contextFull = undefined;
  return ending;
}
