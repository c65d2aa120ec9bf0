import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'steadyhand/client';
import { scriptedClaude } from 'steadyhand/testing';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { finance } from '../support/agents.ts';
import { commanded } from '../support/commanded-model.ts';
import { eventually, poll } from '../support/poll.ts';
import { outcomesOf, reportOf, waitingCalls } from '../support/waking.ts';

const temporal = { address: process.env.STEADYHAND_TEST_ADDRESS, taskQueue: `waking-${randomUUID()}`, tls: false };
const SUPPORT = { id: 'e-4', roles: ['support'] };
const [deeds, children, endings] = [[], [], new Map()];
let claude, client;

const deedsOf = ({ id }) => deeds.filter(({ conversationId }) => conversationId === id).map(({ did }) => did);
const textOf = async (turn) => (await (await turn).result()).text;
const approvalOf = (chat) => eventually(async () => (await chat.state()).approvals[0] ?? expect.unreachable());
const approve = ({ id }, by) => client.approvals.decide(id, { verdict: 'approve', approver: finance(by) });
const lastReply = async (chat) => JSON.stringify((await chat.transcript()).at(-1));

const completing = (message, result, expected) => async (chat) => {
  const turn = await chat.send(message);
  const [waiting] = await waitingCalls(chat);
  return async () => {
    expect(await waitingCalls(chat)).toEqual([waiting]);
    await poll(async () => (await client.calls.complete(waiting.completionId, { result })).status).toMatch(
      /recorded|already/,
    );
    const { text } = await (waiting.background ? reportOf(chat, waiting.callId) : turn.result());
    expect([text, deedsOf(chat)]).toEqual([expect.stringContaining(result), expected]);
  };
};

// Each begins something, and returns what must hold after a continue-as-new and the worker's death.
const CAPABILITIES = {
  'a waiting call': completing('job {}', 'Verified.', ['start']),
  'a waiting call in the background': completing('job {"background":true}', 'Verified.', ['start']),
  'a question': completing('ask_user {"question":"Which?","choices":["Red","Blue"]}', 'Blue', []),
  'a client tool': completing('locate {}', 'Oslo', []),
  async 'the cancelling of a job'(chat) {
    const turn = await chat.send('job {}');
    await waitingCalls(chat);
    return async () => {
      await chat.interrupt();
      expect([(await turn.result()).status, deedsOf(chat)]).toEqual(['interrupted', ['start', 'cancel']]);
    };
  },
  async 'a scheduled event'(chat) {
    const far = await chat.tell('Far', { at: Date.now() + 86_400_000 });
    const near = await chat.tell('Near', { at: Date.now() + 10_000, messageId: 'near' });
    return async () => {
      expect(await textOf(near)).toContain('Near');
      await (await chat.tell('Near', { messageId: 'near' })).result();
      expect([(await chat.transcript()).length, (await chat.state()).scheduled]).toMatchObject([2, [{ id: far.id }]]);
      await chat.unschedule(far.id);
      expect((await far.result()).reason).toBe('cancelled');
    };
  },
  async 'a follow-up'(chat) {
    await textOf(chat.send('schedule_follow_up {"at":"10s","note":"Ask how it went."}'));
    return () => poll(() => lastReply(chat)).toMatch(/"assistant".*Ask how it went/);
  },
  async 'an event without a reply, and a context'(chat) {
    await chat.tell('Now gold.', { reply: false });
    await chat.send('job {}');
    await waitingCalls(chat);
    const queued = await chat.send('Hello', { context: 'On the page of A17.' });
    return async () => {
      await chat.interrupt();
      expect(await textOf(queued)).toMatch(/page of A17.* \| Hello$/);
      expect(JSON.stringify((await chat.transcript())[0])).toContain('Now gold.');
    };
  },
  async steering(chat) {
    await chat.send('pay {}');
    const approval = await approvalOf(chat);
    await approve(approval, 'e-1');
    await textOf(chat.send('Any news?', { whenBusy: 'steer' }));
    return async () => {
      expect(await approvalOf(chat)).toMatchObject({ id: approval.id, votes: [{}], userSaid: [{ text: 'Any news?' }] });
      await approve(approval, 'e-2');
      expect([(await reportOf(chat, approval.callId)).text, deedsOf(chat)]).toEqual([
        expect.stringContaining('Paid.'),
        ['pay'],
      ]);
    };
  },
  async "the user's withdrawal"(chat) {
    const turn = await chat.send('pay {}');
    const { id } = await approvalOf(chat);
    return async () => {
      await chat.withdraw(id);
      expect([await textOf(turn), deedsOf(chat)]).toEqual([expect.stringContaining('the user withdrew'), []]);
    };
  },
  async "the model's withdrawal"(chat) {
    await textOf(chat.send('job {"background":true}'));
    return async () => {
      await textOf(chat.send('withdraw_call {"callId":"LAST_CALL"}'));
      await poll(() => outcomesOf(chat)).toContain('job not_run');
      expect(deedsOf(chat)).toEqual(['start', 'cancel']);
    };
  },
  async 'a hand-off'(chat) {
    await textOf(chat.send('hand_off {"reason":"Wants a person."}'));
    await chat.say('I have taken over.', { by: SUPPORT });
    return async () => {
      expect((await (await chat.send('Good')).result()).status).toBe('handed_off');
      await chat.handBack({ by: SUPPORT });
      expect(await textOf(chat.send('Thanks'))).toMatch(/taken over.*Good.*handed the conversation back.*Thanks$/);
    };
  },
};

async function startWorker() {
  const env = {
    ANTHROPIC_BASE_URL: claude.url,
    ANTHROPIC_API_KEY: 'scripted',
    WORKER_TEMPORAL: JSON.stringify(temporal),
  };
  const child = fork(new URL('../support/waking-worker.mjs', import.meta.url), {
    execArgv: [],
    env: { ...process.env, ...env },
  });
  children.push(child);
  child.on('message', (deed) => deeds.push(deed));
  expect((await Promise.race([once(child, 'message'), once(child, 'exit')]))[0]).toBe('ready');
  return child;
}

async function continueAsNew({ id }) {
  const handle = client.temporal.workflow.getHandle(id);
  const { runId } = await handle.describe();
  // A report on no call changes nothing, and fills the run.
  while ((await handle.describe()).runId === runId) await handle.signal('progress');
}

beforeAll(async () => {
  [claude, client] = await Promise.all([scriptedClaude(commanded), connect({ temporal })]);
  const victim = await startWorker();
  for (const [name, begin] of Object.entries(CAPABILITIES)) {
    const chat = await client.conversations.start({ agent: 'clerk', user: { id: 'u-1' } });
    endings.set(name, await begin(chat));
    await continueAsNew(chat);
  }
  victim.kill('SIGKILL');
  await once(victim, 'exit');
  await startWorker();
});

afterAll(async () => {
  for (const child of children) child.kill('SIGKILL');
  await Promise.all([client?.close(), claude?.close()]);
  expect(claude.problems).toEqual([]);
});

test.concurrent.for(Object.keys(CAPABILITIES))('%s outlasts continue-as-new and a killed worker', (name) =>
  endings.get(name)(),
);
