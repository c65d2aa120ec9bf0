import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, test } from 'vitest';
import { JWT, tokenFor } from './support/http-api.ts';

const CONFIG = `import { defineAgent, defineConfig } from ${JSON.stringify(resolve('dist/index.js'))};
export default defineConfig({ agents: ['a', 'b'].map((name) => defineAgent({ name, model: 'claude-sonnet-5-6' })) });`;
const OWN = `${CONFIG}\nexport const authenticate = ({ headers }) => (headers.has('x-user') ? { id: 'ann' } : null);`;
const SERVE = ['serve', '--port', '0', '--json', '--address', process.env.STEADYHAND_TEST_ADDRESS];

const started = [];
afterAll(async () => {
  for (const { child, ended, cwd } of started) {
    child.kill();
    await ended;
    rmSync(cwd, { recursive: true });
  }
});

function start(config, args, variables = {}) {
  const cwd = mkdtempSync(join(tmpdir(), 'steadyhand-serve-'));
  writeFileSync(join(cwd, 'steadyhand.config.mjs'), config);
  const env = { ...process.env, ...variables };
  const child = execFile(process.execPath, [resolve('dist/cli/main.js'), ...args], { cwd, env });
  const command = { child, cwd, stdout: '', stderr: '', ended: new Promise((done) => child.on('close', done)) };
  for (const name of ['stdout', 'stderr']) child[name].on('data', (text) => (command[name] += text));
  started.push(command);
  return command;
}

async function ready(command, expect) {
  await expect.poll(() => command.stdout + command.stderr).toContain('"ready"');
  return JSON.parse(command.stdout);
}

test.concurrent('serve refuses to start without authentication, and verifies tokens once it has it', async ({
  expect,
}) => {
  const serve = start(CONFIG, [...SERVE, '--agent', 'b', '--jwt-issuer', JWT.issuer], {
    STEADYHAND_JWT_AUDIENCE: JWT.audience,
    STEADYHAND_JWT_SECRET: JWT.secret,
  });
  const refused = start(CONFIG, SERVE);
  expect([await refused.ended, refused.stdout + refused.stderr]).toEqual([
    2,
    expect.stringContaining('needs authentication'),
  ]);

  const { url } = await ready(serve, expect);
  const headers = { authorization: `Bearer ${await tokenFor({ id: 'ann' })}` };
  expect((await fetch(`${url}/v1/me`)).status).toBe(401);
  expect(await (await fetch(`${url}/v1/me`, { headers })).json()).toMatchObject({ user: { id: 'ann' }, agents: ['b'] });
  serve.child.kill('SIGTERM');
  expect(await serve.ended).toBe(0);
});

test.concurrent("dev serves the API with the config's authenticate, to localhost only", async ({ expect }) => {
  // No message is sent, so the model is never asked.
  const env = { ANTHROPIC_API_KEY: 'dummy', ANTHROPIC_BASE_URL: 'http://127.0.0.1:0' };
  const dev = start(OWN, ['dev', '--port', '0', '--ui-port', '0', '--json'], env);
  const { url } = await ready(dev, expect);
  const statusWith = (headers) =>
    new Promise((done, reject) => {
      get(`${url}/v1/me`, { headers }, (response) => done(response.resume().statusCode)).on('error', reject);
    });
  expect(new URL(url).hostname).toBe('127.0.0.1');
  expect(await statusWith({})).toBe(401);
  expect(await statusWith({ 'x-user': '1', origin: 'http://localhost:5173' })).toBe(200);
  expect(await statusWith({ 'x-user': '1', origin: 'https://other.example' })).toBe(403);
  expect(await statusWith({ 'x-user': '1', host: 'other.example' })).toBe(403);
  dev.child.kill('SIGTERM');
  expect(await dev.ended).toBe(0);
});
