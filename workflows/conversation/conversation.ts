import { CancellationScope, CancelledFailure, continueAsNew, Trigger, workflowInfo } from '@temporalio/workflow';
import type { ConversationInput, ConversationOutput } from '../../contract/conversations.ts';
import { SIGNALS } from '../../contract/names.ts';
import { deliverLedgerNews } from '../call/budgets.ts';
import { startCalls } from '../call/call.ts';
import { tell, watchParent } from '../call/detached.ts';
import { LocalReads } from '../call/local-reads.ts';
import { handOverWrites } from '../call/sub-agent.ts';
import { entryReporter, traceTurn } from '../observe/logging.ts';
import { publish, syncCurrentDetails, syncSearchAttributes } from '../observe/visibility.ts';
import { abandonAttempts } from '../rules/attempts.ts';
import { takeStart } from '../rules/beginning.ts';
import { close } from '../rules/interrupts.ts';
import { type CarriedState, migrate } from '../rules/migrate.ts';
import { beginRun } from '../rules/runs.ts';
import { initialState, type State } from '../rules/state.ts';
import { isDone, isIdle } from '../rules/status.ts';
import { leaveWritesToParent } from '../rules/sub-agents.ts';
import { finishTurn } from '../rules/turns.ts';
import { afterEveryChange, until } from '../sdk/until.ts';
import { runTurn } from '../turn/turn.ts';
import { keepAlarms } from './alarms.ts';
import { deliverLast, deliverToRecord } from './delivery.ts';
import { guardRemarks } from './guards.ts';
import { setHandlers } from './handlers.ts';
import { readyForNextRun } from './next-run.ts';
import { deliverNotices } from './notifier.ts';
import { open } from './opening.ts';
import { mayContinueAsNew } from './run-size.ts';
import { activity, type Conversation, HEARTBEATING, momentOf, Steps } from './steps.ts';

/** For a conversation whose agent no worker has. */
const DEFAULT_IDLE_MS = 24 * 60 * 60_000;

type Input = ConversationInput | { carried: CarriedState };

function stateFrom(input: Input): State {
  const { workflowId: id, firstExecutionRunId: seed, originalExecutionRunId } = workflowInfo();
  const state = 'carried' in input ? migrate(input.carried) : initialState(input, id, seed, Date.now());
  if (!('carried' in input)) takeStart(momentOf(state), input);
  const previous = 'carried' in input ? workflowInfo().continuedFromExecutionRunId : undefined;
  beginRun(
    momentOf(state),
    { id: originalExecutionRunId, previous: previous || undefined },
    'carried' in input ? undefined : input.question,
  );
  return state;
}

/** Answers turns until the conversation closes and everything in flight has ended. */
async function serve(conversation: Conversation): Promise<void> {
  const { state } = conversation;
  if (!state.policy && isIdle(state)) await open(conversation);
  while (!isDone(state)) {
    const { turn, activeAt } = state;
    if (turn) {
      const ending = await runTurn(conversation, turn);
      traceTurn(state, turn, finishTurn(momentOf(state), turn, ending));
    } else if (isIdle(state)) {
      const at = activeAt + (state.policy?.idleTimeoutMs ?? DEFAULT_IDLE_MS);
      const woke = await until(() => !isIdle(state), { at, summary: 'Close if no message comes' });
      if (!woke && state.activeAt === activeAt) close(momentOf(state), 'idle');
    } else {
      await until(() => state.turn !== undefined || isIdle(state) || isDone(state));
    }
  }
}

async function end(state: State, root: CancellationScope): Promise<ConversationOutput> {
  leaveWritesToParent(state);
  publish(state);
  if (state.hasSegments) {
    const options = { ...HEARTBEATING, retry: { maximumAttempts: 2 }, summary: 'End the segments' };
    await activity('steadyhand.release', undefined, options).catch(() => undefined);
  }
  const { id, parent, closing: reason = 'closed', result, spend, denials, untrusted } = state;
  if (parent?.detachedAt) await tell(parent.id, SIGNALS.ended, id);
  if (state.delivery) await deliverLast(state);
  // Only the run that was asked to can end as cancelled.
  if (reason === 'cancelled' && root.consideredCancelled) throw new CancelledFailure('The conversation was cancelled.');
  return { reason, result, spend, ...(parent && { denials, untrusted, plainOutput: state.plainOutput }) };
}

/**
 * One conversation, for any agent. It sees JSON only: the application's code runs in activities.
 * @opaque
 */
export async function steadyhandConversation(input: Input): Promise<ConversationOutput> {
  const state = stateFrom(input);
  const reportEntries = entryReporter(state);
  setHandlers(state);
  // Cancellation is an orderly close: a write in flight still finishes, and every call still gets its result.
  const root = CancellationScope.current();
  root.cancelRequested.catch(() => state.parent?.detachedAt ?? close(momentOf(state), 'cancelled'));

  return CancellationScope.nonCancellable(async () => {
    const fault = new Trigger<never>();
    const steps = new Steps((own) => mayContinueAsNew(state, own));
    const conversation: Conversation = {
      state,
      steps,
      started: new WeakSet(),
      localReads: new LocalReads(),
      fail: (error) => fault.reject(error),
    };
    startCalls(conversation);
    const next = await Promise.race([
      serve(conversation).then(() => 'end' as const),
      readyForNextRun(conversation).then(() => 'continue' as const),
      fault,
      deliverNotices(conversation),
      deliverLedgerNews(conversation),
      keepAlarms(conversation),
      guardRemarks(conversation),
      ...(state.parent ? [handOverWrites(state), watchParent(conversation, state.parent.id)] : []),
      syncSearchAttributes(state),
      syncCurrentDetails(state),
      afterEveryChange(reportEntries),
      deliverToRecord(state),
    ]);
    if (next === 'continue' && steps.inFlight > steps.following) abandonAttempts(momentOf(state));
    reportEntries();
    if (next === 'end') return end(state, root);
    publish(state);
    return continueAsNew<typeof steadyhandConversation>({ carried: state });
  });
}
