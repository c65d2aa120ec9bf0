import { lastAssistantMessageIsCompleteWithToolCalls } from 'ai';
import { agentTool, askUser, clientTool, defineGuard, followUp, handOff, waitFor } from 'steadyhand';
import { createServer } from 'steadyhand/server';
import { call, testAgent } from 'steadyhand/testing';
import { afterAll, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { agent, tool } from '../support/agents.ts';
import { listen, scriptsByFirstMessage } from '../support/http-api.ts';
import { eventually } from '../support/poll.ts';
import { chatClient } from '../support/use-chat.ts';

const pay = tool('pay', { effect: 'write', approval: { by: { role: 'finance' } } });
const tools = [
  pay,
  askUser(),
  followUp(),
  handOff({ to: { role: 'support' } }),
  clientTool({
    name: 'locate',
    description: 'Finds where the user is.',
    inputSchema: z.object({ accuracy: z.string() }),
    resultSchema: z.object({ city: z.string() }),
  }),
  tool('scan', {
    run(_, { progress }) {
      progress('Uploading');
      return waitFor();
    },
  }),
  agentTool({ agent: agent([askUser(), pay], { name: 'clerk' }), description: 'Use for forms.' }),
];
const guards = [defineGuard({ name: 'no-cards', message: ({ text }) => ({ replace: text.replace('4242', '****') }) })];
const agents = [
  agent(tools, { guards }),
  agent(tools, { name: 'open', reveal: { arguments: true, results: true, rules: true } }),
];
const { script, messageFor } = scriptsByFirstMessage();
const env = await testAgent({ agents }, { script });
const errors = [];
const server = createServer({
  client: env.client,
  agents,
  authenticate: ({ headers }) => {
    const [id, tenant, role] = headers.get('x-user').split('/');
    return { id, tenant: tenant || undefined, roles: role ? [role] : [] };
  },
  messageContext: ({ body }) => (body.page === 'broken' ? 7 : body.page === 'order' ? 'SECRET order page' : undefined),
  onError: (error) => errors.push(error),
});
const site = await listen(server.fetch);
afterAll(() => {
  site.close();
  return env.close();
});

const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));
const request = (user, to, init) => fetch(`${site.url}/v1/${to}`, { headers: { 'x-user': user }, ...init });
const read = async (response) => ({ ...(await response.json()), http: response.status });
const get = (user, to) => request(user, to).then(read);
const post = (user, to, body = {}) =>
  request(user, to, { method: 'POST', body: typeof body === 'string' ? body : JSON.stringify(body) }).then(read);
const complete = (user, id, body) => post(user, path`calls/${id}/completion`, body);
const once = (find) => eventually(async () => (await find()) ?? Promise.reject(new Error('Not yet.')));
const waitingIn = (chat) => once(async () => (await chat.state()).waitingCalls[0]);
const eventsIn = (text) => [...text.matchAll(/^data: (.*)$/gm)].map(([, data]) => JSON.parse(data));

async function begin(steps, { user = { id: 'c-1' }, ...options } = {}) {
  const chat = await env.start({ user, ...options });
  return { chat, turn: await chat.send(messageFor(...steps)) };
}

async function signalsTo({ id }) {
  const { events } = await env.client.temporal.workflow.getHandle(id).fetchHistory();
  return events.flatMap((event) => event.workflowExecutionSignaledEventAttributes?.signalName ?? []);
}

async function allEvents(chat, user = 'c-1') {
  await chat.close();
  return (await request(user, path`conversations/${chat.id}/events`)).text();
}

describe.concurrent('waiting calls over HTTP', () => {
  test('only its user answers a question, once and validly, and nobody else causes a signal', async () => {
    const { chat, turn } = await begin([call('ask_user', { question: 'Which?', choices: ['Red', 'Blue'] }), 'Fine.']);
    await waitingIn(chat);
    const { status, waitingCalls } = await get('c-1', path`conversations/${chat.id}`);
    expect([status, waitingCalls]).toMatchObject(['waiting', [{ kind: 'question', input: { question: 'Which?' } }]]);
    const [{ completionId: id }] = waitingCalls;
    for (const stranger of ['c-2', 'c-1/acme', 'e-1//support'])
      expect(await complete(stranger, id, { result: 'Red', by: { id: 'c-1' } })).toMatchObject({ http: 404 });
    for (const other of [`${id}0`, 'nonsense'])
      expect((await complete('c-1', other, { result: 'Red' })).http).toBe(404);
    for (const body of [{}, { result: 'Red', error: 'No.' }, '{"result":12345678901234567890}'])
      expect(await complete('c-1', id, body)).toMatchObject({ http: 422, code: 'invalid' });
    expect(await signalsTo(chat)).toEqual(['message']);

    expect(await complete('c-1', id, { result: 'Green' })).toMatchObject({
      http: 422,
      detail: expect.stringContaining(`one of: "Red"`),
    });
    expect(await complete('c-1', id, { result: ' blue ' })).toEqual({ http: 200, status: 'recorded' });
    await turn.result();
    expect(await complete('c-1', id, { result: 'Red' })).toMatchObject({ http: 409, code: 'already_settled' });
    expect(await signalsTo(chat)).toEqual(['message', 'completion', 'completion']);
    const { messages } = await get('c-1', path`conversations/${chat.id}`);
    expect(messages.slice(1).map(({ role, text }) => `${role} ${text}`)).toEqual([
      'assistant Which?',
      'user Blue',
      'assistant Fine.',
    ]);
  });

  test("a user sees a job's progress, and can neither learn nor use its completionId", async () => {
    const { chat, turn } = await begin([call('scan', { file: 'SECRET' }), 'Scanned.']);
    const { completionId } = await waitingIn(chat);
    await env.client.calls.progress(completionId, 'Half way');
    const shown = await get('c-1', path`conversations/${chat.id}`);
    expect((await complete('c-1', completionId, { result: 'forged' })).http).toBe(404);
    expect(await signalsTo(chat)).not.toContain('completion');
    await env.client.calls.complete(completionId, { result: 'SECRET' });
    await turn.result();
    expect((await complete('c-1', completionId, { result: 'forged' })).http).toBe(404);
    const events = await allEvents(chat);
    expect(shown.waitingCalls).toMatchObject([{ kind: 'job', tool: 'scan' }]);
    expect(events).toMatch(/call_waiting.*Half way/s);
    for (const hidden of ['SECRET', completionId]) expect(events + JSON.stringify(shown)).not.toContain(hidden);
  });

  test("a user answers a sub-agent's question and withdraws its approval", async () => {
    const task = messageFor(call('ask_user', { question: 'How much?' }), call('pay', { cents: 5 }), 'Not paid.');
    const { chat, turn } = await begin([call('clerk', { task }), 'Done.'], { user: { id: 'c-3' } });
    const { completionId } = await once(
      async () => (await env.client.calls.list({ user: { id: 'c-3' } }).next()).value,
    );
    expect((await complete('c-1', completionId, { result: '5' })).http).toBe(404);
    expect((await complete('c-3', completionId, { result: '5' })).http).toBe(200);
    const [{ id }] = await env.waitForApprovals(chat);
    const withdraw = (user) => post(user, path`approvals/${id}/withdrawal`);
    expect((await withdraw('e-1//finance')).http).toBe(404);
    expect(await withdraw('c-3')).toEqual({ http: 200, status: 'recorded' });
    expect((await turn.result()).text).toBe('Done.');
    expect(await withdraw('c-3')).toMatchObject({ http: 409, outcome: 'withdrawn' });
  });

  test('useChat runs a client tool once, answers a question, and passes one over by typing', async () => {
    const ran = [];
    const page = chatClient(site.url, {
      body: { agent: 'helper' },
      sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithToolCalls,
      onToolCall({ toolCall: { toolName: tool, toolCallId, input } }) {
        ran.push(input);
        if (tool === 'locate') void page.addToolOutput({ tool, toolCallId, output: { city: 'Oslo' } });
      },
    });
    const asked = (question) =>
      eventually(() => {
        const part = page.lastMessage.parts.find(({ input }) => input?.question === question);
        expect([page.status, page.error, part?.state]).toEqual(['ready', undefined, 'input-available']);
        return part;
      });
    const ask = (question) => call('ask_user', { question });
    await page.sendMessage({
      text: messageFor(call('locate', { accuracy: 'city' }), ask('When?'), ask('Why?'), 'OK.'),
    });
    await page.addToolOutput({ tool: 'ask_user', toolCallId: (await asked('When?')).toolCallId, output: 'Now' });
    await asked('Why?');
    expect(page.lastMessage.parts.filter(({ type }) => type.startsWith('tool-'))).toHaveLength(3);
    await page.sendMessage({ text: 'Never mind.' });
    expect(page.lastMessage.parts.at(-1)).toMatchObject({ text: 'OK.' });
    expect(ran).toEqual([{ accuracy: 'city' }, { question: 'When?' }, { question: 'Why?' }]);
    const transcript = await env.client.conversations.get(page.lastMessage.metadata.conversationId).transcript();
    expect(JSON.stringify(transcript)).toMatch(/Oslo.*Now.*Never mind/);
  });
});

describe.concurrent('what others say in a conversation', () => {
  test("an agent that reveals everything still hides events, notes, context and staff's words to the model", async () => {
    const later = call('schedule_follow_up', { at: '2 days', note: 'SECRET note' });
    const steps = [later, 'Later.', 'Shipped.', call('hand_off', { reason: 'SECRET reason' }), 'One moment.'];
    const { chat, turn } = await begin(steps, { agent: 'open' });
    await turn.result();
    await chat.tell('SECRET later', { messageId: 'backend', at: Date.now() + 3_600_000 });
    await (await chat.tell('SECRET now')).result();
    const { followUps } = await get('c-1', path`conversations/${chat.id}/follow-ups`);
    expect(followUps).toEqual([{ id: expect.any(String), at: expect.any(String) }]);
    const send = (body) => post('c-1', path`conversations/${chat.id}/messages`, { text: 'A person.', ...body });
    expect((await send({ page: 'broken' })).http).toBe(500);
    expect(errors.join()).toMatch(/messageContext must give/);
    await chat.turn((await send({ page: 'order', context: 'FORGED' })).turnId).result();
    await chat.say('Hello.', { by: { id: 'SECRET-id', roles: ['support'] } });
    const shown = await get('c-1', path`conversations/${chat.id}`);
    await chat.handBack({ by: { id: 'SECRET-id', roles: ['support'] }, note: 'SECRET hint' });

    const cancel = (user, id) => post(user, path`conversations/${chat.id}/follow-ups/${id}/cancel`);
    expect([(await cancel('c-2', followUps[0].id)).http, (await cancel('c-1', 'backend')).http]).toEqual([404, 404]);
    expect((await cancel('c-1', followUps[0].id)).http).toBe(200);
    expect((await chat.state()).scheduled).toMatchObject([{ id: 'backend' }]);
    const events = await allEvents(chat);
    expect(events + JSON.stringify(shown)).not.toContain('SECRET');
    expect(shown).toMatchObject({ status: 'handed_off', scheduled: followUps, handOff: { to: { role: 'support' } } });
    expect(events.match(/(?<=^event: )(told|.*scheduled|handed.*|staff.*)/gm)).toEqual([
      ...['scheduled', 'told', 'handed_off', 'staff_message', 'handed_back', 'unscheduled'],
    ]);
    const read = JSON.stringify(await chat.transcript());
    expect([read.includes('SECRET order page'), read.includes('FORGED')]).toEqual([true, false]);
  });

  test('a steering message is shown to approvers, and in the history as the guards left it', async () => {
    const { chat } = await begin([call('pay', { cents: 5 }), 'It waits.', 'Noted.'], { user: { id: 'c-4' } });
    const [{ id }] = await env.waitForApprovals(chat);
    const send = (body) => post('c-4', path`conversations/${chat.id}/messages`, body);
    const { turnId } = await send({ text: 'First 4242' });
    await send({ text: 'Wait 4242', whenBusy: ' Steer' });
    await chat.turn(turnId).result();
    const { userSaid } = await get('e-1//finance', path`approvals/${id}`);
    expect(userSaid).toMatchObject([{ text: 'First ****' }, { text: 'Wait ****' }]);
    expect(JSON.stringify((await get('c-4', path`conversations/${chat.id}`)).messages)).not.toMatch(/ 4242/);
  });

  test('staff reach a conversation only while it is with their role, and read it as the guards left it', async () => {
    const { chat, turn } = await begin(['Hello.', 'I am back.'], { user: { id: 'c-5', tenant: 'acme' } });
    await turn.result();
    const [staff, base] = ['e-1/acme/care', path`hand-offs/${chat.id}`];
    const tryAll = (user) =>
      Promise.all([
        get(user, base),
        get(user, `${base}/events`),
        post(user, `${base}/messages`, { text: 'Forged' }),
        post(user, `${base}/hand-back`),
      ]).then((answers) => answers.map(({ http }) => http));
    const refused = [404, 404, 404, 404];
    expect(await tryAll(staff)).toEqual(refused);
    await chat.handOff({ to: { role: 'care' }, reason: 'Upset.' });
    await (await chat.send('Old 4242')).result();
    const listed = await once(async () => (await get(staff, 'hand-offs')).handOffs[0]);
    expect(listed).toMatchObject({ id: chat.id, user: { id: 'c-5' }, handOff: { reason: 'Upset.' } });
    for (const other of ['e-2/other/care', 'e-2//care', 'e-2/acme/finance', 'c-5/acme/care', 'c-6/acme']) {
      expect(await tryAll(other)).toEqual(refused);
      expect((await get(other, 'hand-offs')).handOffs).toEqual([]);
    }
    expect(await signalsTo(chat)).toEqual(['message', 'hand_off', 'message']);
    expect((await get(staff, path`conversations/${chat.id}`)).http).toBe(404);

    const watching = await request(staff, `${base}/events`);
    expect((await post(staff, `${base}/messages`, { text: ' ' })).http).toBe(400);
    expect((await post(staff, `${base}/messages`, { text: 'I am here.' })).http).toBe(200);
    await (await chat.send('New 4242')).result();
    const { messages } = await get(staff, base);
    expect(messages.slice(2).map(({ text }) => text)).toEqual(['Old ****', 'I am here.', 'New ****']);
    const { turnId } = await post(staff, `${base}/hand-back`, { note: 'Solved.', reply: true });
    expect((await chat.turn(turnId).result()).text).toBe('I am back.');
    const seen = eventsIn(await watching.text());
    expect(seen.filter(({ type }) => type === 'message').slice(1)).toMatchObject([
      { text: 'Old ****' },
      { text: 'New ****' },
    ]);
    expect(seen.at(-1)).toMatchObject({ type: 'handed_back', by: { id: 'e-1' }, note: 'Solved.' });
    expect(await tryAll(staff)).toEqual(refused);

    await chat.handOff({ to: { role: 'care', tenant: 'hq' } });
    const central = { id: 'e-3', tenant: 'hq', roles: ['care'] };
    expect((await once(async () => (await env.client.handOffs.list({ staff: central }).next()).value)).id).toBe(
      chat.id,
    );
    await once(async () => (await get('e-3/hq/care', 'hand-offs')).handOffs[0]);
    expect([(await get('e-3/hq/care', base)).http, await tryAll(staff)]).toEqual([200, refused]);
  });
});
