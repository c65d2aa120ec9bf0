import { randomBytes, randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { createCodecServer, createServer } from 'steadyhand/server';
import { call, testAgent } from 'steadyhand/testing';
import { afterAll, expect, test, vi } from 'vitest';
import { SIZES } from '../../contract/sizes.ts';
import { agent, collect, tool } from '../support/agents.ts';

const pay = tool('pay', { effect: 'write', approval: { by: { role: 'finance', count: 2 } } });
const env = await testAgent(agent([pay]), {
  script: ({ messages }) =>
    messages.length === 1 && JSON.stringify(messages).includes('Pay up') ? call('pay') : 'Done.',
  claude: { record: false },
});
afterAll(() => env.close());

const [errors, refusals] = [[], []];
const authenticate = ({ headers }) => JSON.parse(headers.get('x-user'));
const options = { client: env.client, agents: ['helper'], authenticate, onError: (error) => errors.push(error) };
const app = createServer({ ...options, onDecisionRefused: (one) => refusals.push(one) });
const codec = createCodecServer({
  authenticate,
  role: 'operator',
  encryptionKeys: `k:${randomBytes(32).toString('base64')}`,
});
const owner = { id: 'c-1' };
const staff = { id: 'e-1', roles: ['finance', 'operator'] };

async function send(user, method, path, body, server = app) {
  const response = await server.request(path, { method, body, headers: { 'x-user': JSON.stringify(user) } });
  await response.body?.cancel();
  return response.status;
}
const decide = (user, id, body, server) =>
  send(user, 'POST', `/v1/approvals/${encodeURIComponent(id)}/decision`, body, server);

async function waiting() {
  const chat = await env.start({ user: owner });
  await chat.send('Pay up');
  const [{ id }] = await env.waitForApprovals(chat);
  return { chat, id };
}

const nested = (depth, [open, close] = ['{"a":', '}']) => `${open.repeat(depth)}1${close.repeat(depth)}`;
const around = (...limits) =>
  fc.tuple(fc.constantFrom(...limits), fc.constantFrom(-40, -1, 0, 1, 40)).map(([limit, by]) => limit + by);
const BODY_BYTES = 1024 * 1024;

/** JSON text, as values this deep cannot be stringified. */
const extreme = fc.oneof(
  fc
    .tuple(
      around(SIZES.jsonDepth, SIZES.jsonDepth + 8, 100, 3_000, 50_000),
      fc.constantFrom(['{"a":', '}'], ['[', ']']),
    )
    .map(([depth, brackets]) => nested(depth, brackets)),
  fc
    .tuple(
      around(
        SIZES.idBytes,
        1_000,
        2_000,
        SIZES.decisionBytes,
        SIZES.decisionBytes * 2,
        SIZES.messageCharacters,
        BODY_BYTES,
      ),
      fc.constantFrom('x', 'x', 'é', '\\ud800', '\\u0000'),
      fc.boolean(),
    )
    .map(([length, unit, wrap]) => (wrap ? `{"a":"${unit.repeat(length)}"}` : `"${unit.repeat(length)}"`)),
  around(100, 100_000).map((length) => JSON.stringify(Array(length).fill(0))),
);

/** A good body for each route that takes one, with `$` where a value is tried. */
const BODIES = {
  '/v1/conversations': ['{"agent":$}', '{"agent":"helper","other":$}'],
  '/v1/conversations/{id}/messages': ['{"text":$}', '{"text":"Hi","whenBusy":$}'],
  '/v1/approvals/{id}/decision': [
    '{"verdict":"approve","input":$}',
    '{"verdict":"approve","reason":$}',
    '{"verdict":$}',
  ],
  '/v1/approvals/{id}/preview': ['{"input":$}'],
  '/v1/pauses': ['{"tool":$}', '{"tool":"unused","reason":$}'],
  '/v1/pauses/{id}/lift': ['{"reason":$}'],
  '/v1/unknown-writes/{id}/settlement': ['{"outcome":"applied","note":$}', '{"outcome":$}'],
  '/v1/conversations/{id}/fork': ['{"before":$}', '{"title":$}'],
  '/v1/conversations/{id}/title': ['{"title":$}'],
  '/v1/calls/{id}/completion': ['{"result":$}', '{"error":$}'],
  '/v1/hand-offs/{id}/messages': ['{"text":$}'],
  '/v1/hand-offs/{id}/hand-back': ['{"note":$}'],
  '/v1/chat': [
    '{"id":$,"messages":[{"role":"user","parts":[{"type":"text","text":"Hi"}]}]}',
    '{"id":"c","messages":[{"role":"user","parts":[{"type":"text","text":$}]}]}',
    '{"id":"c","messages":[{"role":"assistant","parts":[{"type":"t","state":"approval-responded","approval":{"id":$,"approved":true}}]}]}',
  ],
  '/v1/ag-ui/{agent}': [
    '{"threadId":$,"runId":"r","messages":[]}',
    '{"threadId":"t","runId":"r","messages":[{"id":"m","role":"user","content":$}]}',
    '{"threadId":"t","runId":"r","messages":[],"state":$,"resume":[{"interruptId":"a~b","status":"cancelled"}]}',
    '{"threadId":"t","runId":"r","messages":[],"resume":[{"interruptId":$,"status":"resolved"}]}',
  ],
  '/decode': ['{"payloads":$}', '{"payloads":[{"data":$}]}'],
  '/encode': ['{"payloads":[{"metadata":$}]}'],
};

test('no route answers 500, or hangs, for a body, id or cursor around a stated limit', async () => {
  const { paths } = await (await app.request('/openapi.json')).json();
  const withBody = Object.keys(paths).filter((path) => paths[path].post?.requestBody);
  expect(
    withBody.filter((path) => !BODIES[path]),
    'routes to add to BODIES',
  ).toEqual([]);
  const routes = Object.entries({ ...paths, '/decode': { post: {} }, '/encode': { post: {} } }).flatMap(
    ([path, methods]) => Object.keys(methods).map((method) => [method.toUpperCase(), path]),
  );
  const { chat } = await waiting();
  const statuses = new Set();
  for (const [method, path] of routes) {
    const user = path.startsWith('/v1/c') ? owner : staff;
    const server = path.startsWith('/v1/') ? app : codec;
    const realId = async () =>
      user === owner ? (await env.start({ user })).id : (await env.waitForApprovals(chat))[0].id;
    for (const template of method === 'POST' ? ['$', ...(BODIES[path] ?? [])] : ['$']) {
      let id = path.includes('{id}') && (await realId());
      const property = fc.asyncProperty(extreme, async (value) => {
        // An edit that counts replaces the approval.
        if (id && template.includes('input')) id = await realId();
        const text = encodeURIComponent(value.slice(0, 5_000));
        const target =
          method === 'GET'
            ? `${path.replace('{id}', text)}?cursor=${text}`
            : path.replace('{id}', encodeURIComponent(id)).replace('{agent}', 'helper');
        const body = method === 'GET' ? undefined : template.replace('$', () => value);
        const status = await send(user, method, target, body, server);
        statuses.add(status);
        expect({ path, template, failed: status >= 500, errors }).toEqual({
          path,
          template,
          failed: false,
          errors: [],
        });
      });
      await fc.assert(property, {
        seed: 11 + path.length + template.length,
        numRuns: BODIES[path] ? 14 : 4,
        endOnFailure: true,
      });
    }
  }
  expect([...statuses]).toEqual(expect.arrayContaining([200, 202, 400, 404, 413]));
});

test('an edit may be nested up to the limit, and a deeper one is refused before it is signalled', async () => {
  const { chat, id } = await waiting();
  const edit = (depth) => decide(staff, id, `{"verdict":"approve","input":${nested(depth)}}`);
  for (const depth of [SIZES.jsonDepth + 1, 100, 3_000, 50_000]) expect(await edit(depth)).toBe(400);
  expect(await decide(staff, id, Buffer.from('{"verdict":"deny","reason":"Zoë"}', 'latin1'))).toBe(400);
  expect((await collect(chat.audit())).filter(({ type }) => type === 'decision')).toEqual([]);
  expect(await edit(SIZES.jsonDepth)).toBe(200);
});

test('a refused decision is reported with its real reason, a bounded number of times, and adds nothing to history', async () => {
  const { chat, id } = await waiting();
  const signals = async () =>
    (await env.client.temporal.workflow.getHandle(chat.id).fetchHistory()).events.filter(
      (event) => event.workflowExecutionSignaledEventAttributes,
    ).length;
  const before = await signals();
  const approve = '{"verdict":"approve"}';
  for (const user of [owner, { id: 'e-9', roles: ['support'] }, { id: 'c-1', tenant: 'other' }])
    expect(await decide(user, id, approve)).toBe(404);
  await decide({ id: 'e-2', roles: ['finance'] }, id, '{"verdict":"maybe"}');
  const part = { type: 'tool-pay', state: 'approval-responded', approval: { id, approved: true } };
  await send(
    owner,
    'POST',
    '/v1/chat',
    JSON.stringify({ id: chat.id, messages: [{ role: 'assistant', parts: [part] }] }),
  );
  const reported = refusals.filter(({ approvalId }) => approvalId === id);
  expect(reported.map(({ approver, status, reason }) => `${approver.id} ${status} ${reason}`)).toEqual([
    'c-1 404 The requester may not decide it. It needs 2 of role finance.',
    'e-9 404 This person may not decide it. It needs 2 of role finance.',
    'c-1 404 It belongs to another tenant.',
    expect.stringMatching(/^e-2 400 verdict/),
    expect.stringMatching(/^c-1 404 The requester/),
  ]);
  expect(await signals()).toBe(before);

  const flooder = { id: randomUUID() };
  for (let n = 0; n < 70; n++) await decide(flooder, 'nothing', approve);
  expect(refusals.filter(({ approver }) => approver.id === flooder.id)).toHaveLength(60);
});

test('by default a refusal is one line of JSON, whatever the caller typed', async () => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => undefined);
  const approvalId = 'a\n\u009b\u202eb';
  await decide(staff, approvalId, '{"verdict":"deny"}', createServer(options));
  const [[line]] = warn.mock.calls;
  warn.mockRestore();
  expect(line).toMatch(/^[ -~]+$/);
  expect(JSON.parse(line)).toMatchObject({
    message: 'Decision refused',
    approvalId,
    approver: staff,
    code: 'not_found',
  });
});
