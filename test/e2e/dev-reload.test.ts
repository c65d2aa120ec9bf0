import { existsSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'steadyhand/client';
import { sqlRecord } from 'steadyhand/record';
import { scriptedClaude } from 'steadyhand/testing';
import { expect, test } from 'vitest';
import { cliProject } from '../support/cli.ts';
import { poll } from '../support/poll.ts';

const config = (more = '') => `
  import { existsSync, writeFileSync } from 'node:fs';
  import { setTimeout as sleep } from 'node:timers/promises';
  import { defineAgent, defineConfig, defineTool } from 'steadyhand';
  import { version } from './version.mjs';
  import prompt from './prompt.json';
  const tool = (name: string, run, effect = 'read') =>
    defineTool({ name, description: 'Does it.', inputSchema: { type: 'object' }, effect, run });
  const pay = async () => {
    writeFileSync('started', '');
    while (!existsSync('release')) await sleep(20);
    return 'paid by ' + version;
  };
  const tools = [tool('version', () => version), tool('pay', pay, 'write')];
  ${more}
  export default defineConfig({
    agents: [defineAgent({ name: 'shop', model: 'claude-sonnet-5-6', system: prompt.text, tools })],
  });`;

const NO_KEY = { ANTHROPIC_API_KEY: undefined, ANTHROPIC_AUTH_TOKEN: undefined, ANTHROPIC_BASE_URL: undefined };
const DEV = ['dev', '--port', '0', '--ui-port', '0', '--json'];

test.concurrent('dev reloads what is saved, outlives what is broken, and keeps its conversation', async () => {
  const files = {
    'steadyhand.config.ts': config(),
    'version.mjs': "export const version = 'one';",
    'prompt.json': '{ "text": "Be brief." }',
  };
  await using cli = await cliProject(files, NO_KEY);
  const dev = cli.start(DEV);
  await dev.prints('"ready"');
  const { address, url, scripted } = JSON.parse(dev.stdout);
  expect(scripted).toBe(true);
  const client = await connect({ temporal: { address } });
  const chat = await client.conversations.start({ agent: 'shop', user: { id: 'ann' } });
  const answerTo = async (text) => (await (await chat.send(text)).result()).text;
  const write = (name, text) => {
    // As many editors save.
    writeFileSync(join(cli.folder, 'saving'), text);
    renameSync(join(cli.folder, 'saving'), join(cli.folder, name));
  };
  const save = async (name, text) => {
    const before = dev.stdout.length;
    write(name, text);
    await poll(() => dev.stdout.slice(before)).toContain('}\n');
    return JSON.parse(dev.stdout.slice(before));
  };

  // A write in flight ends in the version that began it.
  const paying = await chat.send('pay');
  await poll(() => existsSync(join(cli.folder, 'started'))).toBe(true);
  expect(await save('version.mjs', "export const version = 'two';")).toMatchObject({
    status: 'reloaded',
    refreshed: 0,
  });
  write('release', '');
  expect((await paying.result()).text).toBe('[Scripted model, not Claude] pay returned: paid by one');

  write(
    'steadyhand.config.ts',
    config("import { extra } from './more/extra'; tools.push(tool('extra', () => extra));"),
  );
  await dev.prints("Cannot find module './more/extra'");
  mkdirSync(join(cli.folder, 'more'));
  write('more/extra.ts', "\nthrow new Error('Half written');");
  await poll(() => dev.stderr).toMatch(
    /Half written\\n +at \S+extra\.ts:2\\nThe last version that worked is still running/,
  );
  expect(await answerTo('version')).toContain('version returned: two');

  expect(await save('more/extra.ts', "export const extra = 'new';")).toMatchObject({ refreshed: 1 });
  const inTerminal = await cli.run(['chat', '--id', chat.id, '--address', address], { input: 'extra\n' });
  expect(inTerminal.stdout).toContain('[Scripted model, not Claude] extra returned: new');
  expect((await fetch(`${url}/v1/me`, { headers: { authorization: 'Bearer dev-customer' } })).status).toBe(200);

  const claude = await scriptedClaude(['Hello.']);
  write('prompt.json', '{ "text": "Be kind." }');
  write('.env', `ANTHROPIC_API_KEY=dummy\nANTHROPIC_BASE_URL=${claude.url}\n`);
  await dev.prints('"scripted":false');
  expect(await answerTo('Hello')).toBe('Hello.');
  expect(claude.requests[0].system).toMatchObject([{ text: 'Be kind.' }]);
  expect(claude.problems).toEqual([]);

  await Promise.all([client.close(), claude.close()]);
  dev.child.kill('SIGTERM');
  expect((await dev.ended).code).toBe(0);
});

test.concurrent('dev does not start on a broken config, and a worker never takes the scripted model', async () => {
  const files = { 'steadyhand.config.ts': config(), 'version.mjs': 'export const version = 1;', 'prompt.json': '{}' };
  await using cli = await cliProject({ ...files, 'broken.ts': 'export default {' }, NO_KEY);
  const [dev, worker] = await Promise.all([cli.run([...DEV, '--config', 'broken.ts']), cli.run(['worker', '--json'])]);
  expect([dev.code, JSON.parse(dev.stderr).error.message]).toEqual([1, expect.stringContaining('broken.ts:1')]);
  expect([worker.code, JSON.parse(worker.stderr).error.code]).toEqual([1, 'no_api_key']);
});

test.concurrent('dev fills a record that a failed start left empty, and other commands find it beside --db', async () => {
  const gated = (more) => `
    import { defineAgent, defineTool } from 'steadyhand';
    const inputSchema = { type: 'object' };
    const pay = defineTool({ name: 'pay', description: 'Pays.', inputSchema, effect: 'write', approval: { by: 'user' }, run: () => 'Paid' });
    export default { agents: [defineAgent({ name: 'shop', model: 'claude-sonnet-5-6', tools: [pay] })], ${more} };`;
  await using cli = await cliProject({ 'steadyhand.config.mjs': gated(''), 'old.mjs': gated('record: false') }, NO_KEY);
  const withDev = async (args, work) => {
    const dev = cli.start([...DEV, '--db', 'x.db', ...args]);
    await dev.prints('"ready"');
    await work(JSON.parse(dev.stdout));
    dev.child.kill('SIGTERM');
    await dev.ended;
  };
  await withDev(['--config', 'old.mjs'], async ({ address }) => {
    const client = await connect({ temporal: { address } });
    const chat = await client.conversations.start({ id: 'early', agent: 'shop', user: { id: 'ann' } });
    await chat.send('pay');
    await poll(async () => (await chat.state()).approvals).toHaveLength(1);
    await poll(async () => (await client.conversations.list().next()).value?.id).toBe('early');
    await client.close();
  });
  const record = sqlRecord({ url: `file:${join(cli.folder, 'x.db.record')}` });
  await record.check();
  await withDev([], () => poll(async () => (await record.list('approvals', {}).next()).value?.outcome).toBe('pending'));
  await record.close();
  const { stdout } = await cli.run(['audit', '--of', 'approvals']);
  expect(JSON.parse(stdout)).toMatchObject({ conversationId: 'early', tool: 'pay' });
});
