import {
  defineQuery,
  defineSignal,
  log,
  setDefaultSignalHandler,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { EditTrial } from '../../contract/activities.ts';
import type { ConversationState } from '../../contract/conversations.ts';
import type { EditRequest } from '../../contract/inquiries.ts';
import type { LogPage, LogRequest, Lookup, LookupResult } from '../../contract/log.ts';
import { QUERIES, type SIGNALS } from '../../contract/names.ts';
import { editTrial } from '../call/approval.ts';
import { receiveDecision } from '../rules/decisions.ts';
import { beginDeliveries } from '../rules/delivery.ts';
import { receiveDescription } from '../rules/description.ts';
import { receiveHandBack, receiveHandOff, receiveStaffMessage } from '../rules/hand-off.ts';
import { close, interrupt } from '../rules/interrupts.ts';
import { find, page } from '../rules/log.ts';
import { receiveTell, receiveUnschedule } from '../rules/news.ts';
import { withReceipt } from '../rules/receipts.ts';
import { receiveToken, requestRefresh, withinDepth } from '../rules/runs.ts';
import type { Moment, State } from '../rules/state.ts';
import { describeState } from '../rules/status.ts';
import { inherit, receiveEnd, receiveHandover } from '../rules/sub-agents.ts';
import { receiveMessage } from '../rules/turns.ts';
import { receiveSettlement } from '../rules/unknown-writes.ts';
import { receiveCompletion, receiveProgress } from '../rules/waits.ts';
import { receiveWithdrawal } from '../rules/withdrawals.ts';
import { momentOf } from './steps.ts';

type Handler = (moment: Moment, payload: unknown, inexactAt?: string) => void;

/** Release 1 ignored a signal of this name. */
const newer =
  (handler: Handler): Handler =>
  (moment, ...given) => {
    if (moment.patched('waiting-and-waking')) handler(moment, ...given);
  };

const HANDLERS: Record<keyof typeof SIGNALS, [description: string, Handler]> = {
  decision: ['Decide an approval: { "approvalId", "verdict", "approver" }', receiveDecision],
  message: ['A message from the user: { "content": "…" }', receiveMessage],
  settlement: ['Settle an unknown write: { "writeId", "outcome", "operator" }', receiveSettlement],
  completion: [
    'Complete a waiting call: { "completionId", "result" } or { "completionId", "error" }',
    newer(withReceipt('completion', receiveCompletion)),
  ],
  progress: ['Say how far a call has got: { "completionId", "text" }', newer(receiveProgress)],
  tell: ['An event from the backend: { "text", "at", "reply" }', newer(withReceipt('tell', receiveTell))],
  unschedule: ['Cancel an event or a follow-up: { "id" }', newer(withReceipt('unschedule', receiveUnschedule))],
  withdraw: ['Withdraw a request for its user: { "approvalId" }', newer(withReceipt('withdraw', receiveWithdrawal))],
  hand_off: ['Hand over to staff: { "to": { "role" }, "reason" }', newer(withReceipt('hand_off', receiveHandOff))],
  say: ['A message from staff: { "text", "by" }', newer(withReceipt('say', receiveStaffMessage))],
  hand_back: ['Hand back to the agent: { "by", "note" }', newer(withReceipt('hand_back', receiveHandBack))],
  interrupt: ['Stop the turn under way', interrupt],
  close: ['End the conversation', (moment) => close(moment, 'closed')],
  refresh: ["From the next turn on, use the agent's current prompt and tools", requestRefresh],
  description: ['Change the title or the labels: { "title", "labels" }', receiveDescription],
  token: ['Sent by clients: a new sealed sign-in token', receiveToken],
  record: ['Sent by the backfill: deliver to the record from now on', newer(beginDeliveries)],
  inherit: ['Sent by a parent to its sub-agent', inherit],
  handover: ['Sent by a sub-agent to its parent: a write whose outcome is unknown', receiveHandover],
  ended: ['Sent by a sub-agent to a parent that has continued as new', receiveEnd],
};

/** Wires signals and queries to the state. Every handler is synchronous and accepts any payload. */
export function setHandlers(state: State): void {
  const dispatch = (name: string, payload?: unknown, inexactAt?: unknown) => {
    const key = name.trim().toLowerCase() as keyof typeof HANDLERS;
    if (Object.hasOwn(HANDLERS, key))
      HANDLERS[key][1](
        momentOf(state),
        withinDepth(momentOf(state), payload),
        typeof inexactAt === 'string' ? inexactAt : undefined,
      );
    else log.warn('An unknown signal was ignored', { conversationId: state.id, signal: name });
  };
  // The default handler is set first, because it takes the signals that are already waiting in the order in which they were sent.
  setDefaultSignalHandler(dispatch);
  for (const [name, [description]] of Object.entries(HANDLERS)) {
    setHandler(defineSignal<unknown[]>(name), (...args) => dispatch(name, ...args), { description });
  }
  setHandler(defineQuery<ConversationState>(QUERIES.state), () => {
    // A reset shows in the run's id before an activity notices it. Only a query may look, as a replay sees it too early.
    const { runId } = workflowInfo();
    return { ...describeState(state), resetRunId: runId === state.run.id ? state.resetRunId : runId };
  });
  setHandler(defineQuery<LogPage, [LogRequest?]>(QUERIES.log), (request) => page(state, request ?? { from: 0 }));
  setHandler(defineQuery<EditTrial | undefined, [EditRequest?]>(QUERIES.edit), (request) => editTrial(state, request));
  setHandler(defineQuery<LookupResult, [Lookup]>(QUERIES.find), (lookup) => find(state, lookup));
}
