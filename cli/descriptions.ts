import { type Approval, describeNeeds, tenantFor, unmetNeeds } from '../contract/approvals.ts';
import type { Pause, PauseAct } from '../contract/pauses.ts';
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

/** The arguments are never cut: they are what the approver answers for. */
export const describeApproval = (approval: Approval): string =>
  table([
    ['Approval', approval.id],
    ['Preview', approval.preview],
    ['Tool', approval.tool],
    ['Arguments', JSON.stringify(approval.input)],
    ['Asked by', describePerson(approval.requester)],
    ['Needs', describeNeeds(approval.needs)],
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
