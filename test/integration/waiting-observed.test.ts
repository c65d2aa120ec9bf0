import { once } from 'node:events';
import { createServer } from 'node:http';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { askUser, followUp, waitFor } from 'steadyhand';
import { call, testAgent } from 'steadyhand/testing';
import { expect, test } from 'vitest';
import { agent, collect, tool } from '../support/agents.ts';
import { poll } from '../support/poll.ts';

test('an operator sees each wait, can end it with the signal shown, and finds it in audit, log, metrics and notices', async () => {
  const probe = createServer();
  await once(probe.listen(0, '127.0.0.1'), 'listening');
  const bindAddress = `127.0.0.1:${probe.address().port}`;
  await once(probe.close(), 'close');
  const [logged, notices] = [[], []];
  Runtime.install({
    logger: new DefaultLogger('INFO', ({ message, meta }) => meta?.conversationId && logged.push({ message, ...meta })),
    telemetryOptions: { metrics: { prometheus: { bindAddress } } },
  });
  const tools = [
    tool('scan', { run: () => waitFor({ background: true }) }),
    tool('pay', { effect: 'write', approval: { by: { role: 'finance' } } }),
    askUser(),
    followUp(),
  ];
  const helper = agent(tools, { context: () => 'private turn context' });
  await using env = await testAgent(
    { agents: [helper], notify: (notice) => notices.push(notice) },
    {
      script: [
        [
          call('scan'),
          call('schedule_follow_up', { at: '2 days', note: 'Ask `<b>`.' }),
          call('ask_user', { question: 'Sure?' }),
        ],
        call('pay'),
        'Still pending.',
        'Scanned.',
      ],
    },
  );
  const [chat, operator] = [await env.start(), { id: 'ops-2' }];
  const handle = env.client.temporal.workflow.getHandle(chat.id);
  const details = async () => (await handle.query('__temporal_workflow_metadata')).currentDetails;
  const signalAfter = async (words) => JSON.parse(/```json\n(.*?)```/s.exec((await details()).split(words)[1])[1]);
  const settled = () => poll(async () => (await chat.state()).turnId).toBeUndefined();

  const turn = await chat.send('private message', { context: 'private message context' });
  const [job] = await env.waitForCalls(chat, 2);
  await env.client.calls.progress(job.completionId, 'private progress');
  await poll(details).toContain('- Progress: `"private progress"`');
  await poll(details).toMatch(/follow-up is due at .* UTC\*\*: `"Ask \\u0060\\u003cb/);
  await handle.signal('completion', await signalAfter('Waiting for the user to answer `ask_user`'));
  const [approval] = await env.waitForApprovals(chat);
  await chat.send('private steering', { whenBusy: 'steer', messageId: 'steer' });
  await turn.result();
  expect(await details()).toContain('**The user has since written**: `["private steering"]`');
  await chat.withdraw(approval.id, { operator });
  await env.client.calls.complete(job.completionId, { result: 'private', by: { id: 'mallory' } });
  await handle.signal('completion', { ...(await signalAfter('Waiting for the job of `scan`')), operator });
  await poll(() => notices.map(({ type }) => type)).toContain('answer');
  await settled();
  await handle.signal('unschedule', await signalAfter('is due at'));
  await chat.tell('private event', { reply: false, operator });
  await expect(chat.tell('Hi', { operator: {} })).rejects.toThrow('operator must name who acts');
  await chat.tell('private later event', { at: Date.now() + 86_400_000, messageId: 'later' });
  await chat.handOff({ to: { role: 'support' }, operator });
  const saying = await signalAfter('With staff of the role `"support"`');
  await chat.say('private words', { by: { id: 'e-9' } }).catch(() => undefined);
  await handle.signal('say', { ...saying, text: 'private staff message' });
  await poll(details).toContain('- Last answered by: `"YOUR-ID"`');
  await chat.handBack({ by: saying.by, note: 'private note' });

  const audit = await collect(chat.audit());
  const receipts = [
    ['completion', 'test-user', 'recorded'],
    ['withdraw', 'ops-2', 'recorded'],
    ['completion', 'mallory', 'not_found'],
    ['completion', 'ops-2', 'recorded'],
    ['unschedule', undefined, 'recorded'],
    ['tell', 'ops-2', 'recorded'],
    ['tell', undefined, 'recorded'],
    ['hand_off', 'ops-2', 'recorded'],
    ['say', 'e-9', 'not_allowed'],
    ['say', 'YOUR-ID', 'recorded'],
    ['hand_back', 'YOUR-ID', 'recorded'],
  ];
  const audited = audit.filter(({ type }) => type === 'receipt');
  expect(audited.map(({ request, by, result }) => [request, by?.id, result.status])).toEqual(receipts);
  for (const record of [
    { type: 'call_waiting', tool: 'scan' },
    { type: 'joined', turnId: 'steer', into: turn.id },
    { type: 'turn_finished', turnId: turn.id, joined: ['steer'] },
    { type: 'approval_settled', outcome: 'withdrawn' },
    { type: 'scheduled', turnId: 'later' },
    { type: 'told', from: 'backend' },
    { type: 'handed_off' },
    { type: 'staff_message', by: { id: 'YOUR-ID' } },
    { type: 'handed_back', by: { id: 'YOUR-ID' } },
  ])
    expect(audit).toContainEqual(expect.objectContaining(record));

  const requests = () => logged.filter(({ message }) => message === 'Request received');
  await poll(() => requests().map(({ request, byId, status }) => [request, byId, status])).toEqual(receipts);
  expect(logged.map(({ message }) => message)).toEqual(
    expect.arrayContaining(['Call waiting', 'Turn steered', 'Event delivered', 'Handed off', 'Handed back']),
  );
  await poll(() => notices.map(({ type }) => type).filter((type) => !type.startsWith('approval'))).toEqual([
    'question',
    'answer',
    'handed_off',
    'hand_off_message',
    'handed_back',
  ]);
  const scrape = async () => (await fetch(`http://${bindAddress}/metrics`)).text();
  await poll(scrape).toMatch(/^steadyhand_interventions\{.*kind="handed_back".* 1$/m);
  const scraped = await scrape();
  expect(scraped).toMatch(/^steadyhand_interventions\{.*kind="scheduled".* 2$/m);
  expect(scraped).toMatch(/^steadyhand_requests\{(?=.*request="say")(?=.*status="not_allowed").* 1$/m);
  expect(scraped).toMatch(/^steadyhand_call_wait_seconds_count\{.*tool="scan".* 1$/m);
  expect(JSON.stringify([audit, logged, notices]) + scraped).not.toContain('private');
});
