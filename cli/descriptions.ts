import { type Approval, describeNeeds, tenantFor, unmetNeeds } from '../contract/approvals.ts';
import { describeOrigin, describeOverrun } from '../contract/grounds.ts';
import type { Pause, PauseAct } from '../contract/pauses.ts';
import type { PolicyRule } from '../contract/policy.ts';
import { totalTokens, type Usage } from '../contract/usage.ts';
import type { Approver } from '../contract/user.ts';
import type { UnknownWrite } from '../contract/writes.ts';
import { table } from './output.ts';
import { shellWord } from './terminal-text.ts';

export const describePerson = ({ id, tenant }: Approver): string => (tenant === undefined ? id : `${id} (${tenant})`);

export const describeUsage = (usage: Usage): string =>
  `${totalTokens(usage)} tokens${usage.dollars === null ? '' : `, $${usage.dollars.toFixed(4)}`}`;

export const stillNeeded = ({ needs, votes, requester }: Approval): Approval['needs'] =>
  unmetNeeds(
    needs,
    votes.map((vote) => vote.approver),
    requester,
  );

export const describeRule = ({ kind, name }: PolicyRule): string =>
  name === undefined ? kind : `${kind} ${JSON.stringify(name)}`;

const describeEditable = ({ needs, editable }: Approval): string | undefined =>
  editable
    ?.map((paths, index) => {
      const what = paths === true ? 'everything' : (paths || []).join(', ') || 'nothing';
      return `${describeNeeds(needs.slice(index, index + 1))}: ${what}`;
    })
    .join('; ');

/** The arguments are never cut: they are what the approver answers for. */
export const describeApproval = (approval: Approval): string =>
  table([
    ['Approval', approval.id],
    ['Preview', approval.preview],
    ['Tool', approval.tool],
    ['Arguments', JSON.stringify(approval.input)],
    ['Terms', JSON.stringify(approval.terms)],
    ...(approval.budgets ?? []).map((budget) => ['Over budget', describeOverrun(budget)]),
    [
      'Untrusted',
      approval.untrusted && `The model has read what outsiders wrote, in ${approval.untrusted.join(', ')}.`,
    ],
    ...(approval.origins ?? []).map((origin) => [
      'Origin',
      `${JSON.stringify(origin.path)}: ${describeOrigin(origin)}`,
    ]),
    ...(approval.userSaid ?? []).map(({ at, text, unread }) => [
      'User said',
      `${JSON.stringify(text)} at ${at}${unread ? ', which the model has not read yet' : ''}`,
    ]),
    ['Held', approval.held ? 'Votes count, but it runs only once the model has answered the user.' : undefined],
    ['Replaces', approval.replaces],
    ['Asked by', describePerson(approval.requester)],
    ['Needs', describeNeeds(approval.needs)],
    ['May edit', describeEditable(approval)],
    ['Approved by', approval.votes.map((vote) => vote.approver.id).join(', ') || undefined],
    ['Expires', approval.expiresAt],
  ]);

export function approveCommand({ id, requester }: Approval, need: Approval['needs'][number]): string {
  const who = need === 'user' ? `--as ${shellWord(requester.id)}` : `--as NAME --role ${shellWord(need.role)}`;
  const theirs = tenantFor(need, requester);
  const tenant = theirs === undefined ? '' : ` --tenant ${shellWord(theirs)}`;
  return `steadyhand approvals approve ${shellWord(id)} ${who}${tenant}`;
}

export const describeWrite = (write: UnknownWrite): string =>
  table([
    ['Unknown write', write.id],
    ['Tool', write.tool],
    ['Arguments', JSON.stringify(write.input)],
    ['Idempotency key', write.idempotencyKey],
    ['Business key', write.key],
    ...(write.holds ?? []).map(({ name, amount }) => ['Holds', `${amount ?? 'its amount'} of the budget ${name}`]),
    ['Cause', write.cause],
    ['Since', write.since],
  ]);

const describeAct = ({ at, operator, unreadable }: PauseAct): string =>
  operator ? `${at} by ${describePerson(operator)}` : `${at}. The rest cannot be read: ${unreadable}`;

export const describePause = (pause: Pause): string =>
  table([
    ['Pause', pause.id],
    ['Tool', pause.tool],
    ['Agent', pause.agent],
    ['Tenant', pause.tenant],
    ['Added', describeAct(pause)],
    ['Reason', pause.reason],
    ['Lifted', pause.lifted && describeAct(pause.lifted)],
    ['Lifted because', pause.lifted?.reason],
  ]);
