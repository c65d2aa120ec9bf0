import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { cliProject } from '../support/cli.ts';

describe.concurrent('the commands', async () => {
  const { folder, run, close } = await cliProject();
  afterAll(close);

  const cli = (...args) => run(args);
  function config(name, options) {
    const file = join(folder, `${name}.mjs`);
    const source = `import { defineAgent, defineTool } from 'steadyhand';
      const tool = defineTool({ inputSchema: { type: 'object' }, run() {}, ...${JSON.stringify(options)} });
      export default { agents: [defineAgent({ name: 'shop', model: 'claude-sonnet-5-6', tools: [tool] })] };`;
    writeFileSync(file, source);
    return ['--config', file];
  }

  test('check --json prints four fields a finding, and an error exits with 1', async () => {
    const description = 'Use when asked. Returns a receipt.';
    const { code, stdout } = await cli(
      'check',
      '--json',
      ...config('error', { name: 'pay_bill', description, effect: 'write' }),
    );
    expect(code).toBe(1);
    expect(JSON.parse(stdout)).toEqual({
      findings: [
        {
          code: 'unguarded-write',
          severity: 'error',
          tool: 'pay_bill',
          message: expect.stringMatching(/no approval.*Add approval/),
        },
      ],
    });
  });

  test('a config that is not UTF-8 gets a warning, and one that is gets none', async () => {
    const args = config('accents', { name: 'get_menu', description: 'Returns the café’s menu.', effect: 'read' });
    expect((await cli('tools', ...args)).stderr).toBe('');
    writeFileSync(args[1], readFileSync(args[1], 'utf8').replace('’', ''), 'latin1');
    expect(await cli('tools', ...args)).toMatchObject({ code: 0, stderr: expect.stringContaining('Save it as UTF-8') });
  });

  test('warnings and waived errors are shown as text, and exit with 0', async () => {
    const waive = { 'unguarded-write': 'A draft.\u001b[2J\nerror forged' };
    const { code, stdout } = await cli(
      'check',
      ...config('warning', { name: 'save_draft', description: 'Saves.', effect: 'write', waive }),
    );
    expect(code).toBe(0);
    expect(stdout).toMatch(/^warning incomplete-description in save_draft\n {2}The description .*\n {2}Fix: Add/);
    expect(stdout).toContain('waived unguarded-write in save_draft\n  A draft.\\u001b[2J\\u000aerror forged\n');
    expect(stdout).toContain('Checked 1 tool of 1 agent: 0 errors, 1 warning, 1 waived.');
  });

  test('tools prints one row a tool, whatever its text holds', async () => {
    const description = 'Pay a | b\n<img src=x> [c](https://d) *e*\u001b. Do not use for wires.';
    const approval = [{ by: 'user' }, { by: { role: 'finance', count: 2 } }];
    const { stdout } = await cli(
      'tools',
      ...config('table', { name: 'pay_bill', description, effect: 'write', approval }),
    );
    expect(stdout.trim().split('\n')).toEqual([
      '## shop',
      '',
      '| Tool | What it does | Effect | Who approves | Left out |',
      '|---|---|---|---|---|',
      String.raw`| pay_bill | Pay a \| b \<img src=x\> \[c\](https\://d) \*e\*\u001b. | write | the user and 2 people with role finance | Do not use for wires. |`,
    ]);
  });

  const examples = readdirSync('examples')
    .map((name) => `examples/${name}/steadyhand.config.ts`)
    .filter(existsSync);

  test('there are examples to check', () => {
    expect(examples).not.toEqual([]);
  });

  test.each(examples)('%s has no findings and waives none', async (file) => {
    expect(await cli('check', '--config', resolve(file))).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^Checked \d+ tools? of \d+ agents?: 0 errors, 0 warnings\.\n$/),
    });
  });
});
