// What servers and workers share through Postgres, and what they do while it is down.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { Hono } from 'hono';
import pg from 'pg';
import { defineGuard } from 'steadyhand';
import { connect } from 'steadyhand/client';
import { sqlRecord } from 'steadyhand/record';
import { createServer, oidcSignIn } from 'steadyhand/server';
import { call, fault, reply, testAgent } from 'steadyhand/testing';
import { afterAll, describe, expect, test } from 'vitest';
import { SealedCookies } from '../../dist/server/auth/cookies.js';
import { topicOf } from '../../dist/temporal/draft-channel.js';
import { agent, decoded, finance, tool } from '../support/agents.ts';
import { scriptsByFirstMessage } from '../support/http-api.ts';
import { queryPostgres, startPostgres } from '../support/postgres.ts';

const postgres = await startPostgres();
const encryptionKeys = `k:${randomBytes(32).toString('base64')}`;
const { script, messageFor } = scriptsByFirstMessage();
const agents = [
  agent([tool('pay', { effect: 'write', approval: { by: { role: 'finance' } } })]),
  agent(
    [
      tool('hang', { effect: 'write', run: (_, { signal }) => once(signal, 'abort') }),
      tool('pay', { effect: 'write', approval: { by: { role: 'risk' } } }),
    ],
    { name: 'stalling' },
  ),
  agent([], { name: 'guarded', guards: [defineGuard({ name: 'none', answer: () => ({ block: 'No.' }) })] }),
];
const records = [sqlRecord({ url: postgres.url })];
const env = await testAgent({ agents, record: records[0] }, { script, encryptionKeys });
const clients = [];
afterAll(async () => {
  await Promise.all(clients.map((client) => client.close()));
  await env.close();
  await Promise.all(records.map((record) => record.close()));
  await postgres.close();
});

async function newClient() {
  const record = sqlRecord({ url: postgres.url });
  const client = await connect({ temporal: env.temporal, encryptionKeys, record });
  records.push(record);
  clients.push(client);
  return client;
}

async function whileDown(work) {
  await postgres.stop();
  try {
    return await work();
  } finally {
    await postgres.start();
  }
}

/** Follows a conversation through a client of its own. */
async function viewer(chat) {
  const seen = { text: '', resets: 0 };
  const events = (await newClient()).conversations.get(chat.id).events();
  const done = (async () => {
    for await (const event of events) {
      if (event.type === 'text') seen.text += event.delta;
      if (event.type === 'reset') Object.assign(seen, { text: '', resets: seen.resets + 1 });
      if (event.type === 'turn_finished') return;
    }
  })();
  return Object.assign(seen, { done });
}

/** Hears what anyone with a login could. */
async function overhear(chat) {
  const topic = topicOf({ settings: { namespace: 'default' } }, chat.id);
  const [client, frames] = [new pg.Client(postgres.url), []];
  client.on('notification', ({ payload }) => frames.push(payload));
  await client.connect();
  await client.query(`listen ${topic}`);
  return { frames, [Symbol.asyncDispose]: () => client.end() };
}

describe('partial text', () => {
  test('is encrypted, is in no heartbeat, and reaches a late viewer whole though no notification could hold it', async () => {
    const story = 'Ünïcödé 🙂 ledger. '.repeat(300).trim();
    const chat = await env.start();
    const first = await viewer(chat);
    await using heard = await overhear(chat);
    await chat.send(messageFor(fault.stall(story)));
    await expect.poll(() => first.text).toBe(story);
    const late = await viewer(chat);
    await expect.poll(() => late.text).toBe(story);

    expect(heard.frames.some((frame) => /^\d+:1:/.test(frame))).toBe(true);
    expect(decoded(heard.frames.map((frame) => Buffer.from(frame.split(':')[3], 'base64')))).not.toContain('ledger');
    const { raw } = await env.client.temporal.workflow.getHandle(chat.id).describe();
    expect(raw.pendingActivities[0].heartbeatDetails?.payloads[0].data.length ?? 0).toBeLessThan(500);
    await chat.interrupt();
    await Promise.all([first.done, late.done]);
    expect([first, late]).toMatchObject(Array(2).fill({ text: '', resets: 1 }));
  });

  test('is not sent for an agent with an answer guard', async () => {
    const chat = await env.start({ agent: 'guarded' });
    const seen = await viewer(chat);
    await using heard = await overhear(chat);
    await chat.send(messageFor(reply({ content: 'The PIN is 1234. '.repeat(4), chunkDelayMs: 100 })));
    await seen.done;
    expect([heard.frames, seen.text.includes('PIN')]).toEqual([[], false]);
  });

  test('gives way to the whole reply while the database is down, and comes back with it', async () => {
    const [quick, slow] = [await env.start(), await env.start()];
    const [ofQuick, ofSlow] = [await viewer(quick), await viewer(slow)];
    await whileDown(async () => {
      await slow.send(messageFor(fault.stall('Still writing')));
      await quick.send(messageFor(reply({ content: 'The whole answer, in the end.', chunkDelayMs: 100 })));
      await ofQuick.done;
      expect([ofQuick.text, ofSlow.text]).toEqual(['The whole answer, in the end.', '']);
    });
    await expect.poll(() => ofSlow.text).toBe('Still writing');
    await slow.interrupt();
    await ofSlow.done;
  });
});

describe('replicas of the HTTP API', () => {
  const [publicUrl, sessionSecret] = ['http://localhost/', 's'.repeat(32)];

  async function replica(options = {}) {
    const errors = [];
    const signIn = oidcSignIn({ issuer: 'http://localhost/provider', clientId: 'inbox', publicUrl, sessionSecret });
    const app = createServer({
      client: await newClient(),
      agents,
      signIn,
      onError: (error) => errors.push(error),
      ...options,
    });
    const send = (cookie, path, init = {}) => app.request(path, { headers: { cookie }, ...init });
    return { errors, send, status: async (cookie, path = '/v1/me') => (await send(cookie, path)).status };
  }

  /** The cookie that a sign-in leaves. */
  async function sessionOf(user) {
    const cookies = new SealedCookies(sessionSecret, new URL(publicUrl));
    const app = new Hono().get('/', (context) =>
      cookies.set(context, 'session', user, 600).then(() => context.body(null)),
    );
    return (await app.request('/')).headers.get('set-cookie').split(';')[0];
  }

  test('share each user’s limit, which starts again after its minute', async () => {
    const limits = { requestsPerMinute: 10 };
    const servers = [await replica({ limits }), await replica({ limits })];
    const [busy, other] = [await sessionOf({ id: 'busy' }), await sessionOf({ id: 'busy', tenant: 'other' })];
    const answers = await Promise.all(Array.from({ length: 16 }, (_, n) => servers[n % 2].send(busy, '/v1/me')));
    const refused = answers.filter(({ status }) => status === 429);
    expect(refused).toHaveLength(6);
    expect(Number(refused[0].headers.get('retry-after'))).toSatisfy((seconds) => seconds > 0 && seconds <= 60);
    expect(await servers[0].status(other)).toBe(200);
    await queryPostgres(postgres.url, 'update steadyhand_request_counts set until = until - 60000');
    expect(await servers[0].status(busy)).toBe(200);
  });

  test('refuse a copy of a cookie that signed out at another, and no other session of that user', async () => {
    const [one, two] = [await replica(), await replica()];
    const [cookie, elsewhere] = [await sessionOf({ id: 'ann' }), await sessionOf({ id: 'ann' })];
    const forged = { method: 'POST', headers: { cookie, 'sec-fetch-site': 'cross-site' } };
    expect([(await one.send(cookie, '/sign-out', forged)).status, await two.status(cookie)]).toEqual([403, 200]);
    expect((await one.send(cookie, '/sign-out', { method: 'POST' })).status).toBe(204);
    expect([await one.status(cookie), await two.status(cookie), await two.status(elsewhere)]).toEqual([401, 401, 200]);
  });

  test('list what a terminated conversation left in doubt, and not what it had asked, until it is settled', async () => {
    const server = await replica();
    const staff = await sessionOf({ id: 'o', tenant: 'north', roles: ['risk', 'operator'] });
    const listed = async (path) => Object.values(await (await server.send(staff, `/v1/${path}`)).json())[0];
    const soon = (path) => expect.poll(() => listed(path), { interval: 500 });
    const chat = await env.start({ agent: 'stalling', user: { id: 'ann', tenant: 'north' } });
    await chat.send(messageFor([call('hang'), call('pay')]));
    await soon('approvals').toHaveLength(1);
    await env.client.temporal.workflow.getHandle(chat.id).terminate();
    await soon('unknown-writes').toMatchObject([{ tool: 'hang', cause: 'terminated' }]);
    expect(await listed('approvals')).toEqual([]);

    const path = `/v1/unknown-writes/${encodeURIComponent((await listed('unknown-writes'))[0].id)}/settlement`;
    expect((await server.send(staff, path, { method: 'POST', body: '{"outcome":"applied"}' })).status).toBe(200);
    expect([await listed('unknown-writes'), server.errors]).toEqual([[], []]);
    await soon('history/unknown-writes').toMatchObject([{ settlement: { outcome: 'applied' } }]);
  });

  test('go on without the database: people decide, limits hold in each, and a sign-out is shared later', async () => {
    const [one, two, strict] = [await replica(), await replica(), await replica({ limits: { requestsPerMinute: 1 } })];
    const [staff, leaving] = [await sessionOf(finance()), await sessionOf({ id: 'bob' })];
    await whileDown(async () => {
      const turn = await (await env.start()).send(messageFor(call('pay'), 'Paid.'));
      const waiting = async () => (await (await one.send(staff, '/v1/approvals')).json()).approvals;
      await expect.poll(waiting, { interval: 500 }).toHaveLength(1);
      const path = `/v1/approvals/${encodeURIComponent((await waiting())[0].id)}/decision`;
      expect((await one.send(staff, path, { method: 'POST', body: '{"verdict":"approve"}' })).ok).toBe(true);
      expect((await turn.result()).text).toBe('Paid.');
      expect(one.errors).toHaveLength(3);
      expect(await one.status(staff, '/v1/history/approvals')).toBe(503);
      expect([await strict.status(staff), await strict.status(staff)]).toEqual([200, 429]);
      await one.send(leaving, '/sign-out', { method: 'POST' });
      expect(await one.status(leaving)).toBe(401);
    });
    await expect.poll(() => two.status(leaving), { interval: 500 }).toBe(401);
  });
});
