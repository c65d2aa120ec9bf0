import { spawnSync } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { CHECKOUT, project } from '../support/installed-project.ts';

describe('the lint rules on imports', () => {
  const CASES = [
    ['rejects', 'workflows', 'zod'],
    ['rejects', 'workflows', '@anthropic-ai/sdk'],
    ['rejects', 'workflows', 'node:crypto'],
    ['rejects', 'workflows', '../index.ts'],
    ['rejects', 'workflows', '../definitions/tool.ts'],
    ['rejects', 'workflows/rules', '../../activities/model/ask.ts'],
    ['rejects', 'workflows/rules', '@temporalio/workflow'],
    ['rejects', 'workflows/rules', '../sdk/until.ts'],
    ['allows', 'workflows/call', '../rules/state.ts'],
    ['allows', 'workflows', '@temporalio/workflow'],
    ['allows', 'workflows/rules', '../../contract/log.ts'],
    ['rejects', 'contract', 'zod'],
    ['rejects', 'contract', '../temporal/queries.ts'],
    ['rejects', 'temporal', '../definitions/tool.ts'],
    ['rejects', 'temporal', '../client/turn.ts'],
    ['allows', 'temporal', '../contract/log.ts'],
    ['rejects', 'definitions', '../activities/model/ask.ts'],
    ['rejects', 'activities', '../client/turn.ts'],
    ['allows', 'activities', '../temporal/queries.ts'],
    ['rejects', 'client', '../workers/worker.ts'],
    ['rejects', 'client', '../index.ts'],
    ['rejects', 'client', '../definitions/config.ts', '{ defineConfig }'],
    ['allows', 'client', '../definitions/config.ts', 'type { Config }'],
    ['rejects', 'workers', '../workflows/index.ts'],
    ['rejects', 'mcp', '../client/turn.ts'],
    ['rejects', 'server', '../temporal/queries.ts'],
    ['rejects', 'server/pages', '../../workers/worker.ts'],
    ['allows', 'server/pages', '../../client/turn.ts'],
    ['rejects', 'cli/commands', '../../workflows/turn.ts'],
    ['rejects', 'testing', '../workflows/turn.ts'],
    ['rejects', 'examples/bank', '../../client/connect.ts'],
    ['rejects', 'examples/bank', '../../index.ts'],
    ['rejects', 'dev/bench', '../../dist/client/connect.js'],
    ['allows', 'examples/bank', 'steadyhand/client'],
  ].map(([verdict, folder, source, names = '{ thing }'], index) => ({
    verdict,
    folder,
    source,
    statement: `import ${names} from '${source}';`,
    file: `${folder}/case-${index}.ts`,
  }));
  let report = [];
  let circles = [];

  beforeAll(async () => {
    const copy = project(await mkdtemp(join(tmpdir(), 'steadyhand-lint-')));
    await copy.write('biome.json', await project(CHECKOUT).read('biome.json'));
    for (const { file, statement } of CASES) await copy.write(file, statement);
    await copy.write('client/hen.ts', "import type { Egg } from './egg.ts';\nexport type Hen = Egg[];");
    await copy.write('client/egg.ts', "import type { Hen } from './hen.ts';\nexport type Egg = { hen: Hen };");
    const flags = ['--vcs-enabled=false', '--reporter=github', '--max-diagnostics=none'];
    const biome = join(CHECKOUT, 'node_modules/.bin/biome');
    const { stdout } = spawnSync(biome, ['lint', ...flags], { cwd: copy.folder, encoding: 'utf8' });
    await rm(copy.folder, { recursive: true });
    const errorsOf = (rule) => stdout.split('\n').filter((line) => line.startsWith(`::error title=lint/${rule}`));
    [report, circles] = ['style/noRestrictedImports', 'suspicious/noImportCycles'].map(errorsOf);
  });

  test.each(CASES)('$folder $verdict $statement', ({ verdict, file }) => {
    expect(report.some((line) => line.includes(file))).toBe(verdict === 'rejects');
  });

  test('a circle is rejected, even one of types alone', () => {
    expect(circles.map((line) => /\w+\.ts/.exec(line)[0]).sort()).toEqual(['egg.ts', 'hen.ts']);
  });
});
