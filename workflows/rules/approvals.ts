import { type Approval, type ApprovalOutcome, type Need, unmetNeeds } from '../../contract/approvals.ts';
import { identityOf } from '../../contract/conversations.ts';
import { scopedId } from '../../contract/names.ts';
import type { SettledBy } from '../../contract/notices.ts';
import { mask } from '../../contract/paths.ts';
import type { Gate, RunPlan } from '../../contract/plans.ts';
import { say } from '../../contract/sentences.ts';
import { defer } from './background.ts';
import { type Call, inPhase, ofCall, type PhaseOf, refuse } from './call.ts';
import { record } from './log.ts';
import { post } from './outbox.ts';
import { isSteered, type Moment, remember, type State } from './state.ts';
import { remarksSince } from './user-remarks.ts';

export type Waiting = PhaseOf<'awaiting_approval'>;

/** The arguments that will run: as parsed, with defaults. */
export const argumentsOf = (call: Call): unknown => call.plan.parsed ?? call.input;

/** Secret paths name arguments as given, and a transform may move or copy them. So such a tool shows those. */
export const maskedArguments = (call: Call): unknown =>
  call.plan.secret ? mask(call.input, call.plan.secret) : argumentsOf(call);

export const needsApproval = (state: State, { plan, approvers }: Call): boolean =>
  plan.gate !== undefined && unmetNeeds(plan.gate.needs, approvers, state.user).length > 0;

export function stillNeeded({ needs, votes, requester }: Approval): Need[] {
  const voters = votes.map((vote) => vote.approver);
  return unmetNeeds(needs, voters, requester);
}

/** The state keeps the arguments once, on the call. This puts them back for whoever is to see the approval. */
const withInput = ({ approval }: Waiting, input: unknown): Approval => ({
  ...approval,
  votes: [...approval.votes],
  input,
});

export const isHeld = ({ parent }: State, call: Call): boolean => !!(call.held || parent?.held);

export const openApprovals = (state: State): Approval[] =>
  state.calls.flatMap((call) => {
    if (call.phase.name !== 'awaiting_approval') return [];
    const userSaid = remarksSince(state, call.phase.approval.requestedAt);
    return { ...withInput(call.phase, argumentsOf(call)), userSaid, held: isHeld(state, call) || undefined };
  });

/** The previews that only staff may read, by approval. They stay outside `Approval`, which reaches the user. */
export function staffPreviews({ calls }: State): Record<string, string> | undefined {
  const entries = calls.flatMap(({ phase }) =>
    phase.name === 'awaiting_approval' && phase.staffPreview !== undefined
      ? [[phase.approval.id, phase.staffPreview]]
      : [],
  );
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** The random part changes at a reset, so that a decision which is applied again cannot release another call. */
export const approvalId = ({ state, random }: Moment): string =>
  scopedId(state.id, `${state.log.length}.${Math.floor(random() * 2 ** 32).toString(36)}`);

/** What approvers should know besides the arguments. */
export const groundsOf = ({ terms, gate, overBudget, afterUntrusted }: RunPlan): Partial<Approval> => ({
  terms: terms?.value,
  editable: gate?.editable,
  budgets: overBudget?.budgets,
  untrusted: afterUntrusted,
  origins: gate?.origins,
});

export function requestApproval(moment: Moment, call: Call, gate: Gate, preview?: string, staffPreview?: string): void {
  const { state, now } = moment;
  if (isSteered(state)) call.held = true;
  const background = call.background || call.held || (gate.background === true && !state.oneQuestion);
  const approval: Approval = {
    id: inPhase(call, 'checking')?.nextApprovalId ?? approvalId(moment),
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
    replaces: call.approval?.replaced ? call.approval.id : call.edit?.replaces,
    ...groundsOf(call.plan),
  };
  call.phase = {
    name: 'awaiting_approval',
    approval,
    staffPreview,
    remindAt: gate.remindEveryMs && now + gate.remindEveryMs,
  };
  const shown = withInput(call.phase, maskedArguments(call));
  record(moment, { type: 'approval_requested', turnId: call.turnId, approval: shown });
  if (staffPreview !== undefined) {
    record(moment, { type: 'staff_preview', turnId: call.turnId, approvalId: approval.id, staffPreview });
  }
  post(moment, { type: 'approval_requested', approval: shown, staffPreview });
  if (background) defer(moment, call, call.held ? 'steered' : undefined);
}

export function settleApproval(moment: Moment, call: Call, outcome: ApprovalOutcome, by: SettledBy): void {
  if (call.phase.name !== 'awaiting_approval') return;
  const approval = withInput(call.phase, maskedArguments(call));
  call.phase = { name: 'checking' };
  if (call.plan.hasTerms) call.approval = outcome === 'approved' ? { id: approval.id } : undefined;
  remember(moment.state.settled, { id: approval.id, outcome });
  const waitedMs = moment.now - Date.parse(approval.requestedAt);
  record(moment, { type: 'approval_settled', ...ofCall(call), approvalId: approval.id, outcome, waitedMs });
  post(moment, { type: 'approval_settled', approval, outcome, ...by });
}

export function expireApproval(moment: Moment, call: Call): void {
  settleApproval(moment, call, 'expired', { reason: 'Nobody decided before the deadline.' });
  refuse(call, 'expired', say.expired(call.tool));
}

/** When the wait for a decision is next broken off, and for what. */
export function nextDeadline({ approval, remindAt }: Waiting): { at: number; reminds: boolean } {
  const expiresAt = Date.parse(approval.expiresAt);
  return { at: Math.min(expiresAt, remindAt ?? expiresAt), reminds: remindAt !== undefined && remindAt < expiresAt };
}

export function remind(moment: Moment, call: Call, waiting: Waiting): void {
  waiting.remindAt = call.plan.gate?.remindEveryMs && moment.now + call.plan.gate.remindEveryMs;
  post(moment, {
    type: 'approval_reminder',
    approval: withInput(waiting, maskedArguments(call)),
    staffPreview: waiting.staffPreview,
  });
}
