import { askUser, clientTool, defineBudget, defineGuard, waitFor } from 'steadyhand';
import { z } from 'zod';
import { collect, finance, tool } from '../support/agents.ts';
import { poll } from '../support/poll.ts';
import { reset, scheduling } from '../support/reset.ts';
import { latch, stage } from '../support/stage.ts';
import { eventsOf, outcomesOf, reportOf, waitingCalls, withCommandedModel } from '../support/waking.ts';

const notices = [];
const scenario = withCommandedModel(stage({ notify: (notice) => void notices.push(notice) }));
const job = (wait = {}, options = {}) => tool('job', { effect: 'write', run: () => waitFor(wait), ...options });
const USER = { id: 'test-user' };

const reporting = job(
  {},
  {
    secret: ['pin'],
    inputSchema: z.object({ pin: z.string() }),
    run({ pin }, { progress }) {
      progress(`Sending ${pin}`);
      progress('Half way');
      progress('Sent');
      return waitFor({ expiresIn: '3 days' });
    },
  },
);
scenario(
  'a call waits for its completion, and reports progress',
  { tools: [reporting] },
  async ({ expect, env, chat }) => {
    const turn = await chat.send('job {"pin":"hunter-2222"}');
    const [waiting] = await waitingCalls(chat);
    expect(waiting).toMatchObject({ tool: 'job', kind: 'job', turnId: turn.id, background: false });
    expect(JSON.stringify(waiting)).not.toContain('hunter');
    expect(Date.parse(waiting.expiresAt) - Date.parse(waiting.since)).toBe(3 * 86_400_000);
    expect((await chat.state()).status).toBe('waiting');
    await poll(async () => (await collect(env.client.calls.list())).map(({ callId }) => callId)).toContain(
      waiting.callId,
    );
    await poll(async () => (await waitingCalls(chat))[0].progress).toBe('Sent');
    await env.client.calls.progress(waiting.completionId, 'At the vendor');

    expect(await env.client.calls.complete(` ${waiting.completionId}\n`, { result: { ok: true } })).toEqual({
      status: 'recorded',
    });
    expect(await turn.result()).toMatchObject({ status: 'answered', text: 'Read: {"ok":true}' });
    const progress = (await eventsOf(chat, 'call_progress')).map(({ text }) => text);
    expect(progress).toEqual([expect.stringMatching(/^Sending (?!.*hunter)/), 'Sent', 'At the vendor']);
  },
);

scenario('a completion that is wrong in any way changes nothing', { tools: [job()] }, async (scene) => {
  const { expect, env, chat, handle, agentName } = scene;
  const turn = await chat.send('job {}');
  const [{ completionId }] = await waitingCalls(chat);
  const other = await env.start({ agent: agentName });
  const status = async (completion, id = completionId) => (await env.client.calls.complete(id, completion)).status;
  const circular = {};
  circular.self = circular;
  const { historyLength } = await handle.describe();
  const malformed = [undefined, 'done', {}, { result: 1, error: 'No.' }, { error: {} }, { error: ' ' }, { reslt: 1 }];
  const unsendable = ['x'.repeat(300_000), circular, 1n, Number.NaN].map((result) => ({ result }));
  for (const completion of [...malformed, ...unsendable]) expect(await status(completion)).toBe('invalid');
  expect((await handle.describe()).historyLength).toBe(historyLength);
  const foreign = [
    completionId.replace(chat.id, other.id),
    completionId.replace(chat.id, 'nobody'),
    `${completionId}0`,
  ];
  for (const id of [...foreign, '', 'plain', 7]) expect(await status({ result: 1 }, id)).toBe('not_found');
  expect(await status({ result: 1, by: USER }), "A job is not the user's to complete").toBe('not_found');
  await env.client.temporal.workflow.getHandle(other.id).signal('completion', { completionId, result: 1 });
  for (const payload of [null, 'done', [], { completionId }, { completionId, result: 'x'.repeat(300_000) }])
    await handle.signal('completion', payload);
  await waitingCalls(chat);

  await handle.signal('Completion', { completion_id: completionId, Result: 'first' });
  expect(await status({ result: 'second' })).toBe('already_settled');
  expect((await turn.result()).text).toBe('Read: first');
  expect(await status({ error: 'Too late.' })).toBe('already_settled');
  await chat.close();
  await handle.result();
  expect([await status({ result: 1 }), await status({ result: 1 }, `${completionId}0`)]).toEqual([
    'already_settled',
    'not_found',
  ]);
  expect(await outcomesOf(chat)).toEqual(['job ok']);
});

for (const [ending, end] of [
  ['returned', () => waitFor()],
  ['failed', () => Promise.reject(new Error('The connection broke.'))],
]) {
  const [started, completed] = [latch(), latch()];
  const run = async (_, { completionId }) => {
    started.open(completionId);
    await completed.opened;
    return end();
  };
  scenario(
    `a completion counts that comes before run has ${ending}`,
    { tools: [job({}, { run })] },
    async ({ expect, env, chat }) => {
      const turn = await chat.send('job {}');
      expect(await env.client.calls.complete(await started.opened, { result: 'early' })).toEqual({
        status: 'recorded',
      });
      completed.open();
      expect(await turn.result()).toMatchObject({ text: 'Read: early', unknownWrites: [] });
    },
  );
}

const spends = [{ budget: defineBudget({ name: 'jobs', per: 'user', limit: 10 }), amount: () => 6 }];
scenario(
  'a waiting write holds its budget, and an error releases it',
  { tools: [job({}, { spends })], user: { id: 'spender' } },
  async ({ expect, env, chat }) => {
    const standing = () => env.client.budgets.get('jobs', { user: { id: 'spender' } });
    const turn = await chat.send('job {}');
    const [{ completionId }] = await waitingCalls(chat);
    expect(await standing()).toMatchObject({ reserved: 6, spent: 0 });
    await env.client.calls.complete(completionId, { error: 'The photo is blurred.' });
    expect((await turn.result()).text).toBe('Read: The photo is blurred.');
    expect([await outcomesOf(chat), await standing()]).toMatchObject([['job error'], { reserved: 0, spent: 0 }]);
  },
);

for (const [kind, options, outcome] of [
  ['read', { effect: 'read' }, 'expired'],
  ['write', {}, 'unknown'],
  ['write that was applied', { reconcile: () => ({ status: 'applied', result: 'Found.' }) }, 'ok'],
  ['write that was not applied', { reconcile: () => ({ status: 'not_applied' }), settleTime: 10 }, 'expired'],
  ['write that is cancelled', { cancel: () => ({ status: 'not_applied' }) }, 'expired'],
  ['write whose cancel throws', { cancel: () => Promise.reject(new Error('No route.')) }, 'unknown'],
]) {
  const ids = [];
  const run = (_, { completionId }) => ids.push(completionId) && waitFor({ expiresIn: 50 });
  scenario(
    `on expiry a ${kind} is ${outcome}, and is not run again`,
    { tools: [job({}, { ...options, run })] },
    async ({ expect, env, chat, ask }) => {
      const { unknownWrites } = await ask('job {}');
      expect(unknownWrites.map(({ cause }) => cause)).toEqual(outcome === 'unknown' ? ['not_completed'] : []);
      expect(await env.client.calls.complete(ids[0], { result: 'late' })).toMatchObject({ status: 'already_settled' });
      expect([await outcomesOf(chat), ids.length]).toEqual([[`job ${outcome}`], 1]);
    },
  );
}

const cancelled = [];
const cancel = (_, { completionId }) => cancelled.push(completionId) && { status: 'not_applied' };
scenario('an interrupt cancels the job', { tools: [job({}, { cancel })] }, async ({ expect, chat }) => {
  const turn = await chat.send('job {}');
  const [{ completionId }] = await waitingCalls(chat);
  await chat.interrupt();
  expect((await turn.result()).status).toBe('interrupted');
  expect([cancelled, await outcomesOf(chat)]).toEqual([[completionId], ['job not_run']]);
});

scenario(
  'an interrupted write that cannot be cancelled goes on, and is reported',
  { tools: [job()] },
  async ({ expect, env, chat }) => {
    const turn = await chat.send('job {}');
    await waitingCalls(chat);
    await chat.interrupt();
    expect((await turn.result()).status).toBe('interrupted');
    const [{ completionId, callId, background }] = await waitingCalls(chat);
    await env.client.calls.complete(completionId, { result: 'Paid.' });
    expect([background, (await reportOf(chat, callId)).text]).toEqual([true, expect.stringContaining('Paid.')]);
  },
);

for (const [how, stop] of [
  ['closed', ({ chat }) => chat.close()],
  ['terminated', ({ handle }) => handle.terminate()],
]) {
  scenario(`a write that waits when its conversation is ${how} is unknown`, { tools: [job()] }, async (scene) => {
    const turn = await scene.chat.send('job {}');
    await waitingCalls(scene.chat);
    await stop(scene);
    scene.expect((await turn.result()).unknownWrites).toHaveLength(1);
    scene.expect(await scene.chat.state()).toMatchObject({ status: 'closed', waitingCalls: [] });
  });
}

scenario(
  'a call in the background is reported in a turn of its own',
  { tools: [job({ background: true })] },
  async ({ expect, env, chat, ask }) => {
    expect((await ask('job {}')).text).toContain('goes on in the background');
    expect((await ask('job {}')).text).toContain('already under way');
    const [{ completionId, callId }] = await waitingCalls(chat);
    await env.client.calls.complete(completionId, { result: 'Verified.' });
    const { text } = await reportOf(chat, callId);
    expect(text).toMatch(/has ended.* \| Verified\.$/);
    await poll(() => notices.find(({ conversationId }) => conversationId === chat.id)).toMatchObject({
      type: 'answer',
      cause: 'call',
      text,
    });
  },
);

const starts = [];
const counted = job({}, { run: (_, { completionId }) => starts.push(completionId) && waitFor() });
scenario('a reset to before a job was started does not start it again', { tools: [counted] }, async (scene) => {
  const { expect, chat } = scene;
  const turn = await chat.send('job {}');
  await waitingCalls(chat);
  await reset(scene, scheduling('tool.job'));
  expect([(await turn.result()).unknownWrites.length, starts.length]).toEqual([1, 1]);
});

const noCards = defineGuard({
  name: 'no-cards',
  message: ({ text }) =>
    text.includes('swear') ? { block: 'Be kind.' } : { replace: text.replace(/\d{16}/, '[card]') },
});
const pay = tool('pay', {
  effect: 'write',
  inputSchema: z.object({ to: z.string() }),
  sources: { to: [{ from: 'user' }] },
});
scenario(
  "an answer is checked and guarded, and counts as the user's words",
  { tools: [askUser(), pay], guards: [noCards] },
  async ({ expect, env, chat, ask }) => {
    const turn = await chat.send('ask_user {"question":"To whom?"}');
    const [{ completionId, kind, input }] = await waitingCalls(chat);
    expect([kind, input]).toEqual(['question', { question: 'To whom?' }]);
    const answer = (result, by = USER) => env.client.calls.complete(completionId, { result, by });
    for (const stranger of [{ id: 'other' }, { ...USER, tenant: 'other' }])
      expect((await answer('Me', stranger)).status).toBe('not_found');
    for (const result of [' ', {}, ['a'], null]) expect((await answer(result)).status).toBe('invalid');
    expect(await answer('I swear')).toEqual({ status: 'invalid', detail: 'Be kind.' });
    expect(await answer({ answer: 'Alma, 4111111111111111' })).toEqual({ status: 'recorded' });
    expect((await turn.result()).text).toBe('Read: Alma, [card]');
    expect((await ask('pay {"to":"\\u0041lma"}')).text).toBe('Read: pay done');
    await poll(() => notices.filter(({ conversationId }) => conversationId === chat.id)).toMatchObject([
      { type: 'question' },
    ]);
  },
);

scenario(
  "a choice is matched as typed, and is the model's word, not the user's",
  { tools: [askUser(), pay] },
  async ({ expect, env, chat, ask }) => {
    const turn = await chat.send('ask_user {"question":"To whom?","choices":["\\u0041lma B","Cy"]}');
    const [{ completionId }] = await waitingCalls(chat);
    const answer = (result) => env.client.calls.complete(completionId, { result });
    expect(await answer('Di')).toEqual({ status: 'invalid', detail: 'The answer must be one of: "Alma B", "Cy".' });
    const both = await Promise.all([answer(' alma  b\r\n'), answer('ALMA B')]);
    expect(both.map(({ status }) => status).sort()).toEqual(['already_settled', 'recorded']);
    expect((await turn.result()).text).toBe('Read: Alma B');
    await ask('pay {"to":"\\u0041lma B"}');
    expect(await outcomesOf(chat)).toEqual(['ask_user ok', 'pay rejected']);
  },
);

const locate = clientTool({
  name: 'locate',
  description: 'Where the user is.',
  inputSchema: z.object({}),
  resultSchema: z.object({ city: z.string() }),
});
scenario("a client tool's result is validated, and untrusted", { tools: [locate] }, async ({ expect, env, chat }) => {
  const turn = await chat.send('locate {}');
  const [{ completionId, kind }] = await waitingCalls(chat);
  const complete = (result) => env.client.calls.complete(completionId, { result, by: USER });
  expect([kind, await complete({ city: 5 })]).toMatchObject([
    'client_tool',
    { status: 'invalid', detail: expect.stringMatching(/city/) },
  ]);
  await complete({ city: 'Oslo', extra: 'dropped' });
  expect([(await turn.result()).text, (await chat.state()).untrusted]).toEqual(['Read: {"city":"Oslo"}', ['locate']]);
});

scenario(
  'a call cannot be completed while it waits for approval',
  {
    tools: [
      job(
        {},
        {
          approval: { by: { role: 'finance' }, describe: (_, { completionId }) => completionId },
        },
      ),
    ],
  },
  async ({ expect, env, chat, approvals, decide }) => {
    const turn = await chat.send('job {}');
    const [approval] = await approvals();
    expect((await env.client.calls.complete(approval.preview, { result: 'Paid.' })).status).toBe('not_found');
    await decide(approval, 'approve', finance());
    expect(await waitingCalls(chat)).toMatchObject([{ completionId: approval.preview }]);
    await env.client.calls.complete(approval.preview, { result: 'Paid.' });
    expect((await turn.result()).text).toBe('Read: Paid.');
  },
);
