// The current details of what a conversation waits for besides approvers, each with the signal that ends the wait.
import { describeTenant, tenantFor } from '../../contract/approvals.ts';
import { identityOf } from '../../contract/conversations.ts';
import type { Approver } from '../../contract/user.ts';
import type { WaitingCall } from '../../contract/waiting.ts';
import type { HandOff, ScheduledNews } from '../../contract/waking.ts';
import { block, code, plural, time } from './markdown.ts';

const AWAITED = { job: 'the job of', question: 'the user to answer', client_tool: "the user's browser to run" };

export function aboutWaitingCall(call: WaitingCall, user: Approver): string[] {
  const { completionId, tool, kind, input, progress, expiresAt } = call;
  return [
    `**Waiting for ${AWAITED[kind]} \`${tool}\`**, until ${time(expiresAt)}.`,
    `- Arguments: ${code(input)}${progress === undefined ? '' : `\n- Progress: ${code(progress)}`}`,
    'To end the wait, send the signal `completion` with this. An `"error"` in the place of the result says that nothing changed.',
    block({ completionId, result: 'THE-RESULT', ...(kind !== 'job' && { by: identityOf(user) }) }),
  ];
}

export function aboutHandOff({ to, reason, takenBy, since, expiresAt }: HandOff, user: Approver): string[] {
  const need = { ...to, count: 1 };
  const by = { id: 'YOUR-ID', tenant: tenantFor(need, user), roles: [to.role] };
  return [
    `**With staff of the role ${code(to.role)}${describeTenant(need)}** since ${time(since)}, until ${time(expiresAt)}.`,
    [
      ...(reason === undefined ? [] : [`- Reason: ${code(reason)}`]),
      takenBy ? `- Last answered by: ${code(takenBy.id)}` : '- Nobody has answered yet',
    ].join('\n'),
    'To write to the user, send the signal `say` with this. To end the hand-off, send `hand_back` with only `by`.',
    block({ text: 'YOUR-MESSAGE', by }),
  ];
}

export function aboutSchedule([next, ...later]: ScheduledNews[]): string[] {
  if (!next) return [];
  const what = next.from === 'backend' ? "The backend's event" : "The model's follow-up";
  const more = later.length > 0 ? `, then ${plural(later.length, 'other')}, which the query \`state\` lists` : '';
  return [
    `**${what} is due at ${time(next.at)}**${more}: ${code(next.text)}`,
    'To cancel it, send the signal `unschedule` with this.',
    block({ id: next.id }),
  ];
}
