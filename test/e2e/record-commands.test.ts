import { randomUUID } from 'node:crypto';
import { sqlRecord } from 'steadyhand/record';
import { call, testAgent } from 'steadyhand/testing';
import { afterAll, beforeAll, test } from 'vitest';
import { agent, collect, finance, tool } from '../support/agents.ts';
import { cliProject, temporalVariables } from '../support/cli.ts';
import { poll } from '../support/poll.ts';
import { newSqliteUrl, TestLog, tokens } from '../support/record.ts';

const linesOf = ({ stdout }) => stdout.trim().split('\n');
const parsed = (result) => linesOf(result).map((line) => JSON.parse(line));
const temporal = { address: process.env.STEADYHAND_TEST_ADDRESS, taskQueue: randomUUID() };

/** A record of two conversations that Temporal has never had. */
async function filledRecord(finished) {
  const url = newSqliteUrl(finished);
  const record = sqlRecord({ url });
  const closed = new TestLog(record, { id: 'old', user: { id: '=ann', tenant: 'acme' } });
  closed.add({ type: 'spent', model: 'opus', usage: tokens(100), askedAt: 0 }).call('a', 'refund', { cents: 70 });
  closed.request('b', 'refund', { cents: 900 }).ask('b', 'x').decide('x', 'd', finance('fay'), 'denied');
  await closed.finish('b', 'denied').close().send();
  await new TestLog(record, { id: 'lost' }).request('c', 'wire').attempt('c').send();
  await record.close();
  return { STEADYHAND_RECORD_URL: url };
}

let project, env;
const cleanups = [];
beforeAll(async () => {
  env = await filledRecord((cleanup) => cleanups.push(cleanup));
  project = await cliProject({}, temporalVariables(temporal));
});
afterAll(() => Promise.all([project.close(), ...cleanups.map((cleanup) => cleanup())]));

test.concurrent('audit and usage search the record, and export it', async ({ expect }) => {
  const run = (...args) => project.run(args, { env });
  const [large, decided, usage, steps, doctor] = await Promise.all([
    run('audit', '--tool', 'refund', '--where', 'cents > 500', '--from', '2026-03-01'),
    run('audit', '--decided-by', 'fay', '--format', 'CSV'),
    run('usage', '--by', 'user', '--format', 'csv'),
    run('audit', 'old'),
    run('doctor'),
  ]);
  expect(doctor.stdout).toMatch(/ok +record +file:.* has format 1.*ok +deliveries/s);
  expect(parsed(large)).toMatchObject([{ callId: 'b', outcome: 'denied', conversationId: 'old' }]);
  expect(linesOf(decided)).toEqual([
    expect.stringMatching(/^requestedAt,/),
    expect.stringMatching(/,'=ann,acme,old~x,/),
  ]);
  expect(linesOf(usage)[1]).toBe("'=ann,acme,0.1,100,0,0,0,0");
  expect(parsed(steps).at(-1)).toMatchObject({ type: 'closed', at: expect.stringMatching(/^2026-03-01T/) });
});

test.concurrent('a search that cannot be made says why', async ({ expect }) => {
  const [none, mixed, minutes] = await Promise.all([
    project.run(['usage']),
    project.run(['audit', '--of', 'decisions', '--tool', 'refund'], { env }),
    project.run(['record', 'prune', '--older-than', '6m'], { env }),
  ]);
  expect(none).toMatchObject({ code: 1, stderr: expect.stringContaining('STEADYHAND_RECORD_URL') });
  expect(mixed).toMatchObject({ code: 2, stderr: expect.stringContaining('cannot take --tool') });
  expect(minutes).toMatchObject({ code: 2, stderr: expect.stringContaining('number of days') });
});

test.concurrent('backfill, prune and delete change the record', async ({ expect, onTestFinished }) => {
  const own = await filledRecord(onTestFinished);
  await using served = await testAgent(agent([tool('lookup')]), { script: [call('lookup', {}), 'Done.'] });
  const json = async (...args) =>
    JSON.parse(
      (await project.run([...args, '--json'], { env: { ...own, ...temporalVariables(served.temporal) } })).stdout,
    );
  const { conversation } = await served.ask('Go');
  await poll(async () => (await served.client.conversations.list().next()).value?.id).toBe(conversation.id);
  expect(await json('record', 'backfill', '--close-missing')).toEqual({ copied: 1, skipped: 0, closed: 1, failed: [] });
  expect(await json('audit', '--of', 'unknown-writes')).toMatchObject({ conversationId: 'lost', cause: 'terminated' });
  expect(await json('record', 'prune', '--older-than', '1 day')).toMatchObject({ conversations: 1 });
  expect(await json('delete', 'lost', '--yes')).toMatchObject({ runs: 0, recorded: 1 });
  expect(await json('audit')).toMatchObject({ tool: 'lookup', outcome: 'ok', conversationId: conversation.id });
});

test.concurrent('delete and settle work beside a config that does not load, and say what the record missed', async (t) => {
  const own = await filledRecord(t.onTestFinished);
  const record = sqlRecord({ url: own.STEADYHAND_RECORD_URL });
  t.onTestFinished(() => record.close());
  await using served = await testAgent({ agents: [agent()], record }, { script: ['Hello.'] });
  const files = { 'steadyhand.config.mjs': "throw new Error('No secret here');" };
  await using broken = await cliProject(files, temporalVariables(served.temporal));
  const { id } = (await served.ask('Hi')).conversation;
  await poll(() => collect(served.client.record.conversations({ id }))).toHaveLength(1);

  const [first, settled] = await Promise.all([
    broken.run(['delete', id, '--yes']),
    broken.run(['writes', 'settle', 'gone~w1', '--outcome', 'applied', '--as', 'ops']),
  ]);
  t.expect(settled.stderr).toMatch(/may not reach the record.*record backfill.*No secret here/);
  t.expect(first).toMatchObject({ code: 0, stdout: t.expect.stringContaining('Erased 1 run') });
  t.expect(first.stderr).toMatch(/not erased from the record.*STEADYHAND_RECORD_URL.*No secret here/);
  const second = await broken.run(['delete', id, '--yes', '--json'], { env: own });
  t.expect([second.stderr, JSON.parse(second.stdout)]).toMatchObject(['', { runs: 0, recorded: 1 }]);
});
