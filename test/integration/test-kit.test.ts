import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { agentTool, ToolError } from 'steadyhand';
import {
  assertApproval,
  assertCalled,
  assertNotCalled,
  call,
  recordConversation,
  replayConversation,
  reply,
  testAgent,
  thinking,
} from 'steadyhand/testing';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { agent, finance, tool } from '../support/agents.ts';

const folder = mkdtempSync(join(tmpdir(), 'steadyhand-kit-'));
const [plain, eventful] = ['plain', 'eventful'].map((name) => join(folder, 'recordings', `${name}.json`));
const approval = { by: { role: 'finance' } };
const never = () => expect.unreachable('This code must not run.');

const shop = ({ orders, refund, waive, decline } = {}) =>
  agent([
    tool('orders', { run: () => ({ id: 'A17', seenAt: '09:00' }), ...orders }),
    tool('refund', {
      effect: 'write',
      inputSchema: z.object({ id: z.string(), cents: z.int() }),
      approval,
      run: ({ cents }) => `Refunded ${cents}.`,
      ...refund,
    }),
    tool('erase', { effect: 'write', approval }),
    tool('waive', { effect: 'write', approval: { ...approval, expiresIn: 50 }, ...waive }),
    tool('later', { effect: 'write', approval: { ...approval, background: true } }),
    tool('decline', { run: () => Promise.reject(new ToolError('No.')), ...decline }),
    agentTool({ agent: agent([], { name: 'expert' }), description: 'Knows things.' }),
  ]);

let env;
let chat;

async function decideNext(conversation, decision) {
  const [{ id }] = await env.waitForApprovals(conversation);
  await env.client.approvals.decide(id, { approver: finance(), ...decision });
}

beforeAll(async () => {
  env = await testAgent(shop());
  env.claude.add(
    [thinking('Look first.'), call('orders')],
    [call('refund', { id: 'A17', cents: 900 })],
    call('erase'),
    'Done.',
  );
  chat = await env.start({ user: { id: 'ada' } });
  const turn = await chat.send('Refund my order.');
  await decideNext(chat, { verdict: 'approve', input: { id: 'A17', cents: 500 } });
  await decideNext(chat, { verdict: 'deny', reason: 'Keep it.' });
  await turn.result();
  await recordConversation(env.client.conversations.get(chat.id), plain);
});

afterAll(async () => {
  await env.close();
  rmSync(folder, { recursive: true });
});

describe.concurrent('assertions', () => {
  test('they pass on what happened', async () => {
    await assertCalled(chat, 'orders');
    await assertCalled(chat, 'orders', { result: { id: 'A17' } });
    await assertCalled(chat, 'refund', { result: 'Refunded 500.' });
    await assertCalled(chat, 'refund', { input: { cents: 500 }, times: 1 });
    await assertCalled(chat, 'erase', { outcome: 'denied' });
    await assertNotCalled(chat, 'erase');
    await assertApproval(chat, 'refund', { input: { cents: 900 }, outcome: 'approved', by: 'e-1' });
  });

  test.each([
    [assertCalled, 'erase', undefined],
    [assertCalled, 'refund', { input: { cents: 900 } }],
    [assertCalled, 'refund', { times: 2 }],
    [assertCalled, 'refund', { outcome: 'denied' }],
    [assertNotCalled, 'refund', undefined],
    [assertNotCalled, 'orders', undefined],
    [assertApproval, 'orders', undefined],
    [assertApproval, 'erase', { outcome: 'approved' }],
    [assertApproval, 'refund', { by: 'e-2' }],
    [assertApproval, 'refund', { input: { id: 'B2' } }],
  ])('%o on %s with %j fails, and lists the calls', async (assertion, name, expected) => {
    await expect(assertion(chat, name, expected)).rejects.toThrow(
      'The calls were:\n  orders {}: ok\n  refund {"id":"A17","cents":500}: ok, approval approved (e-1)\n  erase {}: denied',
    );
  });

  test('another result fails, and the calls are listed with theirs', async () => {
    await expect(assertCalled(chat, 'orders', { result: { id: 'B2' } })).rejects.toThrow(
      'orders {}: ok with the result {"id":"A17","seenAt":"09:00"}',
    );
  });

  test('a misplaced expectation is refused', async () => {
    await expect(assertCalled(chat, 'refund', { cents: 1 })).rejects.toThrow('write { input: { cents');
  });
});

describe.concurrent('replay', () => {
  test('by default it serves results, and runs no tool, preview or notifier', async () => {
    const ran = [];
    const spy = { run: () => ran.push('run') };
    const refund = { ...spy, approval: { ...approval, describe: () => String(ran.push('describe')) } };
    await replayConversation({ agents: [shop({ orders: spy, refund })], notify: () => ran.push('notify') }, plain);
    expect(ran).toEqual([]);
  });

  test("real tools run with the recorded user and the approver's edit, and normalize evens out results", async () => {
    const refunds = [];
    const refund = { run: ({ cents }, { user }) => refunds.push([user.id, cents]) && `Refunded ${cents}.` };
    const orders = { run: () => ({ id: 'A17', seenAt: '10:30' }) };
    const normalize = (result) => result.replace(/\d\d:\d\d/, '');
    await replayConversation(shop({ orders, refund }), plain, { tools: 'real', normalize });
    expect(refunds).toEqual([['ada', 500]]);
  });

  test.each([
    [
      'a result',
      { orders: { run: () => 'None.' } },
      /step 3, in turn 1\.\n.*ends as ok: {"id":"A17".*\n {2}now: .*ends as ok: None\.$/,
    ],
    [
      'a lost approval',
      { refund: { approval: undefined } },
      /recorded: refund .* waits for approval.*\n {2}now: .*ends as ok/,
    ],
    ['a new approval', { orders: { approval } }, /recorded: orders {} ends as ok.*\n {2}now: .*waits for approval/],
    ['the approver', { refund: { approval: { by: 'user' } } }, /"finance".*\n {2}now: .*by \["user"\]/],
    ['a schema', { orders: { inputSchema: z.object({ year: z.int() }) } }, /now: .*ends as rejected: .*year/],
  ])('it fails at a difference in %s', async (_, change, message) => {
    await expect(replayConversation(shop(change), plain, { tools: 'real' })).rejects.toThrow(message);
  });

  test('it follows errors, expiry, a sub-agent, a pause, a background approval, an interrupt and a refusal', async ({
    expect,
  }) => {
    env.claude.add(
      [call('decline'), call('waive'), call('expert', { task: 'Why?' })],
      'Because.',
      reply({ content: 'One moment.', stopReason: 'pause_turn' }),
      call('later'),
      'It is waiting.',
      'It went through.',
      call('erase'),
      reply({ content: [], stopReason: 'refusal' }),
    );
    const busy = await env.start();
    await (await busy.send('Do it all.')).result();
    const [{ callId }] = await env.waitForApprovals(busy);
    await decideNext(busy, { verdict: 'approve' });
    await expect.poll(() => busy.turn(`report:${callId}`).result()).toMatchObject({ text: 'It went through.' });
    await busy.send('Erase it.');
    await env.waitForApprovals(busy);
    await expect(recordConversation(busy, eventful)).rejects.toThrow('is in a turn');
    await busy.interrupt();
    await (await busy.send('Something else.')).result();
    await busy.close();
    await recordConversation(busy, eventful);

    const { steps } = JSON.parse(readFileSync(eventful, 'utf8'));
    expect(steps.flatMap(({ status }) => status ?? [])).toEqual(['answered', 'answered', 'interrupted', 'refused']);
    await replayConversation(shop({ waive: { approval }, decline: { run: never } }), eventful);
  });

  test.each([
    ['newer', (recording) => ({ ...recording, version: 2 }), 'needs a newer Steadyhand'],
    ['empty', (recording) => ({ ...recording, steps: [] }), 'cannot be replayed'],
    ['foreign', (recording) => ({ ...recording, agent: 'other' }), 'is of the agent "other"'],
  ])('a recording that is %s is refused', async (name, change, message) => {
    const file = join(folder, `${name}.json`);
    writeFileSync(file, JSON.stringify(change(JSON.parse(readFileSync(plain, 'utf8')))));
    await expect(replayConversation(shop(), file)).rejects.toThrow(message);
  });
});
