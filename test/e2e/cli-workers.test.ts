import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { connect as connectHttp2, createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { connect } from 'steadyhand/client';
import { call, scriptedClaude } from 'steadyhand/testing';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { cliProject, temporalVariables } from '../support/cli.ts';
import { eventually, poll } from '../support/poll.ts';

/** Its write goes on until the test creates the file `release`. */
const CONFIG = `
import { existsSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent, defineConfig, defineTool } from 'steadyhand';
import { z } from 'zod';

const pay = defineTool({
  name: 'pay', description: 'Pays.', inputSchema: z.object({}), effect: 'write',
  async run(): Promise<string> {
    writeFileSync('started', '');
    while (!existsSync('release')) await sleep(20);
    return 'paid in full';
  },
});
// Like a database pool, this would keep the process alive.
setInterval(() => {}, 1000);
export default defineConfig({ agents: [defineAgent({ name: 'payer', model: 'claude-sonnet-5-6', tools: [pay] })] });
`;

const address = process.env.STEADYHAND_TEST_ADDRESS;
let claude: Awaited<ReturnType<typeof scriptedClaude>>;
beforeAll(async () => {
  claude = await scriptedClaude(({ messages }) => (messages.length === 1 ? call('pay') : 'Done.'));
});
afterAll(() => claude.close());

const project = (variables = {}) =>
  cliProject(
    { 'steadyhand.config.ts': CONFIG },
    { ANTHROPIC_BASE_URL: claude.url, ANTHROPIC_API_KEY: 'dummy', ...variables },
  );

test.concurrent('dev lets a write finish on Ctrl-C, keeps it across a restart, and leaves no server behind', async () => {
  await using cli = await project();
  const startDev = async () => {
    const dev = cli.start(['dev', '--port', '0', '--ui-port', '0', '--json'], { detached: true });
    await dev.prints('"ready"');
    const ready = JSON.parse(dev.stdout);
    return { dev, ready, client: await connect({ temporal: { address: ready.address } }) };
  };
  const first = await startDev();
  const conversation = await first.client.conversations.start({ agent: 'payer', user: { id: 'ann' } });
  const turn = await conversation.send('Pay');
  await first.client.close();
  await poll(() => existsSync(join(cli.folder, 'started'))).toBe(true);
  // A terminal sends Ctrl-C to the whole process group.
  process.kill(-first.dev.child.pid, 'SIGINT');
  await first.dev.prints('Stopping');
  expect((await fetch(first.ready.uiUrl)).status).toBe(200);
  writeFileSync(join(cli.folder, 'release'), '');
  expect((await first.dev.ended).code).toBe(0);
  await expect(fetch(first.ready.uiUrl)).rejects.toThrow();

  const second = await startDev();
  const again = second.client.conversations.get(conversation.id);
  expect(await again.turn(turn.id).result()).toMatchObject({ status: 'answered', unknownWrites: [] });
  expect(JSON.stringify(await again.transcript())).toContain('paid in full');
  await poll(async () => (await cli.run(['audit', '--outcome', 'ok'])).stdout).toContain(conversation.id);
  await second.client.close();
  second.dev.child.kill('SIGKILL');
  await poll(() => fetch(second.ready.uiUrl).catch(() => 'gone'), { interval: 50 }).toBe('gone');
});

test.concurrent('dev without a config needs no key, runs only Temporal and says so', async () => {
  await using cli = await cliProject({}, { ANTHROPIC_API_KEY: '' });
  const dev = cli.start(['dev', '--port', '0', '--ui-port', '0']);
  await dev.prints('Ready.');
  expect(dev.stdout).toContain('so only Temporal runs');
  const client = await connect({ temporal: { address: dev.stdout.match(/TEMPORAL_ADDRESS=(\S+:\d+)/)[1] } });
  await expect(client.checkHealth()).rejects.toMatchObject({ code: 'no_worker' });
  await client.close();
  dev.child.kill('SIGINT');
  expect((await dev.ended).code).toBe(0);
});

test.concurrent('a query that is refused on purpose and asked again is no error in the log', async () => {
  const temporal = { address, taskQueue: randomUUID() };
  await using cli = await project(temporalVariables(temporal));
  const first = cli.start(['worker']);
  await first.prints('The worker is ready');
  const client = await connect({ temporal });
  const chat = await client.conversations.start({ agent: 'payer', user: { id: 'ann' } });
  await eventually(() => chat.state());
  first.child.kill('SIGTERM');
  await first.ended;
  // No task ever takes this signal, so the first query of the next worker is refused.
  await chat.refresh();
  await client.temporal.workflow.getHandle(chat.id).terminate();

  const second = cli.start(['worker', '--log-level', 'debug']);
  await expect(client.temporal.workflow.getHandle(chat.id).query('state')).rejects.toThrow('moved on');
  expect(await eventually(() => chat.state())).toMatchObject({ id: chat.id });
  await client.close();
  second.child.kill('SIGTERM');
  const lines = (await second.ended).stderr.split(/^(?=\d{4}-)/m).filter((line) => line.includes('moved on'));
  expect(new Set(lines.map((line) => line.split(' ')[1]))).toEqual(new Set(['DEBUG']));
});

/** Stands for Temporal Cloud: it demands a client certificate, and notes who calls with which key. */
async function secureProxy(folder) {
  const [key, cert] = [join(folder, 'key.pem'), join(folder, 'cert.pem')];
  const flags = '-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=temporal.test';
  const config = join(folder, 'openssl.cnf');
  writeFileSync(
    config,
    '[req]\ndistinguished_name=dn\nx509_extensions=x\n[dn]\n[x]\nsubjectAltName=DNS:temporal.test\n',
  );
  execFileSync('openssl', ['req', ...flags.split(' '), '-config', config, '-keyout', key, '-out', cert], {
    stdio: 'pipe',
  });
  const keys = new Map();
  const upstream = connectHttp2(`http://${address}`);
  const pem = readFileSync(cert);
  const server = createSecureServer({ key: readFileSync(key), cert: pem, ca: pem, requestCert: true });
  server.on('stream', (stream, headers) => {
    keys.set(headers[':path'].split('/').at(-1), headers.authorization);
    const forwarded = upstream.request({ ...headers, ':scheme': 'http' });
    let trailers = {};
    forwarded.on('trailers', (received) => (trailers = received));
    forwarded.on('response', (response) => {
      if (stream.destroyed) return;
      stream.respond(response, 'grpc-status' in response ? { endStream: true } : { waitForTrailers: true });
      if (!('grpc-status' in response)) forwarded.pipe(stream);
    });
    stream.on('wantTrailers', () => stream.sendTrailers(trailers)).on('close', () => forwarded.close());
    for (const side of [stream, forwarded]) side.on('error', () => undefined);
    stream.pipe(forwarded);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const env = {
    TEMPORAL_ADDRESS: `127.0.0.1:${server.address().port}`,
    TEMPORAL_API_KEY: 'cloud-key',
    TEMPORAL_TLS_CLIENT_CERT_PATH: cert,
    TEMPORAL_TLS_CLIENT_KEY_PATH: key,
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: cert,
    TEMPORAL_TLS_SERVER_NAME: 'temporal.test',
  };
  const close = () => {
    server.removeAllListeners('stream');
    upstream.destroy();
    server.close();
  };
  return { env, keys, [Symbol.dispose]: close };
}

test.concurrent('a prebuilt worker and chat connect by mTLS with an API key, and SIGTERM drains', async () => {
  await using cli = await project({ TEMPORAL_TASK_QUEUE: randomUUID() });
  using proxy = await secureProxy(cli.folder);
  const { env } = proxy;
  const unbuilt = { env: { ...env, STEADYHAND_WORKFLOW_BUNDLE: 'none' } };
  const { file, bytes } = JSON.parse((await cli.run(['bundle', '--out', 'built/flows.js', '--json'], unbuilt)).stdout);
  expect(readFileSync(join(cli.folder, 'built/flows.js')).length).toBe(bytes);
  const worker = cli.start(['worker', '--bundle', file], unbuilt);
  await worker.prints('The worker is ready');
  const chat = cli.start(['chat'], { env });
  chat.child.stdin.end('Pay\n');
  await chat.prints('→ pay');
  await poll(() => existsSync(join(cli.folder, 'started'))).toBe(true);
  worker.child.kill('SIGTERM');
  await worker.prints('Stopping');
  writeFileSync(join(cli.folder, 'release'), '');
  expect((await worker.ended).code).toBe(0);

  for (const method of ['StartWorkflowExecution', 'PollWorkflowTaskQueue']) {
    expect(proxy.keys.get(method), method).toBe('Bearer cloud-key');
  }
  const client = await connect({ temporal: { address } });
  const { events } = await client.temporal.workflow.getHandle(chat.stderr.match(/--id (\S+)/)[1]).fetchHistory();
  await client.close();
  const results = events.flatMap((event) => event.activityTaskCompletedEventAttributes?.result?.payloads ?? []);
  expect(results.map(({ data }) => Buffer.from(data).toString()).join()).toContain('paid in full');
});

test.concurrent('a CommonJS config loads, and a worker without a key stops with the fix', async () => {
  const config = `const { defineAgent, defineConfig } = require('steadyhand');
    module.exports = defineConfig({ agents: [defineAgent({ name: 'a', model: 'claude-sonnet-5-6' })] });`;
  await using cli = await cliProject({ 'steadyhand.config.cjs': config }, temporalVariables({ address }));
  expect(await cli.run(['worker'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Set ANTHROPIC_API_KEY'),
  });
});

test.concurrent.for([
  [{}, 'Create one with `steadyhand init`'],
  [{ 'steadyhand.config.mjs': 'export const config = {};' }, 'does not export a config'],
  [{ 'steadyhand.config.mts': 'export default {' }, 'steadyhand.config.mts could not be loaded'],
  [{ 'steadyhand.config.ts': '', 'steadyhand.config.js': '' }, 'Choose one with --config'],
])('a folder with %j gets the fix', async ([files, fix]) => {
  await using cli = await cliProject(files, temporalVariables({ address }));
  expect(await cli.run(['worker'])).toMatchObject({ code: 1, stderr: expect.stringContaining(fix) });
});
