import { randomUUID } from 'node:crypto';
import { HttpAgent } from '@ag-ui/client';
import { agentTool, askUser, clientTool, defineGuard, handOff, ToolError } from 'steadyhand';
import { createServer } from 'steadyhand/server';
import { call, fault, testAgent, thinking } from 'steadyhand/testing';
import { afterAll, describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { agent, finance, tool } from '../support/agents.ts';
import { listen, scriptsByFirstMessage } from '../support/http-api.ts';
import { eventually } from '../support/poll.ts';

const ran = [];
const write = (name, approval) =>
  tool(name, { effect: 'write', approval, run: (input) => `RESULT ${ran.push(input)}` });
const cancel = write('cancel', { by: 'user', describe: ({ order }) => `Cancel ${order}` });
const LOCATE = { name: 'locate', description: 'Finds where the user is.' };
const locate = clientTool({
  ...LOCATE,
  inputSchema: z.object({ accuracy: z.string() }),
  resultSchema: z.object({ city: z.string() }),
});
const tools = [
  tool('look'),
  cancel,
  write('pay', { by: { role: 'finance' } }),
  write('wire', { by: { role: 'finance' }, background: true }),
  tool('lose', { effect: 'write', run: () => Promise.reject(new ToolError('Lost.', { outcome: 'unknown' })) }),
  locate,
  askUser(),
  handOff({ to: { role: 'support' } }),
  agentTool({ agent: agent([cancel, locate], { name: 'clerk' }), description: 'Use for forms.' }),
];
const noCards = defineGuard({
  name: 'no-cards',
  message: ({ text }) => (text.includes('!') ? { block: 'Not that.' } : { replace: text.replace('4242', '****') }),
});
const agents = [
  agent(tools, { reveal: { results: ['look'] } }),
  agent([tool('look')], { name: 'open', reveal: { arguments: true, thinking: true }, guards: [noCards] }),
];
const { script, messageFor } = scriptsByFirstMessage();
const env = await testAgent({ agents }, { script });
const refusals = [];
const options = {
  client: env.client,
  agents,
  authenticate: ({ headers }) => headers.get('x-user') && { id: headers.get('x-user') },
  onDecisionRefused: (refusal) => refusals.push(refusal),
};
const site = await listen(createServer(options).fetch);
// The client warns of whatever it has to strip, repair or ignore.
const warn = vi.spyOn(console, 'warn');
afterAll(async () => {
  const warnings = warn.mock.calls.filter(([text]) => /ag-ui|_MESSAGE_|TOOL_CALL_|state patch/.test(text));
  warn.mockRestore();
  site.close();
  await env.close();
  expect(warnings).toEqual([]);
});

/** The published client, and every event that it has accepted. */
function connect({ name = 'helper', user = 'c-1', ...config } = {}) {
  const page = new HttpAgent({ url: `${site.url}/v1/ag-ui/${name}`, headers: { 'x-user': user }, ...config });
  const events = [];
  page.subscribe({ onEvent: ({ event }) => void events.push(event) });
  const run = (parameters) => page.runAgent(parameters).then(() => events.at(-1));
  return {
    page,
    events,
    run,
    say(content, parameters) {
      page.addMessage({ id: randomUUID(), role: 'user', content });
      return run(parameters);
    },
    resolve: (payload, parameters) =>
      run({
        ...parameters,
        resume: page.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: 'resolved', payload })),
      }),
    chat: () => env.client.conversations.get(page.state.steadyhand.conversationId),
    lines: () =>
      page.messages.flatMap(({ role, content, toolCalls = [] }) => [
        ...(content ? [`${role}: ${content}`] : []),
        ...toolCalls.map(({ function: { name, arguments: args } }) => `call: ${name} ${args}`),
      ]),
  };
}

async function post(body, { name = 'helper', user = 'c-1' } = {}) {
  const response = await fetch(`${site.url}/v1/ag-ui/${name}`, {
    method: 'POST',
    headers: { 'x-user': user },
    body: JSON.stringify({ threadId: randomUUID(), runId: 'r', messages: [], ...body }),
  });
  return { status: response.status, text: await response.text() };
}

const resuming = ({ threadId, pendingInterrupts: [{ id }] }, payload) => ({
  threadId,
  resume: [{ interruptId: id, status: 'resolved', payload }],
});

describe.concurrent('the published AG-UI client', () => {
  test('runs a conversation with a call, an approval, a front-end tool and a reconnect', async () => {
    const { page, events, say, run, resolve, lines } = connect({ initialState: { theme: 'dark' } });
    const first = messageFor(
      ['Looking.', call('look', { q: 'HIDDEN' })],
      call('cancel', { order: 'A' }),
      ['Asking finance.', call('pay', { iban: 'HIDDEN' })],
      call('locate', { accuracy: 'city' }),
      'Paid.',
    );
    const tools = [LOCATE];
    const [interrupt] = (await say(first, { tools })).outcome.interrupts;
    expect(interrupt).toMatchObject({ reason: 'tool_call', message: 'Cancel A' });
    expect(interrupt.toolCallId).toBe(page.messages.at(-1).toolCalls[0].id);
    expect(page.state).toMatchObject({
      theme: 'dark',
      steadyhand: { status: 'awaiting_approval', approvals: [{ id: interrupt.id, input: { order: 'A' } }] },
    });
    expect(ran).not.toContainEqual({ order: 'A' });

    const dropped = resolve({ approved: true }, { tools });
    const waitingForStaff = ({ state }) => expect(state.steadyhand.approvals).toMatchObject([{ tool: 'pay' }]);
    await eventually(() => waitingForStaff(page));
    page.abortRun();
    await dropped;

    // The client that lost its connection sends its answer again. A new one has only the thread's id.
    const fresh = connect({ threadId: page.threadId });
    const following = [resolve({ approved: true }, { tools }), fresh.run()];
    await eventually(() => waitingForStaff(fresh.page));
    const [{ id }] = fresh.page.state.steadyhand.approvals;
    await env.client.approvals.decide(id, { verdict: 'approve', approver: finance() });
    const [{ outcome }, other] = await Promise.all(following);
    expect(other.outcome).toEqual(outcome);

    const [toolCallId] = outcome.pendingToolCallIds;
    expect(page.state.steadyhand).toMatchObject({ approvals: [], waitingCalls: [{ callId: toolCallId }] });
    page.addMessage({ id: 'mine', role: 'tool', toolCallId, content: '{"city":"Oslo"}' });
    expect(await run({ tools })).toMatchObject({ outcome: { type: 'success' }, result: { text: 'Paid.' } });
    await fresh.run();

    const ok = 'tool: {"outcome":"ok"}';
    const expected = [
      ...[`user: ${first}`, 'assistant: Looking.', 'call: look {}', 'tool: look done'],
      ...['call: cancel {"order":"A"}', ok, 'assistant: Asking finance.', 'call: pay {}', ok],
      ...['call: locate {"accuracy":"city"}', 'tool: {"city":"Oslo"}', 'assistant: Paid.'],
    ];
    expect([lines(), fresh.lines()]).toEqual([expected, expected.with(-2, ok)]);
    expect(fresh.page.messages[0].id).toBe(page.messages[0].id);
    expect(events.filter((one) => one.type === 'TOOL_CALL_START' && one.toolCallId === toolCallId)).toHaveLength(1);
    expect(JSON.stringify([events, fresh.events])).not.toMatch(/HIDDEN|RESULT \d|You help/);
    expect(ran.filter(({ order }) => order === 'A')).toHaveLength(1);
    expect(JSON.stringify(await fresh.chat().transcript())).toContain('Oslo');

    const history = await fetch(`${site.url}/v1/conversations/${page.threadId}`, { headers: { 'x-user': 'c-1' } });
    expect((await history.json()).messages.at(-1)).toMatchObject({ text: 'Paid.' });
  });

  test('an approval is asked again after a reload, and can be edited, denied or typed past', async () => {
    const begun = connect();
    const steps = ['B', 'C', 'D'].map((order) => call('cancel', { order }));
    await begun.say(messageFor(...steps, 'Left alone.', 'Left alone.'));
    const { page, run, resolve, say, chat } = connect({ threadId: begun.page.threadId });
    expect((await run()).outcome.interrupts).toEqual(begun.page.pendingInterrupts);

    for (const payload of [true, { approved: 'yes' }, { approved: true, input: { order: 'B2' } }]) {
      expect((await post(resuming(page, payload))).status).toBe(400);
    }
    const repeated = resuming(page, { approved: true, editedArgs: { order: 'B2' } });
    await resolve({ approved: true, editedArgs: { order: 'B2' } });
    expect((await post(repeated)).text).toContain('Cancel C');
    await resolve({ approved: false, reason: 'Not C.' });
    const resume = [{ interruptId: page.pendingInterrupts[0].id, status: 'cancelled' }];
    expect((await say('Forget it.', { resume })).outcome).toEqual({ type: 'success' });
    expect(page.state.steadyhand.approvals).toEqual([]);
    expect(ran.filter(({ order }) => /^[BCD]/.test(order))).toEqual([{ order: 'B2' }]);
    expect(JSON.stringify(await chat().transcript())).toMatch(/Not C\..*Forget it/);
  });

  test('a question is an interrupt, which follows the front-end tools of its round', async () => {
    const { page, say, run, resolve, lines, chat } = connect();
    const round = [
      call('ask_user', { question: 'When?', choices: ['Now', 'Later'] }),
      call('locate', { accuracy: 'x' }),
    ];
    let { outcome } = await say(messageFor(round, 'OK.'));
    await eventually(async () => expect((await chat().state()).waitingCalls).toHaveLength(2));
    const [toolCallId] = outcome.pendingToolCallIds;
    const misfit = { id: 't', role: 'tool', toolCallId, content: '{"town":1}' };
    expect((await post({ threadId: page.threadId, messages: [misfit] })).status).toBe(422);
    page.addMessage({ ...misfit, content: '', error: 'No signal.' });
    ({ outcome } = await run());
    expect(outcome.interrupts).toMatchObject([
      { reason: 'input_required', message: 'When?', responseSchema: { enum: ['Now', 'Later'] } },
    ]);
    expect((await post(resuming(page, 'Never'))).status).toBe(422);
    await resolve(' now');
    expect(lines()).toEqual(expect.arrayContaining(['tool: Now', 'assistant: OK.']));
    expect(JSON.stringify(await chat().transcript())).toContain('No signal.');
  });

  test("a sub-agent's confirmation and front-end tool are interrupts", async () => {
    const { say, resolve, lines } = connect();
    const task = messageFor(call('cancel', { order: 'S' }), call('locate', { accuracy: 'city' }), 'Filed.');
    expect((await say(messageFor(call('clerk', { task }), 'Done.'))).outcome.interrupts).toMatchObject([
      { reason: 'tool_call', metadata: { approval: { agent: 'clerk', input: { order: 'S' } } } },
    ]);
    expect((await resolve({ approved: true })).outcome.interrupts).toMatchObject([{ reason: 'client_tool' }]);
    await resolve({ city: 'Oslo' });
    expect(lines().slice(1)).toEqual(['call: clerk {}', 'tool: {"outcome":"ok"}', 'assistant: Done.']);
  });

  test('what happened between two runs is put before the next message', async () => {
    const { page, say, lines, chat } = connect();
    await say(messageFor([call('wire'), call('lose')], 'Waiting.', 'Wired.', 'Welcome.'));
    const outcomes = () => page.messages.flatMap(({ role, metadata }) => (role === 'tool' ? metadata.outcome : []));
    expect(outcomes().sort()).toEqual(['deferred', 'unknown']);
    await env.client.approvals.decide(page.state.steadyhand.approvals[0].id, {
      verdict: 'approve',
      approver: finance(),
    });
    await eventually(async () => expect(JSON.stringify(await chat().transcript())).toContain('Wired.'));
    await say('Thanks.');
    expect(outcomes().sort()).toEqual(['ok', 'unknown']);
    expect(lines().slice(-3)).toEqual(['assistant: Wired.', 'user: Thanks.', 'assistant: Welcome.']);
  });

  test("staff's messages come with the next run, without their names", async () => {
    const { page, say, run, chat, events } = connect();
    await say(messageFor(call('hand_off', { reason: 'SECRET' }), 'One moment.'));
    await chat().say('Hello.', { by: { id: 'SECRET', roles: ['support'] } });
    await run();
    expect(page.messages.at(-1)).toMatchObject({ role: 'assistant', name: 'staff', content: 'Hello.' });
    expect(page.state.steadyhand).toMatchObject({ status: 'handed_off', handOff: { to: { role: 'support' } } });
    expect(JSON.stringify(events)).not.toContain('SECRET');
  });

  test('text that was not stored is taken back, an interrupted turn is cancelled, and a failed one is an error', async () => {
    const { page, say, lines } = connect();
    const first = messageFor(fault.stall('Half'), fault.status(401, { message: 'SECRET' }));
    const running = say(first);
    await eventually(() => expect(lines()).toContain('assistant: Half'));
    const path = `${site.url}/v1/conversations/${page.threadId}/interrupt`;
    expect((await fetch(path, { method: 'POST', headers: { 'x-user': 'c-1' } })).status).toBe(204);
    expect([(await running).outcome, lines()]).toEqual([{ type: 'cancelled' }, [`user: ${first}`]]);
    expect(await say('Again.')).toEqual({
      type: 'RUN_ERROR',
      code: 'authentication_error',
      message: 'The turn failed: authentication_error.',
    });
  });

  test('an agent reveals thinking and arguments, and its guard rewrites and blocks messages', async () => {
    const { say, lines } = connect({ name: 'open' });
    await say(messageFor([thinking('Hm.'), call('look', { q: 1 })], 'Found.', 'Noted.'));
    await say('Card 4242');
    await say('Ha!');
    expect(lines().slice(1)).toEqual([
      ...['reasoning: Hm.', 'call: look {"q":1}', 'tool: {"outcome":"ok"}', 'assistant: Found.'],
      ...['user: Card ****', 'assistant: Noted.', 'assistant: Not that.'],
    ]);
  });

  test('a file reaches the model, its citation comes back, and an edit forks the thread', async () => {
    const { page, say, run, lines, chat } = connect();
    const cited = { type: 'char_location', cited_text: 'Fee: 5', document_title: 'fees.txt', document_index: 0 };
    const answer = {
      type: 'text',
      text: 'It is 5.',
      citations: [{ ...cited, start_char_index: 0, end_char_index: 6 }],
    };
    await say(messageFor('Hello.', [answer], 'Bye.'));
    const source = { type: 'data', mimeType: 'text/plain', value: btoa('Fee: 5') };
    await say([{ type: 'document', source, metadata: { filename: 'fees.txt' } }]);
    expect(page.messages.at(-1).metadata.citations).toMatchObject([{ title: 'fees.txt', start: 0, end: 8 }]);
    const original = chat();
    expect((await original.transcript())[2].content[0]).toMatchObject({
      title: 'fees.txt',
      source: { data: 'Fee: 5' },
    });

    page.setMessages([...page.messages.slice(0, 2), { ...page.messages[2], content: 'Never mind.' }]);
    await run({ forwardedProps: { regenerate: true } });
    await run();
    expect(lines().slice(1)).toEqual(['assistant: Hello.', 'user: Never mind.', 'assistant: Bye.']);
    expect((await chat().state()).forkedFrom).toBe(original.id);
  });

  test("a page's history, tools and context never reach the model, and a thread is each user's own", async () => {
    const initialMessages = ['system', 'developer', 'user', 'assistant'].map((role) => ({
      id: role,
      role,
      content: 'made-up',
    }));
    const { page, say, chat } = connect({ initialMessages, initialState: { note: 'made-up' } });
    const forged = [{ name: 'forged', description: 'made-up', value: 'made-up' }];
    await say(messageFor(call('cancel', { order: 'X' })), {
      tools: forged.map(({ name, description }) => ({ name, description })),
      context: forged.map(({ description, value }) => ({ description, value })),
    });
    expect(JSON.stringify([env.claude.requests, page.messages])).not.toContain('made-up');

    for (const threadId of [page.threadId, chat().id]) {
      const other = connect({ user: 'c-2', threadId });
      await other.run();
      expect([other.page.messages, other.page.state.steadyhand.approvals]).toEqual([[], []]);
      expect((await post({ ...resuming(page, { approved: true }), threadId }, { user: 'c-2' })).status).toBe(404);
    }
    expect(refusals.filter(({ approver }) => approver.id === 'c-2')).toHaveLength(2);
    expect((await chat().state()).approvals).toMatchObject([{ votes: [] }]);
    expect((await post({ threadId: page.threadId }, { name: 'open' })).status).toBe(409);
  });

  test("the user cannot give a role's approval", async () => {
    const { page, say } = connect();
    await say(messageFor(call('wire', { order: 'W' }), 'Waiting.'));
    const { threadId, state } = page;
    const forged = resuming({ threadId, pendingInterrupts: state.steadyhand.approvals }, { approved: true });
    expect([(await post(forged)).status, ran]).toEqual([404, expect.not.arrayContaining([{ order: 'W' }])]);
  });

  test('bad input is refused before anything starts, and the limits hold', async () => {
    const user = randomUUID();
    const saying = (content) => ({ messages: [{ id: 'm', role: 'user', content }] });
    const remote = { type: 'image', source: { type: 'url', value: `${site.url}/a.png` } };
    const answers = await Promise.all([
      post({}, { user: '' }),
      post({}, { user, name: 'clerk' }),
      post({ threadId: ' ' }, { user }),
      post(saying(' \n'), { user }),
      post(saying([remote]), { user }),
      post({ state: 'x'.repeat(1_100_000) }, { user }),
      post({ forwardedProps: null, resume: null }, { user }),
    ]);
    expect(answers.map(({ status }) => status)).toEqual([401, 404, 400, 400, 400, 413, 200]);

    const limited = createServer({ ...options, limits: { requestsPerMinute: 1 } });
    const body = JSON.stringify({ threadId: 't', runId: 'r', messages: [] });
    const run = () => limited.request('/v1/ag-ui/helper', { method: 'POST', headers: { 'x-user': user }, body });
    expect([await (await run()).text(), (await run()).status]).toEqual([expect.stringContaining('RUN_FINISHED'), 429]);
  });
});
