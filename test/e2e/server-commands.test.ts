import { get } from 'node:http';
import { expect, test } from 'vitest';
import { cliProject } from '../support/cli.ts';
import { JWT, tokenFor } from '../support/http-api.ts';

const CONFIG = `import { defineAgent, defineConfig } from 'steadyhand';
export default defineConfig({ agents: ['a', 'b'].map((name) => defineAgent({ name, model: 'claude-sonnet-5-6' })) });
export const branding = { toolLabels: { send: 'Send a letter' } };`;
const OWN = `${CONFIG}\nexport const authenticate = ({ headers }) => (headers.has('x-user') ? { id: 'ann' } : null);`;
const WITH_MCP = `import { mcpServer } from 'steadyhand/mcp';
const tools = [mcpServer({ name: 'crm', command: 'crm', tools: { send: { effect: 'write', approval: { by: { role: 'legal' } } } } })];
${OWN.replace('{ name,', '{ name, tools,')}`;
const LOCK = {
  version: 1,
  servers: { crm: { tools: { send: { description: '', inputSchema: { type: 'object' } } } } },
};
const SERVE = ['serve', '--port', '0', '--json', '--address', process.env.STEADYHAND_TEST_ADDRESS];

async function ready(command) {
  await command.prints('"ready"');
  return JSON.parse(command.stdout);
}

test.concurrent('serve refuses to start without authentication, and verifies tokens once it has it', async () => {
  await using cli = await cliProject({ 'steadyhand.config.mjs': CONFIG });
  const serve = cli.start([...SERVE, '--agent', 'b', '--jwt-issuer', JWT.issuer], {
    env: {
      STEADYHAND_JWT_AUDIENCE: JWT.audience,
      STEADYHAND_JWT_SECRET: JWT.secret,
    },
  });
  expect(await cli.run(SERVE)).toMatchObject({ code: 2, stderr: expect.stringContaining('needs authentication') });

  const { url } = await ready(serve);
  const headers = { authorization: `Bearer ${await tokenFor({ id: 'ann' })}` };
  expect((await fetch(`${url}/v1/me`)).status).toBe(401);
  expect(await (await fetch(`${url}/v1/me`, { headers })).json()).toMatchObject({
    user: { id: 'ann' },
    agents: ['b'],
    toolLabels: { send: 'Send a letter' },
  });
  serve.child.kill('SIGTERM');
  expect((await serve.ended).code).toBe(0);
});

test.concurrent("dev serves the API with the config's authenticate and an MCP tool's approvers, to localhost only", async () => {
  // No message is sent, so the model is never asked.
  const env = { ANTHROPIC_API_KEY: 'dummy', ANTHROPIC_BASE_URL: 'http://127.0.0.1:0' };
  await using cli = await cliProject(
    { 'steadyhand.config.mjs': WITH_MCP, 'steadyhand.lock.json': JSON.stringify(LOCK) },
    env,
  );
  const dev = cli.start(['dev', '--port', '0', '--ui-port', '0', '--json']);
  const { url } = await ready(dev);
  const statusWith = (headers) =>
    new Promise((done, reject) => {
      get(`${url}/v1/me`, { headers }, (response) => done(response.resume().statusCode)).on('error', reject);
    });
  expect(new URL(url).hostname).toBe('127.0.0.1');
  const me = await fetch(`${url}/v1/me`, { headers: { 'x-user': '1' } });
  expect((await me.json()).toolLabels).toEqual({ send: 'Send a letter' });
  expect(await statusWith({})).toBe(401);
  expect(await statusWith({ authorization: 'Bearer dev-legal-1' })).toBe(200);
  expect(await statusWith({ 'x-user': '1', origin: 'http://localhost:5173' })).toBe(200);
  expect(await statusWith({ 'x-user': '1', origin: 'https://other.example' })).toBe(403);
  expect(await statusWith({ 'x-user': '1', host: 'other.example' })).toBe(403);
  dev.child.kill('SIGTERM');
  expect((await dev.ended).code).toBe(0);
});
