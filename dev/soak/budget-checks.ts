// Holds the backend's ledger, and what each budget says of itself, against the bank's limit, which is restated here.
import { isDeepStrictEqual } from 'node:util';
import { finderBy } from './groups.ts';
import type { Arguments, Ask, LedgerRow, Person, SentDecision, SoakRecord } from './record.ts';
import { acrossResets, resetsByUser } from './reset-checks.ts';

const LIMIT = 15_000;
const TOOLS = ['pay_bill', 'withdraw_cash'];

const total = (amounts: unknown[]) => amounts.reduce((sum: number, amount) => sum + Number(amount), 0);
const centsIn = (rows: LedgerRow[]) => total(rows.map(({ input }) => input.cents));

export const isClerkFor = (user: Person, { id, tenant, roles }: Person): boolean =>
  tenant === user.tenant && id !== user.id && roles?.includes('finance') === true;

/** A clerk was shown that this very amount passes the limit, and approved it. An edit is judged afresh. */
const wasLetPast = (decisions: SentDecision[], row: LedgerRow, user: Person): boolean =>
  decisions.some(
    ({ verdict, status = 'unconfirmed', at, approver, input, pastLimit }) =>
      verdict === 'approve' &&
      ['recorded', 'unconfirmed'].includes(status) &&
      at < row.at &&
      isClerkFor(user, approver) &&
      isDeepStrictEqual(input, row.input) &&
      pastLimit === row.input.cents,
  );

/** A reset can forget a call that had reserved and not run. Its amount, as asked for or as edited, is then lost. */
function lostToResets({ resets, conversations, asks, decisions }: SoakRecord): (tenant: string) => number {
  const wasReset = new Set(resets.map(({ conversationId }) => conversationId));
  const tenants = new Map(conversations.filter(({ id }) => wasReset.has(id)).map(({ user }) => [user.id, user.tenant]));
  const payoutsOf = finderBy(
    asks.filter(({ tool }) => TOOLS.includes(tool)),
    ({ userId }) => tenants.get(userId),
  );
  const shownFor = finderBy(
    decisions.map(({ input }) => input as Arguments),
    ({ ref }) => ref,
  );
  const largest = ({ input }: Ask) => Math.max(...[input, ...shownFor(input.ref)].map(({ cents }) => Number(cents)));
  return (tenant) => total(payoutsOf(tenant).map(largest));
}

export function* brokenBudgets(record: SoakRecord): Iterable<string> {
  const users = new Map(record.conversations.map(({ user }) => [user.id, user]));
  const rowsOf = finderBy(record.ledger, ({ userId }) => users.get(userId)?.tenant);
  const [sentFor, resetsOf] = [finderBy(record.decisions, ({ callId }) => callId), resetsByUser(record)];
  const decisionsOn = ({ callId, userId }: LedgerRow) =>
    sentFor(callId).map((one) => acrossResets(resetsOf(userId), one));
  const lostBy = lostToResets(record);
  for (const tenant of new Set([...users.values()].map((user) => user.tenant ?? ''))) {
    const rows = rowsOf(tenant).filter(({ tool }) => TOOLS.includes(tool));
    const withinLimit = centsIn(
      rows.filter((row) => !wasLetPast(decisionsOn(row), row, users.get(row.userId) as Person)),
    );
    if (withinLimit > LIMIT) yield `${tenant} paid ${withinLimit} that nobody let past its limit of ${LIMIT}`;

    const standing = record.budgets.find((one) => one.tenant === tenant);
    if (!standing) continue;
    const [paid, counted] = [centsIn(rows), standing.spent + standing.reserved];
    if (counted < paid || counted > paid + lostBy(tenant))
      yield `${tenant} paid ${paid}, and its budget has ${standing.spent} spent and ${standing.reserved} reserved`;
  }
}
