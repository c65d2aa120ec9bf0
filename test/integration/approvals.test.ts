import { createHmac, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { ToolError, webhookNotifier } from 'steadyhand';
import { call, testAgent } from 'steadyhand/testing';
import { test } from 'vitest';
import { z } from 'zod';
import { agent, collect, finance, resultsOf, tool } from '../support/agents.ts';
import { stage } from '../support/stage.ts';

const notices = [];
const scenario = stage({ notify: (notice) => notices.push(notice) });
const byFinance = { by: { role: 'finance' } };
const refund = (approval = byFinance, options = {}) =>
  tool('refund', {
    effect: 'write',
    inputSchema: z.object({ cents: z.int().positive() }),
    approval,
    run: (input) => input,
    ...options,
  });
const contents = (results) => results.map(({ content }) => content);

scenario(
  'three gated calls are listed at once, and each decision reaches its own call',
  {
    tools: [
      refund({ by: { role: "l'équipe \\ 1" } }),
      tool('mail', { effect: 'write', approval: { by: { role: "l'équipe \\ 1" } } }),
      tool('look'),
    ],
    script: [[call('refund', { cents: 1 }), call('refund', { cents: 2 }), call('mail'), call('look')], 'Done'],
  },
  async ({ expect, env, chat, decide, results, audit }) => {
    const role = "l'équipe \\ 1";
    const turn = await chat.send('Go');
    await expect.poll(() => collect(env.client.approvals.list({ role }))).toHaveLength(3);
    await expect.poll(() => audit('call_finished'), { message: 'the ungated call' }).toMatchObject([{ tool: 'look' }]);
    const listed = await collect(env.client.approvals.list({ role }));
    expect(listed).toMatchObject([
      { conversationId: chat.id, tool: 'refund', input: { cents: 1 } },
      { input: { cents: 2 } },
      { tool: 'mail' },
    ]);
    for (const [index, verdict] of [
      [2, 'approve'],
      [1, 'deny'],
      [0, 'approve'],
    ]) {
      expect((await decide(listed[index], verdict, { id: 'e', roles: [role] })).status).toBe('recorded');
    }
    await turn.result();
    expect(contents(await results())).toEqual([
      '{"cents":1}',
      expect.stringContaining('denied'),
      'mail done',
      'look done',
    ]);
    expect(await collect(env.client.approvals.list({ role }))).toEqual([]);
  },
);

scenario(
  'malformed, early, unauthorized and late decisions change nothing and are recorded; typed ones count',
  { tools: [refund()], script: [call('refund', { cents: 5 }), 'Done'] },
  async ({ expect, env, chat, handle, approvals, decide, audit, results }) => {
    const raw = (...payloads) =>
      env.client.temporal.workflowService.signalWorkflowExecution({
        namespace: 'default',
        workflowExecution: { workflowId: chat.id },
        signalName: 'decision',
        input: {
          payloads: payloads.map(([encoding, data]) => ({
            metadata: { encoding: Buffer.from(encoding) },
            data: Buffer.from(data),
          })),
        },
      });
    await handle.signal('decision', { approvalId: `${chat.id}~1`, verdict: 'approve', approver: finance() });
    const turn = await chat.send('Go');
    const [approval] = await approvals();
    const good = { approvalId: approval.id, verdict: 'approve', approver: finance() };

    await raw(['json/plain', '{not json']);
    await raw(['binary/unheard-of', 'x']);
    await raw(['json/plain', '{}'], ['json/plain', '\xff']);
    await raw();
    for (const bad of [
      null,
      7,
      [],
      'approve',
      { ...good, verdict: 'maybe' },
      { ...good, approver: {} },
      { ...good, inptu: { cents: 1 } },
    ]) {
      await handle.signal('decision', bad);
    }
    expect((await decide(approval, 'approve', { id: 'e-9', roles: ['sales'] })).status).toBe('not_allowed');
    expect((await env.client.approvals.decide('nonsense', good)).status).toBe('not_found');
    expect((await env.client.approvals.decide('nobody~1', good)).status).toBe('not_found');
    expect(await audit('attempt_started')).toEqual([]);

    await handle.signal('decision', {
      approval_id: ` ${approval.id}\n`,
      Verdict: ' Approved ',
      approver: { id: 'e-1', roles: 'finance' },
    });
    expect(await decide(approval, 'deny', finance('e-2'))).toMatchObject({
      status: 'already_settled',
      outcome: 'approved',
    });
    await turn.result();
    expect(contents(await results())).toEqual(['{"cents":5}']);
    const recorded = (await audit('decision')).map(({ result }) => result);
    expect(recorded.map(({ status }) => status)).toEqual([
      'not_found',
      ...Array(11).fill('invalid'),
      'not_allowed',
      'recorded',
      'already_settled',
    ]);
    expect(recorded.filter(({ status, detail }) => status !== 'recorded' && !detail)).toEqual([]);

    await chat.close();
    expect((await decide(approval, 'approve', finance())).status).toBe('already_settled');
  },
);

const verdicts = { 1: () => false, 2: () => true, 3: () => undefined, 4: () => Promise.reject(new Error('No rates.')) };
scenario(
  'a call is gated unless `when` clearly says no',
  {
    tools: [refund({ ...byFinance, when: ({ cents }) => verdicts[cents]() })],
    script: [[1, 2, 3, 4].map((cents) => call('refund', { cents }))],
  },
  async ({ expect, chat, approvals }) => {
    await chat.send('Go');
    expect((await approvals(3)).map(({ input }) => input.cents)).toEqual([2, 3, 4]);
    await chat.close();
  },
);

scenario(
  'two of a role are needed: not the requester, an outsider, another tenant or one member twice',
  {
    user: { id: 'e-0', tenant: 'north', roles: ['finance'] },
    tools: [refund({ by: { role: 'finance', count: 2 } })],
    script: [call('refund', { cents: 9 }), 'Done'],
  },
  async ({ expect, env, chat, approvals, decide, audit }) => {
    const member = (id, tenant = 'north') => ({ ...finance(id), tenant });
    const seenBy = async (approver) =>
      (await collect(env.client.approvals.list({ approver }))).filter((one) => one.conversationId === chat.id).length;
    const turn = await chat.send('Go');
    const [approval] = await approvals();
    await expect.poll(() => seenBy(member('e-1'))).toBe(1);
    for (const approver of [member('e-0'), { id: 'e-5', tenant: 'north' }, member('e-1', 'south'), finance('e-1')]) {
      expect([
        (await decide(approval, 'approve', approver)).status,
        (await decide(approval, 'deny', approver)).status,
      ]).toEqual(['not_allowed', 'not_allowed']);
      expect(await seenBy(approver)).toBe(0);
    }
    expect(await decide(approval, 'approve', member('e-1'), { reason: 'Checked' })).toMatchObject({
      status: 'recorded',
      outcome: 'pending',
    });
    expect((await decide(approval, 'approve', member('e-1'))).status).toBe('not_allowed');
    expect([await seenBy(member('e-1')), await seenBy(member('e-2'))]).toEqual([0, 1]);
    expect(await audit('attempt_started')).toEqual([]);
    expect((await decide(approval, 'approve', member('e-2'))).outcome).toBe('approved');
    await turn.result();
    expect((await audit('decision')).filter(({ result }) => result.status === 'recorded')).toMatchObject([
      { at: expect.stringMatching(/^20/), decision: { approver: { id: 'e-1' }, reason: 'Checked' } },
      { decision: { approver: { id: 'e-2' } } },
    ]);
  },
);

const tiers = [
  { by: 'user', describe: async ({ cents }, { user }) => `Refund ${cents} cents to ${user.id}` },
  { ...byFinance, when: ({ cents }, { user }) => cents > (user.id === 'vip' ? 1000 : 100) },
];
scenario(
  'every rule that applies must be met, and the preview says what will happen',
  { tools: [refund(tiers)], script: [call('refund', { cents: 500 }), 'Done'] },
  async ({ expect, chat, approvals, decide }) => {
    const turn = await chat.send('Go');
    const [approval] = await approvals();
    expect(approval).toMatchObject({
      preview: 'Refund 500 cents to test-user',
      needs: ['user', { role: 'finance', count: 1 }],
    });
    expect((await decide(approval, 'approve', { id: 'someone' })).status).toBe('not_allowed');
    expect((await decide(approval, 'approve', finance())).outcome).toBe('pending');
    expect((await decide(approval, 'approve', { id: 'test-user' })).outcome).toBe('approved');
    expect((await turn.result()).status).toBe('answered');
  },
);

scenario(
  'a call that the user must confirm never has a preview that was written for a role',
  {
    tools: [
      refund([
        { ...byFinance, when: ({ cents }) => cents > 100, describe: () => 'Fraud score 9' },
        { by: 'user', when: ({ cents }) => cents < 1000 },
      ]),
    ],
    script: [[5, 500, 5000].map((cents) => call('refund', { cents }))],
  },
  async ({ expect, chat, approvals }) => {
    await chat.send('Go');
    expect((await approvals(3)).map(({ preview }) => preview)).toEqual([undefined, undefined, 'Fraud score 9']);
    await chat.close();
  },
);

scenario(
  'a preview that fails leaves the exact arguments to decide on, and a definite no is shown',
  {
    tools: [
      refund({
        ...byFinance,
        describe: ({ cents }) => Promise.reject(cents === 5 ? new Error('Down.') : new ToolError('No such order.')),
      }),
    ],
    script: [[call('refund', { cents: 5 }), call('refund', { cents: 6 })]],
  },
  async ({ expect, chat, approvals }) => {
    await chat.send('Go');
    expect((await approvals(2)).map(({ preview, input }) => [preview, input.cents])).toEqual([
      [undefined, 5],
      ['This could not be previewed: No such order.', 6],
    ]);
    await chat.close();
  },
);

scenario(
  'an edit from 100 to 40 runs once with 40, the model is told, and the record keeps both',
  { tools: [refund()], script: [call('refund', { cents: 100 }), call('refund', { cents: 100 }), 'Done'] },
  async ({ expect, chat, approvals, decide, results, audit }) => {
    const turn = await chat.send('Go');
    const [approval] = await approvals();
    expect(await decide(approval, 'approve', finance(), { input: { cents: -1 } })).toMatchObject({
      status: 'invalid',
      detail: expect.stringContaining('cents'),
    });
    expect(await decide(approval, 'approve', finance(), { input: { cents: 40 } })).toMatchObject({
      status: 'recorded',
      outcome: 'approved',
    });
    await turn.result();
    expect(contents(await results())).toEqual([
      expect.stringMatching(/^{"cents":40}.*A person changed/s),
      expect.stringMatching(/^{"cents":40}.*not run a second time/s),
    ]);
    expect((await audit('call_requested'))[0].input).toEqual({ cents: 100 });
    expect((await audit('attempt_started')).map(({ input }) => input)).toEqual([{ cents: 40 }]);
  },
);

scenario(
  'an edit into a stricter rule gets a new id and no votes, and a vote for the old amount does not count',
  {
    tools: [refund([byFinance, { by: { role: 'finance', count: 2 }, when: ({ cents }) => cents > 100 }])],
    script: [call('refund', { cents: 40 }), 'Done'],
  },
  async ({ expect, chat, handle, approvals, decide, results, audit }) => {
    const turn = await chat.send('Go');
    const [old] = await approvals();
    // The second signal arrives while the edit is still being checked.
    await handle.signal('decision', {
      approvalId: old.id,
      verdict: 'approve',
      approver: finance('e-2'),
      input: { cents: 400 },
    });
    expect(await decide(old, 'approve', finance('e-1'))).toMatchObject({
      status: 'already_settled',
      outcome: 'replaced',
    });
    const [fresh] = await approvals();
    expect(fresh).toMatchObject({
      id: (await audit('decision'))[0].result.replacedBy,
      replaces: old.id,
      input: { cents: 400 },
      votes: [],
    });
    expect((await decide(fresh, 'approve', finance('e-2'))).outcome).toBe('pending');
    await decide(fresh, 'approve', finance('e-3'));
    await turn.result();
    expect(contents(await results())).toEqual([expect.stringMatching(/^{"cents":400}/)]);
  },
);

const withDefaults = z.object({ cents: z.coerce.number(), reference: z.string().default(() => randomUUID()) });
scenario(
  'what runs is what was approved: as parsed, with its defaults',
  {
    tools: [refund(byFinance, { inputSchema: withDefaults })],
    script: [call('refund', { cents: '7', extra: true }), 'Done'],
  },
  async ({ expect, chat, approvals, decide, results }) => {
    const turn = await chat.send('Go');
    const [approval] = await approvals();
    expect(approval.input).toEqual({ cents: 7, reference: expect.any(String) });
    await decide(approval, 'approve', finance());
    await turn.result();
    expect(JSON.parse((await results())[0].content)).toEqual(approval.input);
  },
);

scenario(
  'approvers are reminded, the approval expires, and a late approval is told why',
  {
    tools: [refund({ ...byFinance, expiresIn: '3s', remindEvery: '300ms' }, { secret: ['cents'] })],
    script: [call('refund', { cents: 5 }), 'Sorry'],
  },
  async ({ expect, chat, ask, decide, results, audit }) => {
    await ask();
    const [{ approval }] = await audit('approval_requested');
    expect(await decide(approval, 'approve', finance())).toMatchObject({
      status: 'already_settled',
      outcome: 'expired',
      detail: expect.stringContaining('expired'),
    });
    expect(contents(await results())).toEqual([expect.stringContaining('nobody approved it in time')]);
    const own = () => notices.filter((notice) => notice.approval?.conversationId === chat.id);
    await expect
      .poll(() =>
        own()
          .map(({ type }) => type)
          .join(),
      )
      .toMatch(/^approval_requested(,approval_reminder)+,approval_settled$/);
    expect(new Set(own().map((notice) => notice.approval.input.cents))).toEqual(new Set(['[secret]']));
    expect(new Set(own().map(({ id }) => id)).size).toBe(own().length);
  },
);

for (const [verdict, told] of [
  ['approve', '{\\"cents\\":5}'],
  ['deny', 'denied'],
]) {
  scenario(
    `a background approval lets the conversation go on, and its outcome (${verdict}) gets a turn of its own`,
    {
      tools: [refund({ ...byFinance, background: true })],
      script: [
        call('refund', { cents: 5 }),
        'It is waiting',
        call('refund', { cents: 5 }),
        'Still waiting',
        'Now it is settled',
      ],
    },
    async ({ expect, chat, ask, approvals, decide, results, requests, audit }) => {
      expect((await ask()).text).toBe('It is waiting');
      await chat.interrupt();
      expect((await ask('Well?')).text).toBe('Still waiting');
      expect(await results()).toMatchObject([
        { content: expect.stringContaining('waiting for approval') },
        { content: expect.stringContaining('already waiting') },
      ]);
      const open = await approvals();
      expect(open).toHaveLength(1);
      await decide(open[0], verdict, finance());
      await expect.poll(() => audit('turn_finished')).toHaveLength(3);
      expect((await chat.turn((await audit('turn_finished'))[2].turnId).result()).text).toBe('Now it is settled');
      expect(JSON.stringify(requests[4].messages.at(-1))).toContain(told);
      expect(await audit('attempt_started')).toHaveLength(verdict === 'approve' ? 1 : 0);
    },
  );
}

test.concurrent('a deploy that adds a rule gates a call that waits to be retried, and one that tightens a rule asks again', async ({
  expect,
}) => {
  const runs = [];
  const version = (approval, run) =>
    agent([
      refund(approval, { approval, retry: { maximumAttempts: 50, initialInterval: 300, backoffCoefficient: 1 }, run }),
    ]);
  const busy = () => {
    runs.push('busy');
    throw new ToolError('Busy.', { retry: true });
  };
  await using env = await testAgent(version(undefined, busy), { script: [call('refund', { cents: 5 }), 'Done'] });
  const chat = await env.start();
  const turn = await chat.send('Go');
  await expect.poll(() => runs).toContain('busy');

  await env.restartWorker(version(byFinance, () => runs.push('one')));
  const [first] = await env.waitForApprovals(chat);
  await env.restartWorker(version({ by: { role: 'finance', count: 2 } }, () => runs.push('two')));
  await env.client.approvals.decide(first.id, { verdict: 'approve', approver: finance() });
  const [second] = await env.waitForApprovals(chat);
  expect(second.needs).toEqual([{ role: 'finance', count: 2 }]);
  for (const id of ['e-1', 'e-2'])
    await env.client.approvals.decide(second.id, { verdict: 'approve', approver: finance(id) });

  await turn.result();
  expect(runs.filter((run) => run !== 'busy')).toEqual(['two']);
});

test.concurrent('an email beside a gated call is sent once across a restart, and the signed webhook is retried', async ({
  expect,
}) => {
  const [secret, deliveries] = ['a secret of some length', []];
  const hook = createServer(async (request, response) => {
    deliveries.push({ headers: request.headers, body: await text(request) });
    response.writeHead(deliveries.length === 1 ? 500 : 204).end();
  }).listen(0, '127.0.0.1');
  await once(hook, 'listening');
  let emails = 0;
  const markup = '<!channel> "quoted"\r\nX-Evil: 1';
  const tools = [
    tool('mail', { effect: 'write', run: () => `Email ${++emails}` }),
    refund({ ...byFinance, describe: () => markup }),
  ];
  const notify = webhookNotifier({ url: `http://127.0.0.1:${hook.address().port}/`, secret });
  await using env = await testAgent(
    { agents: [agent(tools)], notify },
    { script: [[call('mail'), call('refund', { cents: 5 })], 'Done'] },
  );
  const chat = await env.start({ id: `ticket é ${randomUUID()}` });
  const turn = await chat.send('Go');
  const [approval] = await env.waitForApprovals(chat);
  await expect.poll(() => deliveries).toHaveLength(2);
  await env.restartWorker();
  await env.client.approvals.decide(approval.id, { verdict: 'approve', approver: finance() });
  await turn.result();

  expect(contents(resultsOf([env.claude.requests[1].messages.at(-1)]))).toEqual(['Email 1', '{"cents":5}']);
  await expect.poll(() => deliveries).toHaveLength(3);
  hook.close().closeAllConnections();
  expect(deliveries.map(({ body }) => JSON.parse(body))).toMatchObject([
    { type: 'approval_requested', approval: { preview: markup } },
    { type: 'approval_requested' },
    { type: 'approval_settled', outcome: 'approved' },
  ]);
  expect(deliveries[0].headers['webhook-id']).toBe(deliveries[1].headers['webhook-id']);
  for (const { headers, body } of deliveries) {
    const signed = `${headers['webhook-id']}.${headers['webhook-timestamp']}.${body}`;
    expect(headers['webhook-signature']).toBe(`v1,${createHmac('sha256', secret).update(signed).digest('base64')}`);
  }
});
