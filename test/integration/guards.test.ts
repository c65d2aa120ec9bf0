import { randomUUID } from 'node:crypto';
import { agentTool } from 'steadyhand';
import { call, fault, testAgent } from 'steadyhand/testing';
import { test } from 'vitest';
import { z } from 'zod';
import { agent, collect, finance, tool } from '../support/agents.ts';
import { reset, scheduling } from '../support/reset.ts';
import { stage } from '../support/stage.ts';

let fetches = 0;
const scenario = stage({ credentials: () => (fetches++ === 0 ? { key: 'k' } : Promise.reject(new Error('Down.'))) });

const renaming = z
  .object({ payee_id: z.string(), card_pin: z.string() })
  .transform((given) => ({ payeeId: given.payee_id, cardPin: given.card_pin }));
scenario(
  'a transform that renames arguments switches off neither sources nor secret',
  {
    tools: [
      tool('payees', { run: () => [{ id: 'p-1' }] }),
      tool('pay', {
        effect: 'write',
        inputSchema: renaming,
        sources: { payee_id: ['payees'] },
        secret: ['card_pin'],
        run: ({ payeeId }) => payeeId,
      }),
    ],
    script: [
      call('payees'),
      ['p-666', 'p-1'].map((payee_id) => call('pay', { payee_id, card_pin: 'pin-4821' })),
      'Done',
    ],
  },
  async ({ expect, ask, chat, audit }) => {
    await ask();
    expect((await audit('call_finished')).map(({ outcome }) => outcome)).toEqual(['ok', 'rejected', 'ok']);
    expect(JSON.stringify(await collect(chat.audit()))).not.toContain('pin-4821');
  },
);

const stamped = z.object({ cents: z.int(), reference: z.string().default(() => randomUUID()) });
const pay = () => call('pay', { cents: 5 });
scenario(
  'a computed default does not hide a repeat',
  { tools: [tool('pay', { effect: 'write', inputSchema: stamped })], script: [[pay(), pay()], pay(), 'Done'] },
  async ({ expect, ask, audit }) => {
    await ask();
    expect((await audit('call_finished')).map(({ outcome }) => outcome)).toEqual(['ok', 'repeat', 'repeat']);
  },
);

const twice = async (_, { credentials }) => [await credentials(), await credentials()].length;
scenario(
  'credentials cannot fail between two steps of a write',
  { tools: [tool('pay', { effect: 'write', run: twice })], script: [pay(), 'Done'] },
  async ({ expect, ask, audit }) => {
    await ask();
    expect(await audit('call_finished')).toMatchObject([{ outcome: 'ok', attempts: 1 }]);
  },
);

scenario(
  'signals nested too deep are refused, and an attachment that is gone becomes a notice',
  { script: ['Fine'] },
  async ({ expect, env, chat, handle, audit, requests }) => {
    const deep = `${'['.repeat(30_000)}${']'.repeat(30_000)}`;
    const decision = `{"approvalId":"a","verdict":"approve","approver":"e","input":{"a":${deep}}}`;
    for (const [signalName, json] of [
      ['decision', decision],
      ['decision', JSON.stringify(decision)],
      ['message', `{"content":${deep}}`],
    ]) {
      const input = { payloads: [{ metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from(json) }] };
      await env.client.temporal.workflowService.signalWorkflowExecution({
        namespace: 'default',
        workflowExecution: { workflowId: chat.id },
        signalName,
        input,
      });
    }
    await handle.signal('message', { messageId: 'm', content: { segments: ['gone'], bytes: 1 } });
    expect((await chat.turn('m').result()).text).toBe('Fine');
    expect(requests[0].messages).toEqual([{ role: 'user', content: expect.stringContaining('no longer stored') }]);
    expect((await audit('decision')).map(({ result }) => result.status)).toEqual(['invalid', 'invalid']);
  },
);

scenario(
  'a stuck conversation does not hide the approvals of the others',
  { tools: [tool('pay', { effect: 'write', approval: { by: { role: 'audit' } } })], script: [pay(), pay()] },
  async ({ expect, env, chat, approvals, agentName }) => {
    const stuck = await env.start({ agent: agentName });
    await Promise.all([chat.send('Go'), stuck.send('Go')]);
    await Promise.all([approvals(), env.waitForApprovals(stuck)]);
    const listed = async () =>
      (await collect(env.client.approvals.list({ role: 'audit' }))).map(({ conversationId }) => conversationId);
    await expect.poll(listed).toHaveLength(2);
    const metadata = {
      encoding: Buffer.from('binary/steadyhand-encrypted-v1'),
      'encryption-key-id': Buffer.from('lost'),
    };
    await env.client.temporal.workflowService.signalWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: stuck.id },
      signalName: 'refresh',
      input: { payloads: [{ metadata }] },
    });
    expect(await listed()).toEqual([chat.id]);
    await Promise.all([env.client.temporal.workflow.getHandle(stuck.id).terminate(), chat.close()]);
  },
);

scenario(
  'a reset of a closed conversation does not record its payment as not run',
  { tools: [tool('pay', { effect: 'write', approval: { by: { role: 'finance' } } })], script: [pay(), 'Done'] },
  async (scene) => {
    const { expect, chat, handle, approvals, decide, audit } = scene;
    const turn = await chat.send('Go');
    await decide((await approvals())[0], 'approve', finance());
    await turn.result();
    await chat.close();
    await handle.result();
    await reset(scene, scheduling('tool.pay'));
    expect(await chat.turn(turn.id).result()).toMatchObject({
      status: 'interrupted',
      unknownWrites: [{ cause: 'reset' }],
    });
    expect(await audit('call_finished')).toMatchObject([{ outcome: 'unknown' }]);
  },
);

test.concurrent('a sub-agent gets on in the smallest runs, and a reset remembers it even if it did not finish', async ({
  expect,
}) => {
  let payments = 0;
  const clerk = agent([tool('pay', { effect: 'write', run: () => ++payments })], { name: 'clerk' });
  const delegating = () => call('clerk', { task: 'Pay' });
  await using env = await testAgent(
    { agents: [agent([agentTool({ agent: clerk, description: 'Pays.' })])], eventsPerRun: 1 },
    { script: [delegating(), pay(), 'Paid', 'Done'] },
  );
  expect((await env.ask('Go')).text).toBe('Done');

  await env.restartWorker(agent([agentTool({ agent: clerk, description: 'Pays.' })]));
  env.claude.add(delegating(), pay(), fault.status(401), 'Sorry', delegating(), 'Blocked');
  const { conversation: chat, turnId } = await env.ask('Go');
  await reset({ env, chat, handle: env.client.temporal.workflow.getHandle(chat.id) }, scheduling('model'));
  expect(await chat.turn(turnId).result()).toMatchObject({
    text: 'Blocked',
    unknownWrites: [{ tool: 'clerk', cause: 'reset' }],
  });
  expect(payments).toBe(2);
});
