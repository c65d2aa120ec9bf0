import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cliProject } from '../support/cli.ts';

const read = (file) => JSON.parse(readFileSync(file, 'utf8'));

test("the peer versions of Temporal's SDK are exactly those that the tests run on", () => {
  const { peerDependencies } = read('package.json');
  const peers = Object.entries(peerDependencies).filter(([name]) => name.startsWith('@temporalio/'));
  expect(peers).toHaveLength(6);
  for (const [name, version] of peers) expect(version, name).toBe(read(`node_modules/${name}/package.json`).version);
  expect(read('package-lock.json').packages[''].peerDependencies).toEqual(peerDependencies);
});

test('doctor fails on a skipped line, a misnamed variable and another version of the SDK, which commands warn of', async () => {
  await using project = await cliProject(
    { '.env': 'set STEADYHAND_ENCRYPTION_KEYS=k:abc\r\n' },
    { TEMPORAL_ADDRESS: process.env.STEADYHAND_TEST_ADDRESS, STEADYHAND_TOKEN_KEY: 'k:abc' },
  );
  const sdk = join(project.folder, 'node_modules/@temporalio/worker');
  mkdirSync(sdk, { recursive: true });
  writeFileSync(join(sdk, 'package.json'), '{ "version": "1.99.0" }');
  const [doctor, list] = await Promise.all([project.run(['doctor']), project.run(['list', '--json'])]);
  expect(doctor.code).toBe(1);
  expect(doctor.stdout).toMatch(/failed +versions +@temporalio\/worker is 1.99.0, and Steadyhand was tested with/);
  expect(doctor.stdout).toMatch(/failed +variables +Line 1 of .env is skipped.*"STEADYHAND_TOKEN_KEY"/);
  const warnings = list.stderr.split('\n').filter((line) => /STEADYHAND_/.test(line));
  expect(warnings.map((line) => JSON.parse(line).warning.code)).toEqual(['invalid_settings', 'invalid_settings']);
});
