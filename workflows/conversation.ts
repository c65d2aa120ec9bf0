import { CancellationScope, CancelledFailure, continueAsNew, Trigger, workflowInfo } from '@temporalio/workflow';
import type { ConversationInput, ConversationOutput } from '../contract/conversations.ts';
import { startCalls } from './call.ts';
import { receiveMessage, setHandlers } from './handlers.ts';
import { Logbook, traceTurn } from './logging.ts';
import { readyForNextRun } from './next-run.ts';
import { deliverNotices } from './notifier.ts';
import { open } from './opening.ts';
import { initialState, STATE_VERSION, type State } from './rules/state.ts';
import { isWorking } from './rules/status.ts';
import { close, finishTurn } from './rules/turns.ts';
import { runIsFull } from './run-size.ts';
import { activity, type Conversation, HEARTBEATING, Steps } from './steps.ts';
import { handOverWrites } from './sub-agent.ts';
import { runTurn } from './turn.ts';
import { keepPublishing, keepTellingStory, publish } from './visibility.ts';
import { until } from './waiting.ts';

/** For a conversation whose agent no worker has. */
const DEFAULT_IDLE_MS = 24 * 60 * 60_000;

function stateFrom(input: ConversationInput | { carried: State }): State {
  const { workflowId, firstExecutionRunId, originalExecutionRunId } = workflowInfo();
  const state = 'carried' in input ? input.carried : initialState(input, workflowId, firstExecutionRunId);
  // This fails the task and not the workflow, so a newer worker can still take it up.
  if (state.version > STATE_VERSION)
    throw new Error('This conversation was carried on by a newer Steadyhand. Upgrade this worker.');
  state.run = { id: originalExecutionRunId, since: Date.now(), firstSeq: state.log.length };
  if (!('carried' in input) && input.question) receiveMessage(state, input.question);
  if (state.oneQuestion && state.turnCount === 0) close(state, 'finished');
  return state;
}

/** Answers turns until the conversation closes and everything in flight has ended. */
async function serve(conversation: Conversation): Promise<void> {
  const { state } = conversation;
  // An unknown write keeps it open for operators, unless a parent takes that over or Temporal wants it gone.
  const mayEnd = () => state.unknownWrites.length === 0 || state.parent !== undefined || state.closing === 'cancelled';
  const isDone = () => state.closing !== undefined && !isWorking(state) && state.outbox.length === 0 && mayEnd();
  const isIdle = () =>
    !state.closing && !isWorking(state) && state.unknownWrites.length === 0 && state.outbox.length === 0;

  if (!state.policy && isIdle()) await open(conversation);
  while (!isDone()) {
    const { turn, activeAt } = state;
    if (turn) {
      traceTurn(state, turn, finishTurn(state, turn, await runTurn(conversation, turn)));
    } else if (isIdle()) {
      const at = activeAt + (state.policy?.idleTimeoutMs ?? DEFAULT_IDLE_MS);
      if (!(await until(() => !isIdle(), { at, summary: 'Close if no message comes' }))) close(state, 'idle');
    } else {
      await until(() => state.turn !== undefined || isIdle() || isDone());
    }
  }
}

async function end(state: State): Promise<ConversationOutput> {
  if (state.parent && state.closing !== 'cancelled') {
    // The parent answers for these from now on.
    if (state.result) state.result = { ...state.result, unknownWrites: state.unknownWrites };
    state.unknownWrites = [];
  }
  publish(state);
  if (state.hasSegments) {
    const options = { ...HEARTBEATING, retry: { maximumAttempts: 2 }, summary: 'End the segments' };
    await activity('steadyhand.release', undefined, options).catch(() => undefined);
  }
  if (state.closing === 'cancelled') throw new CancelledFailure('The conversation was cancelled.');
  return { reason: state.closing ?? 'closed', result: state.result, spend: state.spend };
}

/** One conversation, for any agent. It sees JSON only: the application's code runs in activities. */
export async function steadyhandConversation(
  input: ConversationInput | { carried: State },
): Promise<ConversationOutput> {
  const state = stateFrom(input);
  const logbook = new Logbook(state);
  setHandlers(state);
  // Cancellation is an orderly close: a write in flight still finishes, and every call still gets its result.
  CancellationScope.current().cancelRequested.catch(() => close(state, 'cancelled'));

  return CancellationScope.nonCancellable(async () => {
    const fault = new Trigger<never>();
    const steps = new Steps(() => runIsFull(state));
    const conversation: Conversation = { state, steps, started: new WeakSet(), fail: (error) => fault.reject(error) };
    startCalls(conversation);
    const next = await Promise.race([
      serve(conversation).then(() => 'end' as const),
      readyForNextRun(conversation).then(() => 'continue' as const),
      fault,
      deliverNotices(conversation),
      handOverWrites(state),
      keepPublishing(state),
      keepTellingStory(state),
      logbook.keep(),
    ]);
    logbook.flush();
    if (next === 'end') return end(state);
    publish(state);
    return continueAsNew<typeof steadyhandConversation>({ carried: state });
  });
}
