// One run of AG-UI: the thread as it was, then what happens until it comes to rest.
import { isRecord } from '../../../contract/content.ts';
import { toProblem } from '../../http/problem.ts';
import type { Caller } from '../../http/route.ts';
import { type FrontEndEvent, handOffForUser } from '../../streaming/front-end-view.ts';
import { LIFETIME_MS } from '../../streaming/streams.ts';
import { followUntilRest, type Past, type Standing } from '../following.ts';
import type { Chat } from '../messages.ts';
import { countOf, type Waits } from '../standing.ts';
import type { RunInput } from './input.ts';
import { approvalInterrupt, callInterrupt } from './interrupts.ts';
import type { AgUiEvent, Thread } from './thread.ts';

const PROTOCOL_VERSION = '1.0';
/** A client takes a stream that just ends for a success, so a run says why it ends before its stream is cut. */
const RUN_MS = LIFETIME_MS - 10_000;
/** These have no place among the messages or in the state. */
const AS_CUSTOM = ['call_progress', 'call_retried', 'model_retried', 'message_refused', 'stuck'];

type TurnResult = Extract<FrontEndEvent, { type: 'turn_finished' }>['result'];

export interface Run {
  input: RunInput;
  chat: Chat;
  past: Past;
  thread: Thread;
}

const started = ({ threadId, runId }: RunInput) => ({
  type: 'RUN_STARTED',
  threadId,
  runId,
  protocolVersion: PROTOCOL_VERSION,
});

const finished = ({ threadId, runId }: RunInput, outcome: object, result?: TurnResult) => ({
  type: 'RUN_FINISHED',
  threadId,
  runId,
  outcome,
  result,
});

/** The page's own keys stay as they are. */
const stateSnapshot = ({ state }: RunInput, steadyhand: object) => ({
  type: 'STATE_SNAPSHOT',
  snapshot: { ...(isRecord(state) && state), steadyhand },
});

function sharedState({ state, waits }: Standing, last: TurnResult | undefined) {
  const { id: conversationId, status, turnId, handOff } = state;
  const lastTurn = last && { ...last, text: undefined };
  return { conversationId, status, turnId, ...waits, handOff: handOff && handOffForUser(handOff), lastTurn };
}

/** An outcome names either calls or interrupts. The page's tools go first, since they need nobody's attention. */
function* ask({ input, chat, thread }: Run, { approvals, waitingCalls }: Waits): Generator<AgUiEvent> {
  const isOwn = ({ conversationId }: { conversationId: string }) => conversationId === chat.id;
  const forPage = waitingCalls.filter((call) => isOwn(call) && call.kind === 'client_tool');
  for (const call of forPage.length > 0 ? forPage : [...approvals, ...waitingCalls].filter(isOwn)) {
    yield* thread.ask(call);
  }
  if (forPage.length > 0) {
    return yield finished(input, { type: 'success', pendingToolCallIds: forPage.map(({ callId }) => callId) });
  }
  const interrupts = [
    ...approvals.map((approval) => approvalInterrupt(chat, approval)),
    ...waitingCalls.map((call) => callInterrupt(chat, call)),
  ];
  yield finished(input, { type: 'interrupt', interrupts });
}

function endingOf(input: RunInput, result: TurnResult | undefined): AgUiEvent {
  if (result?.status === 'failed') {
    return { type: 'RUN_ERROR', code: result.reason, message: `The turn failed: ${result.reason}.` };
  }
  return result?.status === 'interrupted'
    ? finished(input, { type: 'cancelled' })
    : finished(input, { type: 'success' }, result);
}

async function* follow(caller: Caller, run: Run, signal: AbortSignal): AsyncGenerator<AgUiEvent> {
  const { input, chat, past, thread } = run;
  const earlier = past.events.findLast((event) => event.type === 'turn_finished')?.result;
  let result: TurnResult | undefined;
  let sent: string | undefined;
  for await (const event of followUntilRest(caller, chat, past, signal)) {
    if (event.type !== 'standing') {
      if (event.type === 'turn_finished') result = event.result;
      if (AS_CUSTOM.includes(event.type)) yield { type: 'CUSTOM', name: event.type, value: event };
      yield* thread.take(event);
      continue;
    }
    const value = sharedState(event, result ?? earlier);
    if (sent === undefined) yield stateSnapshot(input, value);
    else if (sent !== JSON.stringify(value))
      yield { type: 'STATE_DELTA', delta: [{ op: 'add', path: '/steadyhand', value }] };
    sent = JSON.stringify(value);
    if (event.asks) yield* countOf(event.asks) > 0 ? ask(run, event.asks) : [endingOf(input, result)];
  }
}

export async function* eventsOfRun(caller: Caller, run: Run, signal: AbortSignal): AsyncGenerator<AgUiEvent> {
  const expiry = AbortSignal.timeout(RUN_MS);
  yield started(run.input);
  yield* run.thread.catchUp();
  try {
    yield* follow(caller, run, AbortSignal.any([signal, expiry]));
  } catch (error) {
    if (signal.aborted) return;
    if (expiry.aborted) {
      return yield { type: 'RUN_ERROR', code: 'run_expired', message: 'The turn goes on. Run again to follow it.' };
    }
    const { status, code, message, cause } = toProblem(error);
    if (status >= 500) caller.onError(cause);
    yield { type: 'RUN_ERROR', code, message };
  }
}

/** A page may connect to a thread in which nothing has been said. That starts no conversation. */
export const emptyRun = (input: RunInput): AgUiEvent[] => [
  started(input),
  stateSnapshot(input, { status: 'idle', approvals: [], waitingCalls: [] }),
  finished(input, { type: 'success' }),
];
