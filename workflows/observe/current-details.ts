import { type Approval, describeTenant, type Need, tenantFor } from '../../contract/approvals.ts';
import { describeOrigin, describeOverrun } from '../../contract/grounds.ts';
import { totalTokens } from '../../contract/usage.ts';
import type { UnknownWrite } from '../../contract/writes.ts';
import { isHeld, maskedArguments, stillNeeded } from '../rules/approvals.ts';
import { type Call, inPhase } from '../rules/call.ts';
import { messageToGuard } from '../rules/guards.ts';
import type { State } from '../rules/state.ts';
import { remarksSince } from '../rules/user-remarks.ts';
import { waitingCalls } from '../rules/waits.ts';
import { block, code, plural, time } from './markdown.ts';
import { aboutHandOff, aboutSchedule, aboutWaitingCall } from './waiting-details.ts';

const MAX_SHOWN = 5;

const whom = (need: Need): string =>
  need === 'user'
    ? 'the user'
    : `${need.count === 1 ? 'someone' : `${need.count} people`} with the role ${code(need.role)}${describeTenant(need)}`;

function groundsOf({ terms, budgets = [], untrusted, origins = [] }: Approval): string[] {
  const traced = Object.fromEntries(origins.map((origin) => [origin.path, describeOrigin(origin)]));
  return [
    ...(terms === undefined ? [] : [`- Terms: ${code(terms)}`]),
    ...budgets.map((budget) => `- Over budget: ${code(describeOverrun(budget))}`),
    ...(untrusted ? [`- **The model has read what outsiders wrote**, in ${code(untrusted)}`] : []),
    ...(origins.length === 0 ? [] : [`- Origins: ${code(traced)}`]),
  ];
}

function aboutApproval(state: State, call: Call, approval: Approval): string[] {
  const { id, votes, requester, expiresAt } = approval;
  const preview = inPhase(call, 'awaiting_approval')?.staffPreview ?? approval.preview;
  const unmet = stillNeeded(approval);
  const [next] = unmet;
  const said = remarksSince(state, approval.requestedAt)?.map(({ text }) => text);
  const approver =
    next === 'user' || !next ? requester : { id: 'YOUR-ID', tenant: tenantFor(next, requester), roles: [next.role] };
  return [
    `**Waiting for ${unmet.map(whom).join(' and ') || 'nobody else'} to approve \`${call.tool}\`**, until ${time(expiresAt)}.`,
    [
      ...(preview === undefined ? [] : [`- Preview: ${code(preview)}`]),
      `- Arguments: ${code(maskedArguments(call))}`,
      ...groundsOf(approval),
      ...(said?.length ? [`- **The user has since written**: ${code(said.toReversed())} (newest first)`] : []),
      ...(isHeld(state, call) ? ["- It cannot run until the model has answered the user's latest message"] : []),
      ...(votes.length === 0 ? [] : [`- Approved by: ${code(votes.map((vote) => vote.approver.id))}`]),
    ].join('\n'),
    'To decide, send the signal `decision` with this, under your own id. The verdict can also be `"deny"`.',
    block({ approvalId: id, verdict: 'approve', approver }),
  ];
}

function aboutUnknownWrite({ id, tool, input, idempotencyKey, cause, since, holds = [] }: UnknownWrite): string[] {
  const held = holds.map(({ name, amount }) => `\n- Holds ${amount ?? 'its amount'} of the budget ${code(name)}`);
  return [
    `**Nobody knows whether \`${tool}\` took effect** (${cause.replace('_', ' ')}, ${time(since)}).`,
    `- Arguments: ${code(input)}\n- Idempotency key: \`${idempotencyKey}\`${held.join('')}`,
    'Look it up in the backend. Then send the signal `settlement` with the outcome `"applied"` or `"not_applied"`:',
    block({ writeId: id, outcome: 'WHAT-YOU-FOUND', operator: { id: 'YOUR-ID' } }),
  ];
}

function activityOf({ tool, doubt, attempts, runningSince, plan, phase }: Call): string {
  if (phase.name === 'awaiting_poll') return `waiting to poll \`${tool}\` again`;
  if (phase.name === 'awaiting_earlier_writes') return `holding \`${tool}\` until the writes before it are done`;
  if (phase.name === 'waiting') return `waiting for \`${tool}\` to be completed`;
  if (phase.name === 'cancelling') return `stopping the job of \`${tool}\``;
  if (phase.name === 'reserving') return `reserving the budget for \`${tool}\``;
  if (phase.name === 'guarding_result') return `checking the result of \`${tool}\` with the guards`;
  if (phase.name === 'checking' && plan.hasTerms && !plan.terms) return `looking up the terms of \`${tool}\``;
  if (doubt) return `checking on \`${tool}\``;
  if (runningSince === undefined) return `about to run \`${tool}\``;
  return plan.subAgent
    ? `asking the agent \`${plan.subAgent}\``
    : `${attempts > 0 ? 'retrying' : 'running'} \`${tool}\``;
}

function headline(state: State): string {
  const { turn, calls, closing, queue, problem } = state;
  const active = [...new Set(calls.filter((call) => call.phase.name !== 'awaiting_approval').map(activityOf))].slice(
    0,
    MAX_SHOWN,
  );
  if (turn && !calls.some((call) => !call.background)) {
    active.unshift(messageToGuard(state) ? 'checking the message with the guards' : 'asking the model');
  }
  const now = active.join(', ') || 'waiting for approval';
  if (turn)
    return `Turn ${turn.number}: ${now}.${queue.length > 0 ? ` Queued: ${plural(queue.length, 'message')}.` : ''}`;
  if (active.length > 0) return `In the background: ${now}.`;
  if (closing) return `Closed (${closing}).`;
  if (state.handOff) return 'Handed off to staff.';
  return problem ? `It cannot answer: ${code(problem.detail)}` : 'Waiting for a message.';
}

function aboutOrigin({ description: { title, labels } = {}, inherited }: State): string[] {
  const { sourceId, blockers = [] } = inherited ?? {};
  const held = blockers.map(({ tool, sourceId: where }) => ({ tool, where }));
  const lines = [
    title && `- Title: ${code(title)}`,
    labels && `- Labels: ${code(labels)}`,
    inherited && (sourceId === undefined ? '- Began with an imported history' : `- Forked from ${code(sourceId)}`),
    held.length > 0 && `- Blocked by writes that are unknown or under way elsewhere: ${code(held)}`,
  ].filter(Boolean);
  return lines.length > 0 ? [lines.join('\n')] : [];
}

/** What the conversation is doing and waiting for, for an operator who opens it in the Temporal UI. */
export function currentDetails(state: State): string {
  const { usage, spend, turnCount, user, handOff, scheduled = [] } = state;
  const items = [
    ...state.unknownWrites.map((write) => () => aboutUnknownWrite(write)),
    ...(handOff ? [() => aboutHandOff(handOff, user)] : []),
    ...state.calls.flatMap((call) => {
      const { phase } = call;
      return phase.name === 'awaiting_approval' ? [() => aboutApproval(state, call, phase.approval)] : [];
    }),
    ...waitingCalls(state).map((call) => () => aboutWaitingCall(call, user)),
    ...(scheduled.length > 0 ? [() => aboutSchedule(scheduled)] : []),
  ];
  const cost = usage.dollars === null ? 'cost unknown' : `$${usage.dollars.toFixed(4)}`;
  const tokens = `${plural(totalTokens(usage), 'token')} (${usage.cacheReadTokens} from cache)`;
  return [
    `${headline(state)} So far: ${plural(turnCount, 'turn')}, ${plural(spend.calls, 'call')}, ${tokens}, ${cost}.`,
    ...aboutOrigin(state),
    ...(state.untrusted ? [`The model has read untrusted content, from ${code(state.untrusted)}.`] : []),
    ...items.slice(0, MAX_SHOWN).flatMap((describe) => describe()),
    ...(items.length > MAX_SHOWN ? [`And ${items.length - MAX_SHOWN} more: the query \`state\` has them all.`] : []),
  ].join('\n\n');
}
