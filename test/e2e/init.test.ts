import { exec } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, describe, expect, test } from 'vitest';
import { cliProject } from '../support/cli.ts';

const { folder: root, run, close } = await cliProject();
afterAll(close);
// New projects must find only the packages that they declare.
rmSync(join(root, 'node_modules'), { recursive: true });

const cli = (cwd, ...args) => run(args, { cwd });
const read = (folder, name) => readFileSync(join(folder, name), 'utf8');
const manifestOf = (folder) => JSON.parse(read(folder, 'package.json'));

function folderWith(name, files) {
  const folder = join(root, name);
  mkdirSync(folder);
  for (const [file, text] of Object.entries(files)) writeFileSync(join(folder, file), text);
  return folder;
}

describe.concurrent('init', () => {
  test('a new project passes its own test and suite, the type check and check', async () => {
    await cli(root, 'init', 'new/My Agent');
    const cwd = join(root, 'new/My Agent');
    const files = [
      '.env.example',
      '.gitignore',
      'README.md',
      'evals',
      'package.json',
      'steadyhand.config.ts',
      'test',
      'tsconfig.json',
    ];
    expect(readdirSync(cwd).sort()).toEqual(files);
    const { name, type, dependencies, devDependencies } = manifestOf(cwd);
    expect([name, type, dependencies.steadyhand]).toEqual(['my-agent', 'module', `file:${resolve('.')}`]);

    // Links stand in for `npm install`, and only to what the project declares.
    mkdirSync(join(cwd, 'node_modules/@types'), { recursive: true });
    for (const one of Object.keys({ ...dependencies, ...devDependencies })) {
      symlinkSync(
        resolve(one === 'steadyhand' ? '.' : `node_modules/${one}`),
        join(cwd, 'node_modules', one),
        'junction',
      );
    }
    const [tested, checked, evaluated] = await Promise.all([
      promisify(exec)('npm test', { cwd }),
      cli(cwd, 'check', '--json'),
      cli(cwd, 'eval', '--scripted', '--trials', '1', '--json'),
      promisify(exec)(`"${resolve('node_modules/.bin/tsc')}"`, { cwd }),
    ]);
    expect(tested.stdout).toMatch(/\bpass 1\b/);
    expect(JSON.parse(checked.stdout)).toEqual({ findings: [] });
    expect(JSON.parse(evaluated.stdout)).toMatchObject({ status: 'passed', cases: [{ passed: 1 }, { passed: 1 }] });

    rmSync(join(cwd, 'test/support.test.ts'));
    writeFileSync(
      join(cwd, 'test/other.test.ts'),
      "import { test } from 'node:test'; test('fails', () => Promise.reject());",
    );
    await expect(promisify(exec)('npm test', { cwd })).rejects.toMatchObject({
      stdout: expect.stringMatching(/\bfail 1\b/),
    });
  });

  test('the dependency that npm install wrote is kept, and a second run changes nothing', async () => {
    const steadyhand = 'git+https://git.example/steadyhand.git#v1';
    const folder = folderWith('installed', { 'package.json': JSON.stringify({ dependencies: { steadyhand } }) });
    expect(await cli(folder, 'init')).toMatchObject({ code: 0 });
    expect(manifestOf(folder)).toMatchObject({ type: 'module', dependencies: { steadyhand, zod: expect.any(String) } });
    const { files } = JSON.parse((await cli(folder, 'init', '--json')).stdout);
    expect(Object.values(files)).toEqual(Array(9).fill('kept'));
  });

  test("an app's files, scripts, versions and module type are left as they are", async () => {
    const app = { name: 'app', scripts: { test: 'jest' }, devDependencies: { zod: '4.2.1' } };
    const files = { 'README.md': 'Mine.', '.gitignore': 'out', 'steadyhand.config.mjs': '// Mine.' };
    const folder = folderWith('app', { ...files, 'package.json': JSON.stringify(app, null, '\t') });
    expect(await cli(folder, 'init')).toMatchObject({ code: 0 });
    for (const [name, text] of Object.entries(files)) expect(read(folder, name)).toBe(text);
    expect(existsSync(join(folder, 'steadyhand.config.ts'))).toBe(false);
    expect(manifestOf(folder)).toMatchObject(app);
    expect(read(folder, 'package.json')).toMatch(/^{\n\t"name": "app",\n\t"scripts"/);
    expect(Object.keys(manifestOf(folder).dependencies)).toEqual(['steadyhand']);
  });

  test('a broken package.json stops it before anything is written', async () => {
    const folder = folderWith('broken', { 'package.json': '{' });
    expect(await cli(folder, 'init')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/package\.json cannot be used.*Repair it/),
    });
    expect(readdirSync(folder)).toEqual(['package.json']);
  });
});
