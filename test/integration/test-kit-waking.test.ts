import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { askUser, clientTool, followUp, handOff, waitFor, withdrawCall } from 'steadyhand';
import {
  assertCalled,
  assertHandedOff,
  assertNotCalled,
  assertScheduled,
  call,
  recordConversation,
  replayConversation,
  testAgent,
} from 'steadyhand/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { agent, finance, tool } from '../support/agents.ts';
import { poll } from '../support/poll.ts';
import { latch } from '../support/stage.ts';

async function recorded(chat) {
  const folder = await mkdtemp(join(tmpdir(), 'steadyhand-recording-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  const file = join(folder, 'chat.json');
  await poll(async () => (await chat.state()).turnId).toBeUndefined();
  await recordConversation(chat, file);
  return { file, steps: JSON.parse(await readFile(file, 'utf8')).steps };
}
const requested = (env, count) => poll(() => env.claude.requests.length).toBe(count);

test('completions, expiry, events, follow-ups and hand-offs are asserted on, and replayed without waiting', async () => {
  const reached = vi.fn();
  const reaching = (value) => () => reached() ?? value;
  const support = (role = 'support') =>
    agent(
      [
        tool('scan', { run: reaching(waitFor({ background: true })) }),
        tool('slow', { run: reaching(waitFor({ expiresIn: 50 })) }),
        askUser(),
        clientTool({
          name: 'locate',
          description: 'Locates.',
          inputSchema: z.object({}),
          resultSchema: z.object({ x: z.number() }),
        }),
        followUp(),
        withdrawCall(),
        handOff({ to: { role } }),
      ],
      { model: reaching('claude-sonnet-5-6'), context: reaching('Monday.') },
    );
  await using env = await testAgent(support(), {
    script: [
      [call('scan'), call('ask_user', { question: 'Which?', choices: ['Red', 'Blue'] }), call('locate')],
      [call('slow'), call('schedule_follow_up', { at: '2 days', note: 'Ask again.' }, 'toolu_later')],
      'Started.',
      'Scanned.',
      [call('withdraw_call', { callId: 'toolu_later' }), call('schedule_follow_up', { at: '1s', note: 'Hand off.' })],
      'Shipped.',
      call('hand_off', { reason: 'Upset.' }),
      'A person will answer.',
      'I am back.',
      'Back again.',
    ],
  });
  const chat = await env.start();
  await expect(env.waitForCalls(chat)).rejects.toThrow('Expected 1 waiting call(s), but the conversation is idle');
  const turn = await chat.send('Go', { context: 'On the home page.' });
  const [job, question, browser] = await env.waitForCalls(chat, 3);
  await env.client.calls.complete(question.completionId, { result: ' blue' });
  await env.client.calls.complete(browser.completionId, { result: { x: 1 } });
  await turn.result();
  await assertCalled(chat, 'scan', { outcome: 'waiting' });
  await expect(assertNotCalled(chat, 'scan')).rejects.toThrow('scan {}: waiting');
  await assertScheduled(chat, { from: 'follow_up', text: 'again', after: new Date(Date.now() + 86_400_000), times: 1 });
  await expect(assertScheduled(chat, { before: new Date() })).rejects.toThrow(/There were:\n.*Ask again/);
  await expect(assertScheduled(chat, { note: 'x' })).rejects.toThrow('"note" is not an expectation. Use from');
  await expect(assertHandedOff(chat)).rejects.toThrow('There was none.');
  await env.client.calls.complete(job.completionId, { error: 'The scanner jammed.' });
  await chat.tell('A quiet one.', { reply: false });
  await chat.tell('It has shipped.');
  await requested(env, 8);
  await assertHandedOff(chat, { role: 'support', by: 'model' });
  await expect(assertHandedOff(chat, { by: 'backend' })).rejects.toThrow('"by":"model"');
  const by = { id: 'e-4', roles: ['support'] };
  await (await chat.send('Anyone?')).result();
  await chat.say('Yes.', { by });
  await chat.handBack({ by, note: 'Calm now.', reply: true });
  await requested(env, 9);
  await poll(async () => (await chat.state()).turnId).toBeUndefined();
  await chat.handOff({ to: { role: 'billing' }, expiresIn: 50 });
  await requested(env, 10);

  const { file, steps } = await recorded(chat);
  expect(steps[0]).toMatchObject({ type: 'message', context: 'On the home page.' });
  expect(steps.flatMap(({ wait }) => wait ?? [])).toEqual(['completed', 'completed', 'expired', 'completed']);
  reached.mockClear();
  await replayConversation(support(), file);
  expect(reached).not.toHaveBeenCalled();
  await expect(replayConversation(support('sales'), file)).rejects.toThrow(
    /recorded: the model hands the conversation to {"role":"support"}\n.*{"role":"sales"}/,
  );
});

test('steering is replayed where it came: during a reply, a call or an approval', async () => {
  const [writing, running, begun] = [latch(), latch(), latch()];
  const pay = tool('pay', { effect: 'write', approval: { by: { role: 'finance' } } });
  const look = tool('look', {
    run() {
      begun.open();
      return running.opened;
    },
  });
  const clerk = agent([pay, look, withdrawCall()]);
  await using env = await testAgent(clerk, {
    script: [
      () => writing.opened.then(() => call('pay', { cents: 10 })),
      call('look'),
      call('pay', { cents: 20 }, 'toolu_20'),
      [call('withdraw_call', { callId: 'toolu_20' })],
      call('pay', { cents: 30 }),
      call('pay', { cents: 40 }),
      'Paid 40.',
    ],
  });
  const chat = await env.start();
  const steer = (text) => chat.send(text, { whenBusy: 'steer' });
  const approvalOf = async (cents) => {
    await poll(async () => (await chat.state()).approvals.map(({ input }) => input)).toEqual([{ cents }]);
    return (await env.waitForApprovals(chat))[0].id;
  };
  const turn = await chat.send('Pay 10');
  await requested(env, 1);
  await steer('Look first');
  writing.open();
  await begun.opened;
  await steer('Make it 20');
  running.open('Looked.');
  await approvalOf(20);
  await steer('No, 30');
  await chat.withdraw(await approvalOf(30));
  await env.client.approvals.decide(await approvalOf(40), { verdict: 'approve', approver: finance() });
  expect(await turn.result()).toMatchObject({ text: 'Paid 40.' });

  const { file, steps } = await recorded(chat);
  expect(steps.filter(({ steers }) => steers)).toHaveLength(3);
  await replayConversation(clerk, file);
  await expect(replayConversation(agent([pay, look]), file)).rejects.toThrow(/recorded: withdraw_call .* ends as ok/);
});
