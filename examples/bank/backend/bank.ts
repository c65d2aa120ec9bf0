// A stand-in for a bank's core system. It knows nothing of Steadyhand.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { Hono, type MiddlewareHandler } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { jwtVerify } from 'jose';
import { z } from 'zod';
import { dollars, type Scope, type Transfer } from '../records.ts';
import { type Customer, daysAgo, sampleCustomers } from './customers.ts';

interface LedgerEntry {
  customerId: string;
  /** Chosen by the sender, to look the transfer up by. */
  reference: string;
  transfer: Transfer;
}

interface BankOptions {
  /** Awaited once a transfer is in the ledger and before the bank replies: the worst moment for a crash. */
  afterCommit?(): unknown;
}

export interface Bank {
  /** What a worker needs in its environment. */
  settings: { BANK_URL: string; BANK_SECRET: string };
  ledger: readonly LedgerEntry[];
  /** Change these to play what happens in the bank's app. */
  customers: ReadonlyMap<string, Customer>;
  close(): void;
}

type Env = { Variables: { customer: Customer } };

const TransferOrder = z.object({
  payeeId: z.string(),
  amountCents: z.int().positive(),
  memo: z.string(),
  reference: z.string(),
});
const TransactionSearch = z.object({
  counterparty: z.string().trim().toLowerCase().default(''),
  until: z.iso.date().default('9999-12-31'),
  limit: z.coerce.number().int().min(1).max(50),
});

function refuse(status: 400 | 403 | 404 | 422, message: string): never {
  throw new HTTPException(status, { message });
}

function parse<S extends z.ZodType>(schema: S, value: unknown): z.output<S> {
  const parsed = schema.safeParse(value);
  return parsed.success ? parsed.data : refuse(400, z.prettifyError(parsed.error));
}

function routes(
  secret: string,
  ledger: LedgerEntry[],
  customers: Bank['customers'],
  { afterCommit }: BankOptions,
): Hono<Env> {
  const needs =
    (scope: Scope): MiddlewareHandler<Env> =>
    async (c, next) => {
      const token = c.req.header('authorization')?.replace('Bearer ', '') ?? '';
      const claims = (await jwtVerify(token, Buffer.from(secret)).catch(() => undefined))?.payload;
      if (!claims?.sub || claims.sub !== c.req.param('id') || !String(claims.scope).split(' ').includes(scope)) {
        refuse(403, 'The token does not allow this.');
      }
      c.set('customer', customers.get(claims.sub) ?? refuse(404, 'This user has no account.'));
      await next();
    };

  return new Hono<Env>()
    .get('/customers/:id/balance', needs('read'), (c) =>
      c.json({ availableCents: c.var.customer.balanceCents, currency: 'USD' }),
    )
    .get('/customers/:id/payees', needs('read'), (c) => c.json(c.var.customer.payees))
    .get('/customers/:id/cards', needs('read'), (c) => c.json(c.var.customer.cards))
    .get('/customers/:id/transactions', needs('read'), (c) => {
      const { counterparty, until, limit } = parse(TransactionSearch, c.req.query());
      const found = c.var.customer.transactions.filter(
        (one) => one.date <= until && one.counterparty.toLowerCase().includes(counterparty),
      );
      return c.json({ transactions: found.slice(0, limit), more: found.length > limit });
    })
    .get('/customers/:id/transfers', needs('read'), (c) => {
      const found = ledger.filter(
        (entry) => entry.customerId === c.req.param('id') && entry.reference === c.req.query('reference'),
      );
      return c.json(found.map((entry) => entry.transfer));
    })
    .post('/customers/:id/transfers', needs('pay'), async (c) => {
      const { payeeId, amountCents, memo, reference } = parse(TransferOrder, await c.req.json());
      const { customer } = c.var;
      const payee = customer.payees.find((one) => one.payeeId === payeeId) ?? refuse(404, 'There is no such payee.');
      if (amountCents > customer.balanceCents) refuse(422, `Only ${dollars(customer.balanceCents)} is available.`);
      // The reference is deliberately not checked for repeats: an order that is sent twice is paid twice.
      customer.balanceCents -= amountCents;
      customer.transactions.unshift({ date: daysAgo(0), counterparty: payee.name, amountCents: -amountCents });
      const transfer: Transfer = {
        confirmation: `TR-${1001 + ledger.length}`,
        payee: payee.name,
        amountCents,
        memo,
        balanceAfterCents: customer.balanceCents,
      };
      ledger.push({ customerId: c.req.param('id'), reference, transfer });
      await afterCommit?.();
      return c.json(transfer, 201);
    })
    .post('/customers/:id/cards/:cardId/block', needs('cards'), (c) => {
      const card = c.var.customer.cards.find((one) => one.cardId === c.req.param('cardId'));
      if (!card) refuse(404, 'There is no such card.');
      card.status = 'blocked';
      return c.json(card);
    });
}

/** Starts the bank on a free loopback port. Its records last as long as the process. */
export async function startBank(options: BankOptions = {}): Promise<Bank> {
  const secret = randomBytes(32).toString('hex');
  const ledger: LedgerEntry[] = [];
  const customers = sampleCustomers();
  const app = routes(secret, ledger, customers, options);
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    settings: { BANK_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, BANK_SECRET: secret },
    ledger,
    customers,
    close: () => server.close().closeAllConnections(),
  };
}
