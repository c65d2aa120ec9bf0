import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { compileFunction } from 'node:vm';
import { buildSync } from 'esbuild';
import { describe, expect, onTestFinished, test } from 'vitest';
import { loadEnvFile } from '../../cli/env-file.ts';
import { tool } from '../support/agents.ts';
import { nestedJson } from '../support/model-rounds.ts';

const history = { isRelease1: false, patches: [] };

/** The built `runAgent`, with the few parts of Temporal's SDK that it uses played by the test. */
function loadRunAgent() {
  const sdk = {
    ApplicationFailure: { nonRetryable: (message, type) => ({ message, type }) },
    patched: (id) => !history.isRelease1 && history.patches.push(id) > 0,
    executeChild: async () => ({ result: { status: 'answered' } }),
  };
  const options = { bundle: true, write: false, format: 'cjs', packages: 'external' };
  const [{ text }] = buildSync({ ...options, entryPoints: ['dist/workflows/run-agent.js'] }).outputFiles;
  const module = {};
  compileFunction(text, ['require', 'module'])(() => sdk, module);
  return module.exports.runAgent;
}

describe("runAgent does in a replay what release 1 did in the caller's workflow", () => {
  const runAgent = loadRunAgent();
  const deep = JSON.parse(nestedJson(70));
  const outcome = (isRelease1, options) => {
    Object.assign(history, { isRelease1, patches: [] });
    return runAgent({ agent: 'a', id: 'i', user: { id: 'u' }, message: 'Hi', ...options }).then(
      ({ status }) => status,
      ({ type }) => type,
    );
  };

  test.for([
    ['a deep user', { user: { id: 'u', deep } }, 'answered', 'invalid_argument'],
    ['a deep message', { message: [{ type: 'text', text: 'Hi', deep }] }, 'answered', 'invalid_argument'],
    ['an upload', { message: [{ type: 'container_upload', file_id: 'f' }] }, 'invalid_argument', 'answered'],
  ])('%s', async ([, options, then, now]) => {
    expect([await outcome(true, options), await outcome(false, options)]).toEqual([then, now]);
  });

  test('an ordinary question records no patch', async () => {
    expect([await outcome(false, {}), history.patches]).toEqual(['answered', []]);
  });
});

test('a .env in Windows-1252 is loaded, and only a garbled value is named', async () => {
  const [before, folder] = [process.cwd(), await mkdtemp(join(tmpdir(), 'steadyhand-env-'))];
  process.chdir(folder);
  onTestFinished(() => {
    process.chdir(before);
    for (const name of ['SHOP_CITY', 'SHOP_NAME']) delete process.env[name];
    return rm(folder, { recursive: true });
  });
  await writeFile('.env', Buffer.from('# Réglages\r\nSHOP_CITY=Lyon # à vérifier\r\nSHOP_NAME=Café\r\n', 'latin1'));
  expect(loadEnvFile()).toEqual([expect.stringMatching(/^Line 3 of .env gives SHOP_NAME a garbled value.*UTF-8/)]);
  expect(process.env.SHOP_CITY).toBe('Lyon');
});

test('a draft-07 tool may take a schema as an argument', async () => {
  const draft = 'http://json-schema.org/draft-07/schema#';
  const inputSchema = { $schema: draft, type: 'object', properties: { shape: { $ref: draft } } };
  for (const { schema } of [tool('first', { inputSchema }), tool('second', { inputSchema })]) {
    expect(await schema.parse({ shape: { type: 'string' } })).toMatchObject({ value: { shape: { type: 'string' } } });
    expect(await schema.parse({ shape: { type: 7 } })).toHaveProperty('problem');
  }
});
