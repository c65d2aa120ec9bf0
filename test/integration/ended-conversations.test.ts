import { agentTool } from 'steadyhand';
import { createServer } from 'steadyhand/server';
import { call, testAgent, transcriptProblems } from 'steadyhand/testing';
import { afterAll, describe, test } from 'vitest';
import { z } from 'zod';
import { agent, collect, tool } from '../support/agents.ts';
import { scriptsByFirstMessage } from '../support/http-api.ts';
import { eventually } from '../support/poll.ts';
import { latch } from '../support/stage.ts';
import { poison } from '../support/stuck.ts';

const [started, testsOver] = [new Set(), latch()];
const hang = ({ n }) => started.add(n) && testsOver.opened.then(() => 'Late');
const pay = tool('pay', { effect: 'write', approval: { by: { role: 'finance' } } });
const helper = agent([
  pay,
  tool('send', { effect: 'write', inputSchema: z.object({ n: z.int(), pin: z.string() }), secret: ['pin'], run: hang }),
  tool('look', { run: hang }),
  tool('quick', { effect: 'write' }),
  tool('break', { effect: 'write', run: () => Promise.reject(new Error('Lost')) }),
  agentTool({ agent: agent([pay], { name: 'clerk' }), description: 'Use to pay.' }),
]);
const { script, messageFor } = scriptsByFirstMessage();
const env = await testAgent(helper, { script });
afterAll(() => {
  testsOver.open();
  return env.close();
});

const handleOf = ({ id }) => env.client.temporal.workflow.getHandle(id);
const listed = (tenant) => collect(env.client.unknownWrites.list({ tenant }));
const settle = ({ id }, rest) =>
  env.client.unknownWrites.settle(id, { outcome: 'applied', operator: { id: 'ops' }, ...rest });
const ofType = async (chat, type) => (await collect(chat.audit())).filter((record) => record.type === type);

async function begin(tenant, ...steps) {
  const chat = await env.start({ user: { tenant } });
  return { chat, turn: await chat.send(messageFor(...steps)) };
}

describe.concurrent('a conversation that has ended', () => {
  test('by termination reads as closed, and its write in flight is unknown until it is settled once', async ({
    expect,
  }) => {
    const { chat, turn } = await begin('t1', [
      call('send', { n: 1, pin: '1234' }),
      call('look', { n: 2 }),
      call('pay'),
    ]);
    const queued = await chat.send('And then?');
    await env.waitForApprovals(chat);
    await eventually(() => expect(started.has(1) && started.has(2)).toBe(true));
    await handleOf(chat).terminate();

    const { unknownWrites, ...result } = await turn.result();
    expect(result).toMatchObject({ status: 'failed', reason: 'terminated' });
    expect(unknownWrites).toMatchObject([{ tool: 'send', cause: 'terminated', input: { pin: '[secret]' } }]);
    expect(await queued.result()).toMatchObject({ reason: 'terminated', unknownWrites: [] });
    expect(await chat.state()).toMatchObject({ status: 'closed', approvals: [], unknownWrites });
    expect(transcriptProblems(await chat.transcript())).toEqual([]);
    expect((await ofType(chat, 'call_finished')).map(({ outcome }) => outcome)).toEqual([
      'unknown',
      'not_run',
      'not_run',
    ]);
    expect((await collect(chat.events())).at(-1)).toMatchObject({ type: 'closed', reason: 'terminated' });
    await eventually(async () => expect(await listed('t1')).toEqual(unknownWrites));

    const [write] = unknownWrites;
    expect(await settle(write, { outcome: 'maybe' })).toMatchObject({ status: 'invalid' });
    expect(await settle({ id: `${chat.id}~w0` })).toMatchObject({ status: 'not_found' });
    const racing = await Promise.all(['a', 'b', 'c'].map((settlementId) => settle(write, { settlementId })));
    expect(racing.map(({ status }) => status).sort()).toEqual(['already_settled', 'already_settled', 'recorded']);
    const { settlementId } = racing.find(({ status }) => status === 'recorded');
    expect(await settle(write, { settlementId })).toMatchObject({ status: 'recorded' });
    expect(await settle(write)).toMatchObject({
      status: 'already_settled',
      detail: expect.stringContaining('applied'),
    });
    expect(await ofType(chat, 'settlement')).toMatchObject([
      { settlement: { writeId: write.id, operator: { id: 'ops' } } },
    ]);
    expect(await listed('t1')).toEqual([]);
  });

  test('by cancellation has its unknown write settled over HTTP, and deletion takes the settlement too', async ({
    expect,
  }) => {
    const { chat, turn } = await begin('t2', call('break'), 'Unsure.');
    const [write] = (await turn.result()).unknownWrites;
    await handleOf(chat).cancel();
    await handleOf(chat)
      .result()
      .catch(() => {});
    const authenticate = () => ({ id: 'ops', tenant: 't2', roles: ['operator'] });
    const server = createServer({ client: env.client, agents: [helper], authenticate });
    const post = () =>
      server.fetch(
        new Request(`http://localhost/v1/unknown-writes/${write.id}/settlement`, {
          method: 'POST',
          headers: { 'content-type': 'application/json' },
          body: JSON.stringify({ outcome: 'not_applied', note: 'Not in the ledger.' }),
        }),
      );
    await eventually(async () => expect(await listed('t2')).toEqual([write]));
    expect([(await post()).status, (await post()).status]).toEqual([200, 409]);
    expect(await listed('t2')).toEqual([]);
    expect((await collect(chat.events())).at(-1)).toMatchObject({ type: 'write_settled', outcome: 'not_applied' });
    expect(await env.client.conversations.delete(chat.id)).toMatchObject({ runs: 1, segments: 1 });
  });

  test('while its task kept failing has its writes read from history', async ({ expect }) => {
    const { chat, turn } = await begin('t3', call('quick'), call('send', { n: 3, pin: '1234' }));
    await eventually(() => expect(started.has(3)).toBe(true));
    await poison(env, chat);
    await expect(turn.result({ whenStuck: 'throw' })).rejects.toMatchObject({ code: 'stuck' });
    await handleOf(chat).terminate();

    const { unknownWrites, reason, detail } = await turn.result();
    expect([reason, detail]).toEqual(['terminated', expect.stringContaining('lost')]);
    expect(unknownWrites).toMatchObject([{ tool: 'send', input: { n: 3, pin: '[secret]' } }]);
    await expect(chat.transcript()).rejects.toMatchObject({ code: 'stuck' });
    expect((await collect(turn.events())).at(-1).result.reason).toBe('terminated');
    expect(await settle(unknownWrites[0])).toMatchObject({ status: 'recorded' });
    expect((await ofType(chat, 'call_finished')).map(({ outcome }) => outcome)).toEqual(['ok', 'unknown']);
    expect(await ofType(chat, 'settlement')).toHaveLength(1);
  });

  test("leaves the record of a sub-agent's work to the sub-agent", async ({ expect }) => {
    const { chat, turn } = await begin('t4', call('clerk', { task: messageFor(call('pay')) }));
    await env.waitForApprovals(chat);
    await handleOf(chat).terminate();
    expect(await turn.result()).toMatchObject({ reason: 'terminated', unknownWrites: [] });
    expect((await ofType(chat, 'sub_agent')).map(({ record }) => record.type)).toContain('approval_requested');
  });
});

test('messages that no task took have a status, also if no task ever ran', async ({ expect }) => {
  const { chat, turn } = await begin('t5', 'Hello');
  await turn.result();
  await env.stopWorker();
  const neverRan = await env.start();
  for (const one of [chat, neverRan]) {
    await handleOf(one).signal('message', { messageId: 'late', content: 'Hello?' });
    await handleOf(one).terminate();
  }
  expect(await neverRan.turn('late').result()).toMatchObject({ reason: 'terminated' });
  expect(await neverRan.transcript()).toEqual([]);
  await env.restartWorker();
  expect(await chat.turn('late').result()).toMatchObject({ reason: 'terminated' });
  expect(await chat.turn(turn.id).result()).toMatchObject({ status: 'answered' });
});
