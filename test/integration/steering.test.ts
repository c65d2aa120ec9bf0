import { agentTool, askUser, defineGuard, withdrawCall } from 'steadyhand';
import { call, testAgent } from 'steadyhand/testing';
import { test } from 'vitest';
import { agent, collect, finance, tool } from '../support/agents.ts';
import { commanded, newsIn } from '../support/commanded-model.ts';
import { poll } from '../support/poll.ts';
import { latch, stage } from '../support/stage.ts';
import { outcomesOf, reportOf, waitingCalls, withCommandedModel } from '../support/waking.ts';

const scenario = withCommandedModel(stage());
const STEER = { whenBusy: 'steer' };
const pay = (count = 1) => tool('pay', { effect: 'write', approval: { by: { role: 'finance', count } } });

/** The commanded model, held back before it answers a message that matches. */
function heldAt(pattern) {
  const [reached, released] = [latch(), latch()];
  const script = async (request) => {
    if (pattern.test(newsIn(request).at(-1))) {
      reached.open();
      await released.opened;
    }
    return commanded(request);
  };
  return { script, reached: reached.opened, release: released.open };
}

const [running, finished] = [latch(), latch()];
const slow = tool('slow', { effect: 'write', run: () => running.open() ?? finished.opened });
scenario(
  'a running call finishes, and the model reads the message in the same turn',
  { tools: [slow] },
  async ({ expect, chat }) => {
    const first = await chat.send('slow {}');
    await running.opened;
    const second = await chat.send('Make it 20 instead', { ...STEER, context: 'On the page of A17.' });
    finished.open('Done.');
    const result = await second.result();
    expect(result).toMatchObject({
      turnId: first.id,
      text: expect.stringMatching(/^Read: Done\. \| .*A17.* \| Make it 20 instead$/),
    });
    expect(await first.result()).toEqual(result);
    const types = (await collect(second.events())).filter(({ cursor }) => cursor).map(({ type }) => type);
    expect(types).toEqual(['message', 'joined', 'reply', 'turn_finished']);
  },
);

scenario('with no turn under way, it is a message like any other', {}, async ({ expect, ask }) => {
  expect(await ask('Hello', { ...STEER, messageId: 'm' })).toMatchObject({ turnId: 'm', text: 'Read: Hello' });
});

const planning = heldAt(/^send/);
scenario(
  'a write that was planned before the message does not run',
  { tools: [tool('send', { effect: 'write' }), tool('look')], script: planning.script },
  async ({ expect, chat }) => {
    const turn = await chat.send('send {}\nlook {}');
    await planning.reached;
    await chat.send('No, wait', STEER);
    planning.release();
    expect((await turn.result()).text).toMatch(/send was not run.* \| look done \| No, wait$/);
  },
);

const asking = heldAt(/news/);
scenario(
  '"any news?" costs no votes, and holds the call only until it is answered',
  { tools: [pay(2)], script: asking.script },
  async ({ expect, chat, approvals, decide }) => {
    await chat.send('pay {}');
    const [approval] = await approvals();
    await decide(approval, 'approve', finance('e-1'));
    const turn = await chat.send('Any news?', STEER);
    await asking.reached;
    expect(await approvals()).toMatchObject([
      { id: approval.id, votes: [{}], held: true, userSaid: [{ text: 'Any news?' }] },
    ]);
    expect(await decide(approval, 'approve', finance('e-2'))).toMatchObject({ status: 'recorded', outcome: 'pending' });
    expect(await outcomesOf(chat)).toEqual([]);
    asking.release();
    expect((await turn.result()).status).toBe('answered');
    expect((await reportOf(chat, approval.callId)).text).toContain('pay done');
  },
);

const cancelling = heldAt(/^withdraw_call/);
scenario(
  '"wait, cancel that" is heard in time, though staff approve meanwhile',
  { tools: [pay(), withdrawCall()], script: cancelling.script },
  async ({ expect, chat, approvals, decide }) => {
    await chat.send('pay {}');
    const [approval] = await approvals();
    const turn = await chat.send('withdraw_call {"callId":"LAST_CALL"}', STEER);
    await cancelling.reached;
    await decide(approval, 'approve', finance());
    cancelling.release();
    expect((await turn.result()).text).toContain('is withdrawn, and will not run');
    expect((await outcomesOf(chat)).sort()).toEqual(['pay not_run', 'withdraw_call ok']);
    expect((await chat.state()).status).toBe('idle');
  },
);

const noCards = defineGuard({
  name: 'no-cards',
  message: ({ text }) => ({ replace: text.replace(/\d{16}/, '[card]') }),
});
scenario(
  'approvers see a queued message as the guards leave it, and the user can withdraw',
  { tools: [pay()], guards: [noCards] },
  async ({ expect, env, chat, approvals, decide, agentName }) => {
    const turn = await chat.send('pay {}');
    const [approval] = await approvals();
    await chat.send('Cancel that, on 4111111111111111!');
    await chat.send(`Long ${'x'.repeat(100_000)}`);
    await poll(async () => (await env.client.approvals.get(approval.id)).userSaid).toMatchObject([
      { text: 'Cancel that, on [card]!', unread: true },
      { text: `Long ${'x'.repeat(995)}…` },
    ]);
    const other = await env.start({ agent: agentName });
    for (const id of [approval.id, 'plain', 'nobody~a1']) expect((await other.withdraw(id)).status).toBe('not_found');
    expect([await chat.withdraw(approval.id), await chat.withdraw(approval.id)]).toMatchObject([
      { status: 'recorded' },
      { status: 'already_settled' },
    ]);
    expect((await decide(approval, 'approve', finance())).status).toBe('already_settled');
    expect((await turn.result()).text).toContain('the user withdrew the request');
  },
);

scenario('a message passes over an open question', { tools: [askUser()] }, async ({ expect, chat, ask }) => {
  await chat.send('ask_user {"question":"Which?"}');
  await waitingCalls(chat);
  expect((await ask('The red one', STEER)).text).toMatch(/did not answer this question.* \| The red one$/);
});

test.concurrent("a sub-agent's approval shows the message, is held by it, and can be withdrawn", async ({ expect }) => {
  const held = heldAt(/^Stop/);
  const script = (request) =>
    newsIn(request).at(-1) === 'Go' ? call('inner', { task: 'pay {}' }) : held.script(request);
  const inner = agentTool({ agent: agent([pay()], { name: 'inner' }), description: 'Pays.' });
  await using env = await testAgent(agent([inner]), { script });
  const chat = await env.start();
  await chat.send('Go');
  const [{ id }] = await env.waitForApprovals(chat);
  const turn = await chat.send('Stop that', STEER);
  await held.reached;
  await poll(() => env.client.approvals.get(id)).toMatchObject({ held: true, userSaid: [{ text: 'Stop that' }] });
  expect((await env.client.approvals.decide(id, { verdict: 'approve', approver: finance() })).outcome).toBe('pending');
  expect(await chat.withdraw(id)).toMatchObject({ status: 'recorded' });
  held.release();
  await turn.result();
  await poll(async () => JSON.stringify((await chat.transcript()).at(-1))).toMatch(/the user withdrew/);
});
