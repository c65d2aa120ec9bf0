import type { Approval, Client, UnknownWrite } from 'steadyhand/client';
import { Dice } from './dice.ts';
import type { Arguments, Person, SentDecision } from './record.ts';
import { pause, persist, type Run, until } from './run.ts';
import { SETTLE_MS } from './timing.ts';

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

/** Sends the decisions side by side, each after its own delay, and some of them twice. */
export async function decide(run: Run, client: Client, approval: Approval): Promise<void> {
  const dice = new Dice(run.seed, 'approval', JSON.stringify(approval.input));
  const deliveries = opinionsOn(approval, dice).flatMap((opinion, index) => {
    const decision = { ...opinion, decisionId: `${approval.id}#${index}` };
    return Array.from({ length: dice.percent(25) ? 2 : 1 }, () => ({ decision, delayMs: dice.below(600) }));
  });
  await Promise.all(
    deliveries.map(async ({ decision, delayMs }) => {
      await pause(run, delayMs);
      const { approver, verdict, input = approval.input } = decision;
      const sent: SentDecision = { callId: approval.callId, approver, verdict, input, at: performance.now() };
      run.record.decisions.push(sent);
      await until(run, async () => {
        sent.status = (await client.approvals.decide(approval.id, decision)).status;
        return sent.status !== 'unconfirmed';
      });
      run.tally.add(`decision: ${decision.input ? 'edit' : verdict}, ${sent.status}`);
    }),
  );
}

/** Looks an unknown write up in the ledger, once the backend can no longer commit it, and records what is there. */
export async function settle(run: Run, client: Client, write: UnknownWrite): Promise<void> {
  const { id, callId, idempotencyKey } = write;
  await pause(run, SETTLE_MS);
  const outcome = run.record.ledger.some(({ key }) => key === idempotencyKey) ? 'applied' : 'not_applied';
  const settlement = { outcome, operator: { id: 'operator' }, settlementId: id } as const;
  for (;;) {
    const { status } = await persist(run, () => client.unknownWrites.settle(id, settlement));
    if (status === 'unconfirmed') continue;
    run.record.settlements.push({ callId, status });
    return run.tally.add(`unknown write settled: ${outcome}`);
  }
}
