import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'steadyhand/client';
import { call, scriptedClaude } from 'steadyhand/testing';
import { expect, onTestFinished, test } from 'vitest';
import { resultsOf, textOf } from '../support/agents.ts';
import { poll } from '../support/poll.ts';

const [CONVERSATIONS, LIMIT] = [50, 5_000];
const temporal = { address: process.env.STEADYHAND_TEST_ADDRESS, taskQueue: `race-${randomUUID()}`, tls: false };

/** A bank that deduplicates nothing and knows of no limit. It declines every seventh request, and loses one reply. */
async function startBank(killWorker) {
  const ledger = [];
  let requests = 0;
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://localhost');
    const { key, cents, pid } = Object.fromEntries(searchParams);
    if (pathname === '/look-up') {
      return response.end(
        JSON.stringify({ status: ledger.some((one) => one.key === key) ? 'applied' : 'not_applied' }),
      );
    }
    if (++requests % 7 === 0) return response.writeHead(402).end();
    ledger.push({ key, cents: Number(cents) });
    return ledger.length === 8 ? killWorker(Number(pid)) : response.end('"Paid"');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { ledger, url: `http://127.0.0.1:${server.address().port}` };
}

test('50 conversations on two workers race for one budget while a worker is killed, and the ledger never passes the limit', async () => {
  const workers = [];
  const bank = await startBank((pid) => workers.find((worker) => worker.pid === pid).kill('SIGKILL'));
  let [asked, release] = [0];
  const allHaveAsked = new Promise((resolve) => {
    release = resolve;
  });
  const claude = await scriptedClaude(async ({ messages }) => {
    if (messages.length > 1) return JSON.stringify(resultsOf(messages).map(({ content }) => textOf(content)));
    if (++asked === CONVERSATIONS) release();
    await allHaveAsked;
    return [call('pay', { cents: 100 }), call('pay', { cents: 200 })];
  });
  onTestFinished(claude.close);
  const client = await connect({ temporal });
  onTestFinished(client.close);

  const settings = JSON.stringify({ temporal, backendUrl: bank.url, limit: LIMIT });
  const env = { ...process.env, ANTHROPIC_BASE_URL: claude.url, ANTHROPIC_API_KEY: 'scripted' };
  const start = () => fork(new URL('../support/budget-worker.mjs', import.meta.url), [settings], { execArgv: [], env });
  workers.push(start(), start());
  onTestFinished(() => workers.map((worker) => worker.kill('SIGKILL')));
  for (const [message] of await Promise.all(
    workers.map((one) => Promise.race([once(one, 'message'), once(one, 'exit')])),
  )) {
    expect(message).toBe('ready');
  }

  const user = (n) => ({ id: `user-${n}`, tenant: 'shop' });
  const converse = (_, n) => client.conversations.ask({ agent: 'clerk', user: user(n), message: 'Pay' });
  const results = await Promise.all(Array.from({ length: CONVERSATIONS }, converse));

  expect(workers.map(({ signalCode }) => signalCode).sort()).toEqual(['SIGKILL', null]);
  for (const result of results) expect(result).toMatchObject({ status: 'answered', unknownWrites: [] });
  // The bank's ledger only grows, so its final sum is its highest.
  const paid = bank.ledger.reduce((sum, { cents }) => sum + cents, 0);
  expect(paid).toBeLessThanOrEqual(LIMIT);
  expect(paid).toBeGreaterThan(LIMIT / 2);
  expect(new Set(bank.ledger.map(({ key }) => key)).size).toBe(bank.ledger.length);
  const told = results.map(({ text }) => text).join();
  expect(told).toContain('Do not split it');
  expect(told).not.toContain('could not be checked');
  const standing = () => client.budgets.get('payouts', { user: user(0) });
  await poll(standing, { interval: 300 }).toEqual({ limit: LIMIT, spent: paid, reserved: 0, left: LIMIT - paid });
});
