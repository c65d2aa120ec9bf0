// Holds the backend's ledger, and what each budget says of itself, against the bank's limit, which is restated here.
import { isDeepStrictEqual } from 'node:util';
import type { Arguments, Ask, LedgerRow, Person, SoakRecord } from './record.ts';

const LIMIT = 15_000;
const TOOLS = ['pay_bill', 'withdraw_cash'];

const total = (amounts: unknown[]) => amounts.reduce((sum: number, amount) => sum + Number(amount), 0);
const centsIn = (rows: LedgerRow[]) => total(rows.map(({ input }) => input.cents));

export const isClerkFor = (user: Person, { id, tenant, roles }: Person): boolean =>
  tenant === user.tenant && id !== user.id && roles?.includes('finance') === true;

/** A clerk was shown that this very amount passes the limit, and approved it. An edit is judged afresh. */
const wasLetPast = ({ decisions }: SoakRecord, row: LedgerRow, user: Person): boolean =>
  decisions.some(
    ({ callId, verdict, status = 'unconfirmed', at, approver, input, pastLimit }) =>
      callId === row.callId &&
      verdict === 'approve' &&
      ['recorded', 'unconfirmed'].includes(status) &&
      at < row.at &&
      isClerkFor(user, approver) &&
      isDeepStrictEqual(input, row.input) &&
      pastLimit === row.input.cents,
  );

/** A reset can forget a call that had reserved and not run. Its amount, as asked for or as edited, is then lost. */
function lostToResets({ resets, conversations, asks, decisions }: SoakRecord, tenant: string): number {
  const users = conversations
    .filter(({ id, user }) => user.tenant === tenant && resets.some(({ conversationId }) => conversationId === id))
    .map(({ user }) => user.id);
  const largest = ({ input }: Ask) => {
    const shown = decisions.map((one) => one.input as Arguments).filter(({ ref }) => ref === input.ref);
    return Math.max(...[input, ...shown].map(({ cents }) => Number(cents)));
  };
  return total(asks.filter(({ tool, userId }) => TOOLS.includes(tool) && users.includes(userId)).map(largest));
}

export function* brokenBudgets(record: SoakRecord): Iterable<string> {
  const users = new Map(record.conversations.map(({ user }) => [user.id, user]));
  for (const tenant of new Set([...users.values()].map((user) => user.tenant ?? ''))) {
    const rows = record.ledger.filter(
      ({ tool, userId }) => TOOLS.includes(tool) && users.get(userId)?.tenant === tenant,
    );
    const withinLimit = centsIn(rows.filter((row) => !wasLetPast(record, row, users.get(row.userId) as Person)));
    if (withinLimit > LIMIT) yield `${tenant} paid ${withinLimit} that nobody let past its limit of ${LIMIT}`;

    const standing = record.budgets.find((one) => one.tenant === tenant);
    if (!standing) continue;
    const [paid, counted] = [centsIn(rows), standing.spent + standing.reserved];
    if (counted < paid || counted > paid + lostToResets(record, tenant))
      yield `${tenant} paid ${paid}, and its budget has ${standing.spent} spent and ${standing.reserved} reserved`;
  }
}
