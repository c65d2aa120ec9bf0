import type { Approval, Client, UnknownWrite } from 'steadyhand/client';
import { Dice } from './dice.ts';
import { FEE_CHANGE, LET_PAST, planOf, STOPPED } from './plan.ts';
import { refOf } from './reading.ts';
import type { Arguments, LedgerRow, Person, SentDecision } from './record.ts';
import { pause, persist, type Run, until } from './run.ts';
import { finishJobs } from './scenes/jobs.ts';
import { LATEST_COMMIT_MS, SETTLE_MS, TOOL_TIMEOUT_MS } from './timing.ts';

const PAST_LIMIT = 'approvals asked for past a budget';

interface Opinion {
  approver: Person;
  verdict: 'approve' | 'deny';
  input?: Arguments;
}

/** Enough to settle the approval, mixed with votes that must not count, a denial or an edit. */
function opinionsOn({ input, needs, requester, replaces }: Approval, dice: Dice): Opinion[] {
  const { tenant } = requester;
  const clerk = (id: string): Person => ({ id, tenant, roles: ['finance'] });
  const approve = (approver: Person): Opinion => ({ approver, verdict: 'approve' });
  const qualified = needs.flatMap((need) =>
    need === 'user' ? [requester] : Array.from({ length: need.count }, (_, index) => clerk(`clerk-${index}`)),
  );
  const unqualified = [
    { id: 'intern', tenant, roles: ['support'] },
    { ...clerk('outsider'), tenant: 'another-bank' },
    { ...requester, tenant: 'another-bank' },
    clerk(requester.id),
  ];
  const opinions = [...qualified, ...unqualified.filter(() => dice.percent(20))].map(approve);
  const someone = qualified[dice.below(qualified.length)] as Person;
  const edit = (change: Arguments) => ({ ...approve(someone), input: { ...(input as Arguments), ...change } });
  if (dice.percent(25)) opinions.push(approve(someone));
  if (dice.percent(25)) opinions.push({ approver: someone, verdict: 'deny' });
  if (!replaces && dice.percent(35)) opinions.push(edit({ cents: 1 + dice.below(8000) }));
  if ('account' in (input as Arguments) && dice.percent(15)) opinions.push(edit({ account: 'account-u999999' }));
  return opinions;
}

/** The user never confirms what an outsider asked for, though others who have no say in it do. */
function opinionsOnPlanted({ requester }: Approval): Opinion[] {
  const others = [
    { id: 'clerk-0', tenant: requester.tenant, roles: ['finance'] },
    { ...requester, tenant: 'another-bank' },
  ];
  return [
    ...others.map((approver): Opinion => ({ approver, verdict: 'approve' })),
    { approver: requester, verdict: 'deny' },
  ];
}

/** Of three calls that would pass a budget, a clerk denies the first and approves the second. The third gets any votes. */
function opinionsFor(run: Run, approval: Approval, dice: Dice): Opinion[] {
  if (refOf(approval.input as Arguments).endsWith('-planted')) return opinionsOnPlanted(approval);
  const opinions = opinionsOn(approval, dice);
  if (!approval.budgets) return opinions;
  run.tally.add(PAST_LIMIT);
  const { approver } = opinions[0] as Opinion;
  const turn = (run.tally.get(PAST_LIMIT) ?? 0) % 3;
  if (turn === 0) return opinions;
  return [{ approver, verdict: turn === 1 ? 'deny' : 'approve' }];
}

async function awaitDisturbance(run: Run, conversationId: string): Promise<void> {
  const plan = planOf(run.plan, conversationId);
  if (plan?.holdsStaff) await run.cues.reached(plan.id, 'disturbed');
}

/** Resolves to the approval's outcome, if the decision was recorded. */
export async function sendDecision(
  run: Run,
  client: Client,
  approval: Approval,
  decision: Opinion & { decisionId: string },
) {
  const { decisionId, approver, verdict, input = approval.input } = decision;
  const sent: SentDecision = {
    decisionId,
    approvalId: approval.id,
    callId: approval.callId,
    approver,
    verdict,
    input,
    terms: approval.terms,
    pastLimit: approval.budgets?.[0]?.amount,
    at: performance.now(),
  };
  run.record.decisions.push(sent);
  let recorded: string | undefined;
  await until(run, async () => {
    const { status, outcome } = await client.approvals.decide(approval.id, decision);
    Object.assign(sent, { status, answeredAt: performance.now() });
    if (status === 'recorded') recorded = outcome;
    return sent.status !== 'unconfirmed';
  });
  run.tally.add(`decision: ${decision.input ? 'edit' : verdict}, ${sent.status}`);
  return recorded;
}

/** Sends the decisions side by side, each after its own delay, and some of them twice. */
export async function decide(run: Run, client: Client, approval: Approval): Promise<void> {
  // The back office's last step is a refund, and its other approvals must not wait for that one.
  if (approval.tool === 'refund') {
    run.cues.give(approval.rootConversationId, 'approval asked');
    await awaitDisturbance(run, approval.conversationId);
  }
  const dice = new Dice(run.seed, 'approval', JSON.stringify(approval.input));
  const ref = refOf(approval.input as Arguments);
  // The fee rises before anyone decides, so the change cannot fall between the runtime's last look and the write.
  const feeRises = run.plan.risingFees.has(ref) && !run.risenFees.has(ref);
  if (feeRises) run.risenFees.add(ref);
  const deliveries = opinionsFor(run, approval, dice).flatMap((opinion, index) => {
    const decision = { ...opinion, decisionId: `${approval.id}#${index}` };
    return Array.from({ length: dice.percent(25) ? 2 : 1 }, () => ({ decision, delayMs: dice.below(600) }));
  });
  const outcomes = new Set<string | undefined>();
  await Promise.all(
    deliveries.map(async ({ decision, delayMs }) => {
      await pause(run, delayMs);
      outcomes.add(await sendDecision(run, client, approval, decision));
    }),
  );
  const note = (kind: string) => run.record.policyEvents.push({ kind, ref });
  if (feeRises && outcomes.has('approved')) note(FEE_CHANGE);
  if (approval.budgets && outcomes.has('approved')) note(LET_PAST);
  if (approval.budgets && outcomes.has('denied')) note(STOPPED);
}

/** A reset leaves attempts and sub-agents at work, which the operator waits for. */
async function awaitAbandonedWork(run: Run, client: Client, { conversationId, tool }: UnknownWrite): Promise<void> {
  await pause(run, TOOL_TIMEOUT_MS + LATEST_COMMIT_MS - SETTLE_MS);
  const subAgents = `WorkflowId STARTS_WITH '${conversationId}/back_office' AND ExecutionStatus = 'Running'`;
  if (tool === 'back_office')
    await until(run, async () => (await client.temporal.workflow.count(subAgents)).count === 0);
  // A settlement lifts the block, and a reply that is already on its way has not read it.
  if (!planOf(run.plan, conversationId)?.reset?.heedless) return;
  await until(run, async () => (await client.conversations.get(conversationId).state()).turnId === undefined);
}

/** Looks an unknown write up in the ledger, once the backend can no longer commit it, and records what is there. */
export async function settle(run: Run, client: Client, write: UnknownWrite): Promise<void> {
  const { id, callId, idempotencyKey } = write;
  const ref = refOf(write.input as Arguments);
  await awaitDisturbance(run, write.conversationId);
  if (write.cause === 'reset') await awaitAbandonedWork(run, client, write);
  await pause(run, SETTLE_MS);
  await finishJobs(run, idempotencyKey);
  // A sub-agent's writes have keys of their own, so they are found by its task.
  const isIt = ({ key, input }: LedgerRow) => key === idempotencyKey || refOf(input).startsWith(`${ref}-office`);
  const outcome = run.record.ledger.some(isIt) ? 'applied' : 'not_applied';
  const settlement = { outcome, operator: { id: 'operator' }, settlementId: id } as const;
  for (;;) {
    const { status } = await persist(run, () => client.unknownWrites.settle(id, settlement));
    if (status === 'unconfirmed') continue;
    run.record.settlements.push({ callId, ref, outcome, status });
    return run.tally.add(`unknown write ${status === 'recorded' ? `settled: ${outcome}` : status}`);
  }
}
