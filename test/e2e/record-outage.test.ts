import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import Database from 'libsql';
import { connect } from 'steadyhand/client';
import { sqlRecord } from 'steadyhand/record';
import { call, scriptedClaude } from 'steadyhand/testing';
import { test } from 'vitest';
import { collect, finance, resultsOf, textOf } from '../support/agents.ts';
import { eventually, poll } from '../support/poll.ts';
import { startPostgres } from '../support/postgres.ts';
import { newSqliteUrl } from '../support/record.ts';
import { reset, scheduling } from '../support/reset.ts';

/** A stopped Postgres refuses at once. A SQLite file that another program has locked makes every writer hang. */
const DATABASES = {
  async Postgres(finished) {
    const postgres = await startPostgres();
    finished(postgres.close);
    return postgres;
  },
  async SQLite(finished) {
    const url = newSqliteUrl(finished);
    const other = new Database(url.slice('file:'.length));
    finished(() => other.close());
    other.exec('pragma busy_timeout = 30000');
    return { url, stop: () => other.exec('begin immediate'), start: () => other.exec('rollback') };
  },
};

/** A message is a tool's name and what to give it. */
function model({ messages }) {
  const [, tool, rest] = /^(credit|refund|clerk) (.*)/.exec(textOf(messages[0].content).trim());
  if (resultsOf(messages).length > 0) return 'Done.';
  return call(tool, tool === 'clerk' ? { task: rest } : { order: rest });
}

test.concurrent.for(Object.keys(DATABASES))(
  'with %s away, a worker killed and a reset, conversations go on and the record has everything once',
  async (name, { expect, onTestFinished }) => {
    const [database, claude] = await Promise.all([DATABASES[name](onTestFinished), scriptedClaude(model)]);
    const temporal = { address: process.env.STEADYHAND_TEST_ADDRESS, taskQueue: `record-${randomUUID()}`, tls: false };
    const [record, ledger] = [sqlRecord({ url: database.url }), newSqliteUrl(onTestFinished).slice('file:'.length)];
    const client = await connect({ temporal, record });
    onTestFinished(() => Promise.all([client.close(), claude.close(), record.close()]));

    async function startWorker() {
      const env = {
        ...process.env,
        ...{ ANTHROPIC_BASE_URL: claude.url, ANTHROPIC_API_KEY: 'scripted', LEDGER: ledger },
        ...{ STEADYHAND_RECORD_URL: database.url, WORKER_TEMPORAL: JSON.stringify(temporal) },
      };
      const child = fork(new URL('../support/record-worker.mjs', import.meta.url), { execArgv: [], env });
      onTestFinished(() => child.kill('SIGKILL'));
      const exited = once(child, 'exit');
      expect((await Promise.race([once(child, 'message'), exited]))[0]).toBe('ready');
      return () => child.kill('SIGKILL') && exited;
    }
    const who = { agent: 'shop', user: { id: 'ann' } };
    async function send(message) {
      const chat = await client.conversations.start(who);
      return { chat, turn: await chat.send(message), handle: client.temporal.workflow.getHandle(chat.id) };
    }
    async function decide({ chat, turn }, verdict) {
      const approval = await eventually(async () => (await chat.state()).approvals[0] ?? expect.unreachable());
      await client.approvals.decide(approval.id, { verdict, approver: finance(), decisionId: verdict });
      expect(await turn.result()).toMatchObject({ status: 'answered' });
    }

    const kill = await startWorker();
    const before = await send('refund A');
    await poll(() => collect(client.record.approvals({ outcome: 'pending' }))).toHaveLength(1);

    await database.stop();
    const [denied, undone] = await Promise.all([send('refund B'), send('credit C')]);
    const answers = ['credit D', 'clerk credit E'].map((message) => client.conversations.ask({ ...who, message }));
    await Promise.all([decide(before, 'approve'), undone.turn.result()]);
    expect(await Promise.all(answers)).toMatchObject([{ text: 'Done.' }, { text: 'Done.' }]);
    await before.chat.close();
    await before.handle.result();

    await kill();
    // The record has never heard of this write, and the conversation now forgets it.
    await reset({ env: { client }, ...undone }, scheduling('model'));
    await startWorker();
    await decide(denied, 'deny');
    await poll(async () => (await undone.chat.state()).turnId).toBe(undefined);
    expect(await collect(client.record.calls({ outcome: 'ok' })).catch(() => [])).toEqual([]);

    await database.start();
    const calls = async () =>
      (await collect(client.record.calls()))
        .map(
          ({ tool, input, outcome, abandoned }) => `${input.order ?? tool} ${outcome}${abandoned ? ' abandoned' : ''}`,
        )
        .sort();
    // After the reset the model asked for C again, and the unknown write held that call back.
    await poll(calls).toEqual(['A ok', 'B denied', 'C not_run', 'C ok abandoned', 'D ok', 'E ok', 'clerk ok']);
    expect(readFileSync(ledger, 'utf8').trim().split('\n').sort()).toEqual(['A', 'C', 'D', 'E']);
    expect((await collect(client.record.decisions())).map((one) => one.decisionId)).toEqual(['deny', 'approve']);
    expect(await collect(client.record.unknownWrites())).toMatchObject([{ cause: 'reset', input: { order: 'C' } }]);
    await poll(() => collect(client.record.conversations({ status: 'closed' }))).toHaveLength(3);
  },
);
