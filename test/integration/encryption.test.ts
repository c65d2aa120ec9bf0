import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { promisify } from 'node:util';
import { serve } from '@hono/node-server';
import { ToolError } from 'steadyhand';
import { connect } from 'steadyhand/client';
import { createCodecServer } from 'steadyhand/server';
import { call, reply, testAgent } from 'steadyhand/testing';
import { createWorker } from 'steadyhand/worker';
import { expect, test } from 'vitest';
import { findTemporalCli } from '../../workers/temporal-cli.ts';
import { agent, collect, decoded, finance, tool } from '../support/agents.ts';

const key = (id) => `${id}:${randomBytes(32).toString('base64')}`;
const [ONE, TWO] = [key('one'), key('two')];
const MARK = 'classified';
const pay = tool('pay', {
  effect: 'write',
  approval: { by: { role: 'finance' }, describe: () => `${MARK} preview` },
  run: (_, { token }) => token().then(() => 'Paid'),
});

function signalBytes(env, id, payload) {
  const request = {
    namespace: 'default',
    workflowExecution: { workflowId: id },
    signalName: 'decision',
    input: { payloads: [payload] },
  };
  return env.client.temporal.workflowService.signalWorkflowExecution(request);
}

test.concurrent.for([
  ['without a key, content shows', undefined, true],
  ['with a key, nothing shows', ONE, false],
])(
  '%s in histories, failures, heartbeats, memos, summaries and segments',
  async ([, encryptionKeys, shows], { expect }) => {
    const failing = tool('failing', { run: () => Promise.reject(new ToolError(`${MARK} failure`, { retry: true })) });
    const large = tool('large', { run: () => `${MARK} result `.repeat(5000) });
    const slow = reply({ content: `${MARK} answer `.repeat(20), chunkDelayMs: 400 });
    await using env = await testAgent(agent([failing, large], { system: `${MARK} prompt` }), {
      encryptionKeys,
      script: [[call('failing'), call('large')], slow],
    });
    const { workflowService, workflow } = env.client.temporal;
    const chat = await env.start({ user: { id: `${MARK} user` } });
    const describe = () =>
      workflowService.describeWorkflowExecution({ namespace: 'default', execution: { workflowId: chat.id } });
    const turn = await chat.send(`${MARK} message`);
    const heartbeats = [];
    await expect
      .poll(async () => {
        const details = (await describe()).pendingActivities[0]?.heartbeatDetails?.payloads?.[0];
        // A shorter one holds only the tokens spent, and no text yet.
        return details?.data?.length > 200 && heartbeats.push(details);
      })
      .toBeTruthy();
    expect((await turn.result()).text).toContain(MARK);

    const segments = () =>
      collect(
        workflow.list({ query: `TaskQueue = '${env.temporal.taskQueue}' AND WorkflowType = 'steadyhandSegment'` }),
      );
    await expect.poll(segments).toHaveLength(1);
    const { events } = await workflow.getHandle(chat.id).fetchHistory();
    const places = {
      history: events,
      failure: events.filter((event) => event.activityTaskFailedEventAttributes),
      heartbeats,
      memo: (await describe()).workflowExecutionInfo.memo,
      segment: await workflow.getHandle((await segments())[0].workflowId).fetchHistory(),
    };
    for (const [place, value] of Object.entries(places)) expect(decoded(value).includes(MARK), place).toBe(shows);
    expect(/ask the model|Conversation with/.test(decoded(events.map((event) => event.userMetadata)))).toBe(shows);
    expect(decoded((await describe()).workflowExecutionInfo.searchAttributes)).not.toContain(MARK);
  },
);

test.concurrent('a missing key names itself and loses nothing; keys rotate; a plain decision works and a corrupt one is refused', async ({
  expect,
}) => {
  await using env = await testAgent(agent([pay]), {
    encryptionKeys: `${ONE},${TWO}`,
    script: [call('pay'), 'Done', 'Later'],
  });
  const open = (encryptionKeys) => connect({ temporal: env.temporal, encryptionKeys });
  const chat = await env.start();
  const turn = await chat.send('Pay', { token: 'a sign-in token' });
  const [approval] = await env.waitForApprovals(chat);

  const [keyless, wrong, rotated] = await Promise.all([open(), open(key('one')), open(` ${TWO} ,\r\n${ONE}\r\n`)]);
  await expect(keyless.conversations.get(chat.id).transcript()).rejects.toMatchObject({
    code: 'missing_key',
    message: expect.stringMatching(/"one".*STEADYHAND_ENCRYPTION_KEYS/),
  });
  await expect(wrong.conversations.find(chat.id)).rejects.toThrow(/does not open this data/);
  await rotated.conversations.get(chat.id).send('Sent under the new key', { messageId: 'later' });

  await env.stopWorker();
  const lacking = await createWorker({
    agents: [agent([pay])],
    anthropic: env.claude.client,
    temporal: env.temporal,
    encryptionKeys: ONE,
  });
  void lacking.run();
  const corrupt = {
    metadata: { encoding: Buffer.from('binary/steadyhand-encrypted-v1'), 'encryption-key-id': Buffer.from('one') },
    data: randomBytes(64),
  };
  await signalBytes(env, chat.id, corrupt);
  const plain = JSON.stringify({ approvalId: approval.id, verdict: 'approve', approver: finance() });
  await signalBytes(env, chat.id, { metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from(plain) });
  const taskFailures = async () => {
    const { events } = await env.client.temporal.workflow.getHandle(chat.id).fetchHistory();
    const failures = events.flatMap(
      (event) => event.workflowTaskFailedEventAttributes?.failure.encodedAttributes ?? [],
    );
    return decoded(await env.client.temporal.options.dataConverter.payloadCodecs[0].decode(failures));
  };
  await expect.poll(taskFailures).toMatch(/needs the key .{1,2}two/);
  await lacking.shutdown();

  await env.restartWorker();
  expect([(await turn.result()).text, (await chat.turn('later').result()).text]).toEqual(['Done', 'Later']);
  const audit = await collect(rotated.conversations.get(chat.id).audit());
  expect(audit.filter(({ type }) => type === 'decision').map(({ result }) => result.status)).toEqual([
    'invalid',
    'recorded',
  ]);
  expect(audit.filter(({ type }) => type === 'call_finished')).toMatchObject([{ outcome: 'ok' }]);
  await Promise.all([keyless, wrong, rotated].map((client) => client.close()));
});

test.each([['nonsense'], ['one:c2hvcnQ='], [`${ONE},${ONE}`]])(
  'malformed keys are refused without being shown: %#',
  async (encryptionKeys) => {
    const error = await connect({ temporal: { address: process.env.STEADYHAND_TEST_ADDRESS }, encryptionKeys }).catch(
      (thrown) => thrown,
    );
    expect(error).toMatchObject({
      code: 'invalid_settings',
      message: expect.stringContaining('openssl rand -base64 32'),
    });
    expect(error.message).not.toContain(ONE.slice(4));
  },
);

test.concurrent('the Temporal CLI reads through the codec endpoint, which serves only holders of its role', async ({
  expect,
}) => {
  const people = {
    reader: { id: 'r', roles: ['temporal-reader'] },
    operator: { id: 'o', roles: ['operator'] },
    tenanted: { id: 't', tenant: 'north', roles: ['temporal-reader'] },
  };
  const authenticate = (request) => people[request.headers.get('authorization')?.slice('Bearer '.length)] ?? null;
  const codec = createCodecServer({
    authenticate,
    role: 'temporal-reader',
    encryptionKeys: ONE,
    origins: ['https://temporal.example'],
  });
  const server = serve({ fetch: codec.fetch, hostname: '127.0.0.1', port: 0 });
  await once(server, 'listening');
  const endpoint = `http://127.0.0.1:${server.address().port}`;
  await using env = await testAgent(agent(), { encryptionKeys: ONE, script: [`${MARK} answer`] });
  const { conversation } = await env.ask('Hello');

  const query = [
    'workflow',
    'query',
    '--address',
    env.temporal.address,
    '--workflow-id',
    conversation.id,
    '--name',
    'log',
  ];
  const { stdout } = await promisify(execFile)(await findTemporalCli(), [
    ...query,
    '--codec-endpoint',
    endpoint,
    '--codec-auth',
    'Bearer reader',
  ]);
  expect(stdout).toContain(`${MARK} answer`);

  const post = (path, who, body = '{"payloads":[]}') =>
    fetch(endpoint + path, {
      method: 'POST',
      body,
      headers: { origin: 'https://temporal.example', ...(who && { authorization: `Bearer ${who}` }) },
    });
  for (const path of ['/encode', '/decode']) {
    const answers = await Promise.all([undefined, 'operator', 'tenanted', 'reader'].map((who) => post(path, who)));
    expect(answers.map(({ status }) => status)).toEqual([401, 403, 403, 200]);
    expect(answers[3].headers.get('access-control-allow-origin')).toBe('https://temporal.example');
    expect((await post(path, 'reader', '{"payloads":7}')).status).toBe(400);
  }
  server.close();
  expect(() => createCodecServer({ authenticate, role: 'r' })).toThrow(/STEADYHAND_ENCRYPTION_KEYS/);
});
