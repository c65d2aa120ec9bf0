import { createServer } from 'steadyhand/server';
import { call } from 'steadyhand/testing';
import { z } from 'zod';
import { agent, collect, finance, tool } from '../support/agents.ts';
import { stage } from '../support/stage.ts';

const notices = [];
const scenario = stage({ notify: (notice) => void notices.push(notice) });

const [FOR_USER, FOR_STAFF] = ['Refund $9.', 'Risk score 91.'];
const refund = (...approval) =>
  tool('refund', { effect: 'write', inputSchema: z.object({ cents: z.number() }), approval });
const byStaff = { by: { role: 'finance' }, describe: () => FOR_STAFF };

/** Calls the HTTP API in this process, as the given person. */
function apiOf({ client }, name) {
  const authenticate = ({ headers }) => JSON.parse(headers.get('x-user'));
  const { fetch } = createServer({ client, agents: [agent([], { name })], authenticate });
  return (person, path, body) => {
    const headers = { 'x-user': JSON.stringify(person), 'content-type': 'application/json' };
    return fetch(new Request(`http://localhost/v1/${path}`, { method: body ? 'POST' : 'GET', headers, body }));
  };
}

scenario(
  "where both must approve, staff read their rule's preview, and the user never does",
  {
    user: { id: 'c-both', roles: ['finance'] },
    tools: [refund({ by: 'user', describe: () => FOR_USER }, byStaff)],
    script: [call('refund', { cents: 900 }), 'Done.'],
  },
  async ({ expect, env, chat, agentName, approvals, decide, audit }) => {
    const [user, api] = [{ id: 'c-both', roles: ['finance'] }, apiOf(env, agentName)];
    const turn = await chat.send('Refund');
    const [approval] = await approvals(1);
    const path = `approvals/${encodeURIComponent(approval.id)}`;
    const listed = async (filter) =>
      (await collect(env.client.approvals.list(filter))).find(({ id }) => id === approval.id);
    const read = async (...request) => (await api(...request)).text();
    // The user holds the role too, so their inbox rightly shows the staff preview of the other scenario's call.
    const inInboxOf = async (person) =>
      JSON.parse(await read(person, 'approvals')).approvals.find(({ id }) => id === approval.id);

    await expect.poll(() => listed({ approver: finance() })).toMatchObject({ preview: FOR_STAFF });
    expect(await listed({ role: 'finance' })).toMatchObject({ preview: FOR_STAFF });
    expect(await env.client.approvals.get(approval.id)).toMatchObject({ preview: FOR_USER, staffPreview: FOR_STAFF });
    expect(JSON.parse(await read(finance(), path)).preview).toBe(FOR_STAFF);
    await expect.poll(() => inInboxOf(finance())).toMatchObject({ preview: FOR_STAFF });
    expect(await audit('staff_preview')).toMatchObject([{ approvalId: approval.id, staffPreview: FOR_STAFF }]);
    const notice = () => notices.find((one) => one.approval?.id === approval.id);
    await expect.poll(notice).toMatchObject({ staffPreview: FOR_STAFF });

    const state = await chat.state();
    const seenByUser = [
      state,
      notice().approval,
      await collect(chat.events({ until: state.cursor })),
      await listed({ approver: user }),
      await read(user, path),
      await inInboxOf(user),
      await read(user, `conversations/${chat.id}`),
    ];
    await decide(approval, 'approve', finance());
    await decide(approval, 'approve', user);
    await turn.result();
    await chat.close();
    seenByUser.push(await read(user, `conversations/${chat.id}/events?after=0`));
    for (const seen of seenByUser.map((one) => JSON.stringify(one))) {
      expect(seen).toContain(FOR_USER);
      expect(seen).not.toContain(FOR_STAFF);
    }
  },
);

scenario(
  "staff read theirs when the user's rule has none, and an edit over HTTP must be exact",
  { tools: [refund({ by: 'user' }, byStaff)], script: [call('refund', { cents: 900 }), 'Denied.'] },
  async ({ expect, env, chat, agentName, approvals, decide }) => {
    const api = apiOf(env, agentName);
    const turn = await chat.send('Refund');
    const [approval] = await approvals(1);
    const path = `approvals/${encodeURIComponent(approval.id)}`;
    expect(approval.preview).toBeUndefined();
    await expect.poll(async () => (await (await api(finance(), path)).json()).preview).toBe(FOR_STAFF);
    for (const [edit, status, detail] of [
      ['"input":{"cents":1290384756102938475}', 422, /^cents is a number that cannot/],
      ['"input":{"cents":0.12345678901234567891}', 422, /^cents is a number that cannot/],
      ['"input":{"cents":900,"Cents":400}', 422, /ignore "Cents"/],
      ['"Inputs":{"cents":400}', 422, /"Inputs".*input/],
    ]) {
      const response = await api(finance(), `${path}/decision`, `{"verdict":"approve",${edit}}`);
      expect([response.status, (await response.json()).detail]).toEqual([status, expect.stringMatching(detail)]);
    }
    await decide(approval, 'deny', finance());
    await turn.result();
  },
);
