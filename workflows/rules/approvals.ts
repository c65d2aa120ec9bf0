import { type Approval, type ApprovalOutcome, unmetNeeds } from '../../contract/approvals.ts';
import { identityOf } from '../../contract/conversations.ts';
import { scopedId } from '../../contract/names.ts';
import { mask } from '../../contract/paths.ts';
import type { Gate } from '../../contract/plans.ts';
import { say } from '../../contract/sentences.ts';
import { record } from './journal.ts';
import { post } from './outbox.ts';
import { type Call, type OpenApproval, remember, type State } from './state.ts';

export const ofCall = ({ turnId, id, tool }: Pick<Call, 'turnId' | 'id' | 'tool'>) => ({ turnId, callId: id, tool });

/** The arguments that will run: as parsed, with defaults. */
export const argumentsOf = (call: Call): unknown => call.plan.parsed ?? call.input;

/** Secret paths name arguments as given, and a transform may move or copy them. So such a tool shows those. */
export const maskedArguments = (call: Call): unknown =>
  call.plan.secret ? mask(call.input, call.plan.secret) : argumentsOf(call);

export const needsApproval = (state: State, { plan, approvers }: Call): boolean =>
  plan.gate !== undefined && unmetNeeds(plan.gate.needs, approvers, state.user).length > 0;

/** The state keeps the arguments once, on the call. This puts them back for whoever is to see the approval. */
const withInput = ({ approval }: OpenApproval, input: unknown): Approval => ({
  ...approval,
  votes: [...approval.votes],
  input,
});

export const openApprovals = (state: State): Approval[] =>
  state.calls.flatMap((call) => (call.waiting ? [withInput(call.waiting, argumentsOf(call))] : []));

/** The random part changes at a reset, so that a decision which is applied again cannot release another call. */
export const approvalId = (state: State): string =>
  scopedId(state.id, `${state.log.length}.${Math.floor(Math.random() * 2 ** 32).toString(36)}`);

export function requestApproval(state: State, call: Call, gate: Gate, preview: string | undefined): void {
  const now = Date.now();
  const background = call.background || (gate.background === true && !state.oneQuestion);
  const approval: Approval = {
    id: call.nextApprovalId ?? approvalId(state),
    conversationId: state.id,
    rootConversationId: state.parent?.rootId ?? state.id,
    agent: state.agent,
    ...ofCall(call),
    input: undefined,
    preview,
    requester: identityOf(state.user),
    needs: gate.needs,
    votes: [],
    background,
    requestedAt: new Date(now).toISOString(),
    expiresAt: new Date(now + gate.expiresInMs).toISOString(),
    replaces: call.replaces,
  };
  call.nextApprovalId = undefined;
  call.waiting = { approval, remindAt: gate.remindEveryMs && now + gate.remindEveryMs };
  const shown = withInput(call.waiting, maskedArguments(call));
  record(state, { type: 'approval_requested', turnId: call.turnId, approval: shown });
  post(state, { type: 'approval_requested', approval: shown });
  if (background && !call.background) defer(state, call);
}

function defer(state: State, call: Call): void {
  call.background = true;
  record(state, { type: 'call_deferred', ...ofCall(call) });
  const content = say.alreadyWaiting(call.tool);
  for (const id of call.twins.splice(0)) {
    record(state, { type: 'call_finished', ...ofCall({ ...call, id }), outcome: 'not_run', attempts: 0, content });
  }
}

export function remind(state: State, call: Call, waiting: OpenApproval): void {
  waiting.remindAt = call.plan.gate?.remindEveryMs && Date.now() + call.plan.gate.remindEveryMs;
  post(state, { type: 'approval_reminder', approval: withInput(waiting, maskedArguments(call)) });
}

export function settleApproval(state: State, call: Call, outcome: ApprovalOutcome): void {
  if (!call.waiting) return;
  const approval = withInput(call.waiting, maskedArguments(call));
  call.waiting = undefined;
  remember(state.settled, { id: approval.id, outcome });
  const waitedMs = Date.now() - Date.parse(approval.requestedAt);
  record(state, { type: 'approval_settled', ...ofCall(call), approvalId: approval.id, outcome, waitedMs });
  post(state, { type: 'approval_settled', approval, outcome });
}

export const withdrawApproval = (state: State, call: Call): void => settleApproval(state, call, 'withdrawn');

export function expireApproval(state: State, call: Call): void {
  settleApproval(state, call, 'expired');
  call.refusal = { outcome: 'expired', content: say.expired(call.tool) };
}
