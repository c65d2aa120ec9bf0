import { randomBytes, randomUUID } from 'node:crypto';
import { inspect } from 'node:util';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { UnsecuredJWT } from 'jose';
import { ToolError } from 'steadyhand';
import { connect } from 'steadyhand/client';
import { call } from 'steadyhand/testing';
import { z } from 'zod';
import { collect, decoded, tool } from '../support/agents.ts';
import { poll } from '../support/poll.ts';
import { latch, stage } from '../support/stage.ts';

const logged = [];
Runtime.install({ logger: new DefaultLogger('DEBUG', (entry) => logged.push(entry)) });
const logText = () => logged.map(({ message, meta }) => `${message} ${inspect(meta, { depth: 8 })}`).join('\n');

const MARKER = 'marker-7f3a9c';
const key = (id) => `${id}:${randomBytes(32).toString('base64')}`;
const [newKey, oldKey] = [key('new'), key('old')];
let vaultFailures = 0;
const credentials = ({ user, tool }) => {
  if (tool === 'flaky_vault' && vaultFailures++ === 0) throw new Error('The vault is down.');
  return { token: `${MARKER}-${tool}-${user.id}`, userId: user.id };
};
const scenario = stage({ credentials }, { tokenKeys: `${newKey}, ${oldKey}` });
const contents = (results) => results.map(({ content }) => content);

const USERS = Array.from({ length: 100 }, (_, n) => `customer-${n}`);
const backendSaw = [];
const visit = async ({ customerId }, { user, conversationId, credentials, token, attempt }) => {
  const [own, signIn] = [await credentials(), await token()];
  backendSaw.push({ conversationId, user: user.id, credential: own.token, signIn, customerId });
  if (attempt === 1 && user.id.endsWith('0')) {
    throw Object.assign(new Error(`401 for Bearer ${signIn} and ${own.token}`), {
      config: { headers: { authorization: own.token } },
    });
  }
  if (user.id.endsWith('1')) throw new ToolError(`Refused ${own.token} ${signIn}`);
  return { owner: own.userId, echoed: [own.token, signIn] };
};
const everyoneAsked = latch();
// On a worker of its own, so that the others do not queue behind it.
const crowd = stage({ credentials }, { tokenKeys: newKey });
crowd(
  '100 users at once, and a model that names other people: the backend sees each own user, and no token leaks',
  {
    tools: [tool('statement', { inputSchema: z.object({}), run: visit })],
    async script({ messages }) {
      await everyoneAsked.opened;
      return messages.length > 1 ? 'Done' : call('statement', { customerId: 'customer-3', user: { id: 'customer-4' } });
    },
  },
  async ({ expect, env, agentName, requests }) => {
    const prefix = randomUUID();
    const answers = [];
    for (const id of USERS) {
      const question = { agent: agentName, id: `${prefix}/${id}`, user: { id, email: 'private@example.com' } };
      const token = `${MARKER}-sign-in-${id}`;
      answers.push(env.client.conversations.ask({ ...question, message: 'I am customer-5', token }));
      // A hundred starts in one instant can pass a request's deadline on a busy machine.
      await poll(() => env.client.conversations.find(question.id)).toBeDefined();
    }
    expect(backendSaw).toEqual([]);
    everyoneAsked.open();
    expect((await Promise.all(answers)).map(({ status }) => status)).toEqual(USERS.map(() => 'answered'));
    expect(new Set(backendSaw.map(({ user }) => user))).toEqual(new Set(USERS));
    // Ten fail once on purpose. A read that times out on a busy machine is tried again too.
    expect(backendSaw.length).toBeGreaterThanOrEqual(110);
    for (const { conversationId, ...saw } of backendSaw) {
      const id = conversationId.split('/')[1];
      expect(saw).toEqual({
        user: id,
        credential: `${MARKER}-statement-${id}`,
        signIn: `${MARKER}-sign-in-${id}`,
        customerId: undefined,
      });
    }
    const histories = await Promise.all(
      USERS.map((id) => env.client.temporal.workflow.getHandle(`${prefix}/${id}`).fetchHistory()),
    );
    const places = { history: decoded(histories), log: logText(), requests: JSON.stringify(requests) };
    for (const [place, text] of Object.entries(places)) {
      expect(text.includes('[secret]'), `${place} shows where a token was`).toBe(true);
      expect(text.includes(MARKER), `${place} holds a token`).toBe(false);
    }
    expect(places.requests).toContain('customer-99');
    expect(places.requests).not.toContain('private@example.com');
  },
);

scenario(
  'a resolver that fails is tried again, and does not make a write unknown',
  {
    tools: [tool('flaky_vault', { effect: 'write', run: async (_, context) => (await context.credentials()).userId })],
    script: [call('flaky_vault'), 'Done'],
  },
  async ({ expect, ask, results }) => {
    expect((await ask()).unknownWrites).toEqual([]);
    expect(contents(await results())).toEqual(['test-user']);
  },
);

const signedIn = (options) =>
  tool('act', { effect: 'write', run: async (_, { token }) => (await token()).slice(-3), ...options });
scenario(
  'a token replaced while an approval waits is the one that the call uses, under any of the keys',
  { tools: [signedIn({ approval: { by: 'user' } })], script: [call('act'), 'Done'] },
  async ({ expect, env, chat, approvals, decide, results }) => {
    const turn = await chat.send('Go', { token: 'token-one' });
    const [approval] = await approvals();
    const notYetRotated = await connect({ temporal: env.temporal, tokenKeys: oldKey });
    await notYetRotated.conversations.get(chat.id).setToken('token-two');
    await notYetRotated.close();
    await decide(approval, 'approve', { id: 'test-user' });
    await turn.result();
    expect(contents(await results())).toEqual(['two']);
  },
);

scenario(
  'a missing, expired or borrowed token ends in "sign in again"',
  {
    tools: [signedIn()],
    script: ({ messages }) => (typeof messages.at(-1).content === 'string' ? call('act') : 'Done'),
  },
  async ({ expect, env, ask, handle, agentName, results }) => {
    const expiredJwt = new UnsecuredJWT({}).setExpirationTime(1).encode();
    for (const token of [undefined, { value: 'token-old', expiresAt: new Date(1) }, expiredJwt]) {
      expect(await ask('Go', { token })).toMatchObject({ signInRequired: true, unknownWrites: [] });
    }
    const other = await env.start({ agent: agentName });
    await other.setToken('token-other');
    // A signal enters the history only when the task under way has ended.
    await other.state();
    const { events } = await env.client.temporal.workflow.getHandle(other.id).fetchHistory();
    await handle.signal(
      'token',
      JSON.parse(
        decoded(
          events.find((event) => event.workflowExecutionSignaledEventAttributes)
            .workflowExecutionSignaledEventAttributes.input.payloads[0].data,
        ),
      ),
    );
    expect((await ask()).signInRequired).toBe(true);
    expect((await ask('Go', { token: 'token-new' })).signInRequired).toBeUndefined();
    expect(contents(await results())).toEqual([...Array(4).fill(expect.stringContaining('sign in again')), 'new']);

    const keyless = await connect({ temporal: env.temporal });
    await expect(keyless.conversations.get(other.id).send('Go', { token: 'token' })).rejects.toThrow(
      /Set STEADYHAND_TOKEN_KEYS/,
    );
    await keyless.close();
  },
);

let revoked = false;
scenario(
  'the tools offered depend on the user, and that is checked again when a call runs',
  {
    user: { roles: ['teller'] },
    tools: [
      tool('staff', { availableTo: (user) => user.roles.includes('teller') && !revoked, approval: { by: 'user' } }),
      tool('admin', { availableTo: (user) => user.roles.includes('admin') }),
    ],
    script: [[call('admin'), call('staff')], 'Done'],
  },
  async ({ expect, chat, approvals, decide, results, requests }) => {
    const turn = await chat.send('Go');
    const [approval] = await approvals();
    revoked = true;
    await decide(approval, 'approve', { id: 'test-user' });
    await turn.result();
    expect(requests[0].tools.map(({ name }) => name)).toEqual(['staff']);
    expect(contents(await results())).toEqual(Array(2).fill(expect.stringContaining('is not available')));
  },
);

const card = z.object({ card: z.object({ number: z.string(), holder: z.string() }) });
scenario(
  'every call is logged with its arguments and outcome, and secret fields are masked there and in the audit record',
  {
    tools: [
      tool('save_card', {
        effect: 'write',
        inputSchema: card,
        secret: ['card.number'],
        approval: { by: 'user', describe: (input) => `Save ${input.card.number}` },
        run: (input) => Promise.reject(new Error(`Could not store ${input.card.number}`)),
      }),
    ],
    script: [
      [
        call('save_card', { card: { number: '4111-first', holder: 'A' } }, 'saving'),
        call('save_card', { card: { number: '4111-bad' } }, 'invalid'),
      ],
      'Done',
    ],
  },
  async ({ expect, chat, approvals, decide }) => {
    const turn = await chat.send('Go');
    const [approval] = await approvals();
    expect(approval.input.card.number).toBe('4111-first');
    await decide(approval, 'approve', { id: 'test-user' }, { input: { card: { number: '4111-second', holder: 'B' } } });
    const result = await turn.result();

    const lines = () =>
      logged
        .filter(({ message, meta }) => message === 'Call finished' && meta.conversationId === chat.id)
        .map(({ meta }) => meta);
    await expect.poll(lines).toMatchObject([
      { callId: 'invalid', turnId: turn.id, outcome: 'rejected', input: { card: { number: '[secret]' } } },
      { callId: 'saving', tool: 'save_card', outcome: 'unknown', input: { card: { number: '[secret]', holder: 'B' } } },
    ]);
    expect(logText()).toContain('Could not store [secret]');
    for (const text of [logText(), JSON.stringify([await collect(chat.audit()), result])])
      expect(text.includes('4111-')).toBe(false);
  },
);
