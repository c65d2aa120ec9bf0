import { createServer } from 'steadyhand/server';
import { call, testAgent } from 'steadyhand/testing';
import { expect, test } from 'vitest';
import { agent, collect, tool } from '../support/agents.ts';
import { cliProject, temporalVariables } from '../support/cli.ts';
import { poll } from '../support/poll.ts';

test("central staff list and decide every tenant's calls by client, HTTP and CLI, and reach nothing else", async () => {
  const gated = (name, by) => tool(name, { effect: 'write', approval: { by } });
  const tools = [gated('wire', { role: 'finance', tenant: 'hq' }), gated('refund', { role: 'finance' })];
  await using env = await testAgent(agent(tools), {
    script: ({ messages }) => (messages.length === 1 ? call(/wire|refund/.exec(JSON.stringify(messages))[0]) : 'Done.'),
  });
  await using cli = await cliProject({ 'edit.json': '{ "cents": 5 }\r\n' }, temporalVariables(env.temporal));
  const begin = async ([tenant, name]) => {
    const chat = await env.start({ user: { id: 'c-1', tenant } });
    const turn = await chat.send(name);
    const [{ id }] = await env.waitForApprovals(chat);
    return { chat, turn, id, path: `/v1/approvals/${encodeURIComponent(id)}` };
  };
  const [acme, bolt, own] = await Promise.all(
    [
      ['acme', 'wire'],
      ['bolt', 'wire'],
      ['acme', 'refund'],
    ].map(begin),
  );
  const [central, local, rival] = ['hq', 'acme', 'bolt'].map((tenant) => ({ id: 'e-1', tenant, roles: ['finance'] }));
  const listed = async (filter) => (await collect(env.client.approvals.list(filter))).map(({ id }) => id).sort();
  await poll(() => listed({ role: 'finance' })).toHaveLength(3);
  expect(await listed({ approver: central })).toEqual([acme.id, bolt.id].sort());
  expect(await listed({ approver: central, tenant: 'bolt' })).toEqual([bolt.id]);
  expect([await listed({ approver: local }), await listed({ approver: rival })]).toEqual([[own.id], []]);

  const authenticate = ({ headers }) => JSON.parse(headers.get('x-user'));
  const app = createServer({ client: env.client, agents: ['helper'], authenticate, onDecisionRefused() {} });
  const ask = (user, path, body) =>
    app.request(path, { method: body ? 'POST' : 'GET', body, headers: { 'x-user': JSON.stringify(user) } });
  const approve = async (user, { path }) => (await ask(user, `${path}/decision`, '{"verdict":"approve"}')).status;
  expect((await (await ask(central, '/v1/approvals')).json()).approvals).toHaveLength(2);
  expect(await (await ask(central, acme.path)).json()).toMatchObject({ needs: [{ tenant: 'hq' }] });
  for (const path of [own.path, `/v1/conversations/${acme.chat.id}`])
    expect((await ask(central, path)).status).toBe(404);
  expect([await approve(central, own), await approve(local, acme), await approve(rival, acme)]).toEqual([
    404, 404, 404,
  ]);
  expect([await approve(central, acme), await approve(central, acme), await approve(rival, acme)]).toEqual([
    200, 409, 404,
  ]);

  const as = (role) => ['--as', 'e-1', '--tenant', 'hq', '--role', role];
  const misspelt = await Promise.all(
    [['list'], ['approve', bolt.id]].map((args) => cli.run(['approvals', ...args, ...as('Finance')])),
  );
  for (const { stderr } of misspelt) expect(stderr).toContain('Did you mean --role finance?');
  const edited = await cli.run(['approvals', 'approve', bolt.id, ...as('finance'), '--input', '@edit.json']);
  expect(edited).toMatchObject({ code: 0, stdout: 'Approved.\n' });
  await Promise.all([acme.turn.result(), bolt.turn.result()]);
  expect(await collect(bolt.chat.audit())).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ type: 'attempt_started', input: { cents: 5 } }),
      expect.objectContaining({ type: 'call_finished', outcome: 'ok' }),
    ]),
  );
});
