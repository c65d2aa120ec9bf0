import { randomBytes, randomUUID } from 'node:crypto';
import { call } from 'steadyhand/testing';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { agent, collect, finance, resultsOf, tool } from '../support/agents.ts';
import { carriedInto, pages, pageText, runsOf, say, segmentsOf, stage, system } from '../support/long-conversations.ts';
import { poll } from '../support/poll.ts';

const page = tool('page', { run: pageText });
const paid = [];
const agents = [
  agent([page], { name: 'reader', system, limits: { rounds: 100 } }),
  agent(
    [
      page,
      tool('cards', { run: () => [{ id: 'card-7' }] }),
      tool('whoami', { run: async (_input, { token }) => `${(await token()).length} characters` }),
      tool('pay', {
        effect: 'write',
        approval: { by: { role: 'finance', count: 2 }, expiresIn: '1 hour' },
        run: (_input, { conversationId }) => paid.push(conversationId) && 'paid',
      }),
      tool('charge', {
        effect: 'write',
        inputSchema: { type: 'object', properties: { card: { type: 'string' } } },
        sources: { card: ['cards'] },
      }),
    ],
    { name: 'teller', system },
  ),
];

let env: Awaited<ReturnType<typeof stage>>;
beforeAll(async () => {
  env = await stage({ agents, eventsPerRun: 25 }, { tokenKeys: `k1:${randomBytes(32).toString('base64')}` });
});
afterAll(() => env.close());

const handleOf = (id) => env.client.temporal.workflow.getHandle(id);
const statusesOf = (ids) => Promise.all(ids.map(async (id) => (await handleOf(id).describe()).status.name));
const textsOf = (messages) => resultsOf(messages).map(({ content }) => content);
const pagesRead = (count, size) => Array.from({ length: count }, (_, n) => pageText({ n, size }));

/** Fills the current run with signals that change nothing, until a new run has begun. */
async function forceNextRun(id) {
  const { runId } = await handleOf(id).describe();
  while ((await handleOf(id).describe()).runId === runId) {
    await handleOf(id).signal('nothing');
    await handleOf(id).query('state');
  }
}

describe.concurrent('segments', () => {
  async function sealedConversation() {
    const { chat, requests } = await env.open('reader', pages(6, 50_000));
    const first = await chat.send('Read it all.', { messageId: 'first' });
    const result = await first.result();
    await forceNextRun(chat.id);
    return { chat, requests, result, segments: await segmentsOf(env, chat.id) };
  }

  test('end by their own timer when the conversation is terminated, and can still be read', async ({ expect }) => {
    const { chat, segments } = await sealedConversation();
    expect(new Set(await statusesOf(segments))).toEqual(new Set(['RUNNING']));
    await handleOf(chat.id).terminate();
    await Promise.all(segments.map((id) => handleOf(id).result()));
    expect(textsOf(await chat.transcript())).toEqual(pagesRead(6, 50_000));
  });

  test('keep the whole record after earlier runs are deleted, and after they end at close', async ({ expect }) => {
    const { chat, result, segments } = await sealedConversation();
    const record = async () => ({
      transcript: await chat.transcript(),
      calls: (await collect(chat.audit())).filter(({ type }) => type === 'call_finished').length,
      result: await env.client.conversations.get(chat.id).turn('first').result(),
    });
    const before = await record();
    expect(textsOf(before.transcript)).toEqual(pagesRead(6, 50_000));
    expect(before).toMatchObject({ calls: 6, result });

    const earlier = (await runsOf(env, chat.id)).slice(0, -1);
    const { workflowService, workflow } = env.client.temporal;
    for (const { runId } of earlier) {
      await workflowService.deleteWorkflowExecution({
        namespace: 'default',
        workflowExecution: { workflowId: chat.id, runId },
      });
    }
    const exists = ({ runId }) =>
      workflow
        .getHandle(chat.id, runId)
        .describe()
        .then(Boolean, () => false);
    await poll(() => Promise.all(earlier.map(exists)), { interval: 250 }).toEqual(earlier.map(() => false));
    expect(await record()).toEqual(before);

    await chat.close();
    await Promise.all(segments.map((id) => handleOf(id).result()));
    const { events } = await handleOf(segments[0]).fetchHistory();
    expect(events.some((event) => event.workflowExecutionSignaledEventAttributes)).toBe(true);
    expect(await record()).toEqual(before);
  });

  test('a reset gives the model and the transcript the new branch only', async ({ expect }) => {
    let branch = 'old';
    const { chat, requests } = await env.open('reader', ({ messages }) => {
      const n = resultsOf(messages).length;
      return n < 6 ? [`${branch} ${n}`, call('page', { n, size: 50_000 })] : `${branch} answer`;
    });
    await say(chat, 'Read it all.', { messageId: 'first' });
    const runs = await runsOf(env, chat.id);
    const middle = runs[Math.floor(runs.length / 2)];
    branch = 'new';
    await env.client.temporal.workflowService.resetWorkflowExecution({
      namespace: 'default',
      requestId: chat.id,
      workflowExecution: { workflowId: chat.id, runId: middle.runId },
      workflowTaskFinishEventId: middle.events.find((event) => event.workflowTaskCompletedEventAttributes).eventId,
    });
    expect(await chat.turn('first').result()).toMatchObject({ text: 'new answer' });
    const transcript = await chat.transcript();
    const said = transcript.filter(({ role }) => role === 'assistant').map(({ content }) => content[0].text);
    expect(said.join()).toMatch(/^(old \d,)+(new \d,)+new answer$/);
    expect(textsOf(transcript)).toEqual(pagesRead(6, 50_000));
    expect(requests.at(-1).messages).toEqual(transcript.slice(0, -1));

    const abandoned = `WorkflowId = '${chat.id}' AND ExecutionStatus = 'Terminated'`;
    await poll(() => env.client.temporal.workflow.count(abandoned)).toMatchObject({ count: 1 });
    expect(await collect(env.client.conversations.list({ user: { id: chat.id }, status: 'closed' }))).toEqual([]);
  });
});

describe.concurrent('continue-as-new', () => {
  test('state of a newer format waits for a newer worker, and says so', async ({ expect }) => {
    const handle = await env.client.temporal.workflow.start('steadyhandConversation', {
      workflowId: randomUUID(),
      taskQueue: env.temporal.taskQueue,
      args: [{ carried: { version: 1_000 } }],
    });
    const failure = async () =>
      (await handle.fetchHistory()).events.find((event) => event.workflowTaskFailedEventAttributes)
        ?.workflowTaskFailedEventAttributes.failure.message;
    await poll(failure).toMatch(/newer Steadyhand. Upgrade this worker/);
    expect((await handle.describe()).status.name).toBe('RUNNING');
    await handle.terminate();
  });

  test('50 numbered messages arrive once and in order, while a viewer watches and an approval waits', async ({
    expect,
  }) => {
    // Runs of 25 events would make a new run for every one of the 50 turns.
    await using env = await stage({ agents, eventsPerRun: 55 });
    const { chat } = await env.open('teller', ({ messages }, n) =>
      n === 0 ? call('pay') : n === 1 ? 'Paid.' : `Got ${messages.at(-1).content}`,
    );
    const viewed = collect(chat.events({ after: 0 }));
    const first = await chat.send('Pay.');
    const [approval] = await env.waitForApprovals(chat);
    await env.client.approvals.decide(approval.id, { verdict: 'approve', approver: finance('e-1') });
    const numbers = Array.from({ length: 50 }, (_, n) => `m${n}`);
    const turns = [];
    for (const messageId of numbers) {
      turns.push(await chat.send(messageId, { messageId }));
      if (turns.length % 16 === 0) await forceNextRun(chat.id);
    }
    await chat.send('again', { messageId: 'm0' });

    expect((await runsOf(env, chat.id)).length).toBeGreaterThan(3);
    expect(await chat.state()).toMatchObject({
      queuedMessages: 50,
      approvals: [{ id: approval.id, expiresAt: approval.expiresAt, votes: [{ approver: { id: 'e-1' } }] }],
    });
    expect(paid).not.toContain(chat.id);
    await env.client.approvals.decide(approval.id, { verdict: 'approve', approver: finance('e-2') });
    expect(await first.result()).toMatchObject({ text: 'Paid.' });
    expect(await turns.at(-1).result()).toMatchObject({ text: 'Got m49' });
    const transcript = await chat.transcript();
    expect(transcript.slice(4).map(({ content }) => content[0].text ?? content)).toEqual(
      numbers.flatMap((number) => [number, `Got ${number}`]),
    );
    expect(paid.filter((id) => id === chat.id)).toHaveLength(1);

    await chat.close();
    const events = await viewed;
    const textsIn = (type) => events.filter((event) => event.type === type).map(({ text }) => text);
    expect(textsIn('message')).toEqual(['Pay.', ...numbers]);
    expect(textsIn('reply')).toEqual(['', 'Paid.', ...numbers.map((number) => `Got ${number}`)]);
  });

  test('the sign-in token carries over sealed, and sources are found in segments', async ({ expect }) => {
    const { chat } = await env.open('teller', [
      [call('cards'), ...[0, 1, 2].map((n) => call('page', { n, size: 50_000 }))],
      'Found.',
      [call('whoami'), call('charge', { card: 'card-7' }), call('charge', { card: 'card-8' })],
      'Charged.',
    ]);
    await say(chat, 'Look.', { token: 'open-sesame' });
    await forceNextRun(chat.id);
    expect(carriedInto((await runsOf(env, chat.id)).at(-1))).not.toMatch(/open-sesame|card-7/);
    await say(chat, 'Charge.');
    expect(textsOf(await chat.transcript()).slice(-3)).toEqual([
      '11 characters',
      'charge done',
      expect.stringContaining('did not come from cards'),
    ]);
  });
});
