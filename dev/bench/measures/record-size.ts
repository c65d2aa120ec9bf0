import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { type Client, connect } from 'steadyhand/client';
import { type RecordStore, sqlRecord } from 'steadyhand/record';
import { createServer } from 'steadyhand/server';
import { startDevServer } from 'steadyhand/testing';
import type { Options } from '../arena.ts';
import { Cleanup } from '../cleanup.ts';
import { startPostgres } from '../postgres.ts';
import { figure, type Row } from '../row.ts';
import { interleaved, median, timed } from '../sampling.ts';
import { approver, CALLS_EACH, customer, DAY_MS, fill, orderId, TENANT } from '../shop-record.ts';

const PAGE = 50;
const TARGET_MS = 100;

/** Reads one page, and throws unless it holds what it should. */
type Read = () => Promise<unknown>;

function expectCount(found: number | undefined, expected: number): void {
  if (found !== expected) throw new Error(`A page had ${found} where ${expected} was expected.`);
}

async function inboxPages(client: Client, conversations: number): Promise<Record<string, Read>> {
  const authenticate = ({ headers }: Request) => JSON.parse(headers.get('user') ?? '');
  const server = createServer({ client, agents: [], authenticate });
  const page =
    (path: string, expected: number, total?: number, user: object = approver(0)) =>
    async () => {
      const response = await server.request(`/v1/${path}`, { headers: { user: JSON.stringify(user) } });
      const body = (await response.json()) as { approvals: unknown[]; total?: number; nextCursor?: string };
      expectCount(body.approvals?.length, expected);
      if (total !== undefined) expectCount(body.total, total);
      return body.nextCursor;
    };
  const waiting = conversations / 2;
  const [second, older] = [await page('approvals', PAGE)(), await page('history/approvals', PAGE)()];
  return {
    'the first page with its count': page('approvals', PAGE, waiting),
    'the next page': page(`approvals?cursor=${second}`, PAGE, waiting),
    'a search that all match': page('approvals?search=refund+card', PAGE, waiting),
    'a search for one order': page(`approvals?search=${orderId(2, CALLS_EACH - 1)}`, 1, 1),
    "a customer's page": page('approvals', 0, 0, customer(2)),
    history: page(`history/approvals?cursor=${older}`, PAGE),
    'a search of history that all match': page('history/approvals?search=refund', PAGE),
    'a search of history that none match': page('history/approvals?search=nowhere', 0),
  };
}

function searches({ record }: Client, now: number): Record<string, Read> {
  const page = (list: () => AsyncIterable<unknown>, expected: number) => async () => {
    let count = 0;
    for await (const _ of list()) if (++count === PAGE) break;
    expectCount(count, expected);
  };
  const lastMonth = { from: now - 60 * DAY_MS, to: now - 30 * DAY_MS };
  const over = (value: number) => [{ path: 'cents', is: '>' as const, value }];
  return {
    "a tenant's calls": page(() => record.calls({ tenant: TENANT }), PAGE),
    "a user's calls": page(() => record.calls({ user: customer(2) }), PAGE),
    "one order's calls": page(() => record.calls({ where: [{ path: 'orderId', is: '=', value: orderId(2, 1) }] }), 1),
    "a month's refunds over $500": page(
      () => record.calls({ tool: 'refund_order', where: over(50_000), ...lastMonth }),
      PAGE,
    ),
    'calls of any tool over $570': page(() => record.calls({ where: over(57_000) }), PAGE),
    'refunds over an amount that none reach': page(() => record.calls({ tool: 'refund_order', where: over(1e6) }), 0),
    'unknown outcomes, of which there are none': page(() => record.calls({ tenant: TENANT, outcome: 'unknown' }), 0),
    'what one person approved': page(() => record.approvals({ decidedBy: approver(3) }), PAGE),
    'what waits for one person': page(() => record.approvals({ approver: approver(3), outcome: 'pending' }), PAGE),
    'approvals that mention one order': page(() => record.approvals({ search: orderId(2, 0) }), 1),
  };
}

async function rowOf(measure: string, reads: Record<string, Read>): Promise<Row> {
  for (const read of Object.values(reads)) await read();
  const samples = await interleaved(Object.keys(reads), 7, (name) => timed(reads[name] as Read));
  const medians = Object.entries(samples).map(([name, times = []]) => ({ name, ms: median(times) }));
  for (const { name, ms } of medians) console.error(`${figure(ms, 'ms', 1)?.padStart(10)}  ${name}`);
  const slowest = medians.reduce((a, b) => (b.ms > a.ms ? b : a));
  return {
    measure,
    steadyhand: `at most ${figure(slowest.ms, 'ms')}: ${slowest.name}`,
    target: `under ${TARGET_MS} ms`,
    met: slowest.ms < TARGET_MS,
    samples,
  };
}

/** The Temporal server is empty and has no worker, so no answer can have come from a workflow. */
export async function measureRecord(record: RecordStore, conversations: number, now: number): Promise<Row[]> {
  await using stack = new Cleanup();
  const { address, stop } = await startDevServer();
  stack.defer(stop);
  const client = await connect({ temporal: { address, namespace: 'default', tls: false }, record });
  stack.defer(() => client.close());
  const [calls, waiting] = [conversations * CALLS_EACH, conversations / 2].map((n) => n.toLocaleString('en'));
  const size = `${record.dialect === 'sqlite' ? 'SQLite' : 'Postgres'}, ${calls} calls, ${waiting} waiting`;
  return [
    await rowOf(`A page of the inbox, ${size}`, await inboxPages(client, conversations)),
    await rowOf(`A page of a search, ${size}`, searches(client, now)),
  ];
}

/** Does at once what autovacuum does as a record grows. */
async function analyze(url: string): Promise<void> {
  const client = new pg.Client(url);
  await client.connect();
  await client.query('vacuum analyze').finally(() => client.end());
}

export async function recordSize({ quick }: Options): Promise<Row[]> {
  const [conversations, now] = [quick ? 1_000 : 20_000, Date.now()];
  await using stack = new Cleanup();
  const folder = await mkdtemp(join(tmpdir(), 'steadyhand-bench-'));
  stack.defer(() => rm(folder, { recursive: true }));
  const postgres = await startPostgres();
  stack.defer(postgres.close);
  const records = [`file:${join(folder, 'record.db')}`, postgres.url].map((url) => sqlRecord({ url }));
  stack.defer(() => Promise.all(records.map((record) => record.close())));
  const rows: Row[] = [];
  for (const record of records) {
    await fill(record, conversations, now);
    if (record.dialect === 'postgres') await analyze(postgres.url);
    rows.push(...(await measureRecord(record, conversations, now)));
  }
  return rows;
}
