import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** With `SLOW_SEARCH=1`, lists catch up once a second, which fails the tests that read one without waiting for it. */
const SLOW_SEARCH = { 'history.visibilityProcessorMaxPollRPS': 1, 'history.visibilityTaskBatchSize': 10_000 };

/** One server and one bundle for the whole run. Tests import the built package, as its users do. */
export default async function setup({ vitest }) {
  for (const name of Object.keys(process.env)) {
    if (/^(ANTHROPIC|TEMPORAL)_|^STEADYHAND_(?!TEMPORAL_CLI)/.test(name)) delete process.env[name];
  }
  if (vitest.projects.every(({ name }) => name === 'unit')) return undefined;
  // The Temporal server then spends less of the two cores on collecting garbage.
  process.env.GOGC ??= '400';
  const { startDevServer } = await import('steadyhand/testing');
  const { buildWorkflowBundle } = await import('steadyhand/worker');
  const folder = await mkdtemp(join(tmpdir(), 'steadyhand-test-'));
  const { startPostgres } = await import('./postgres.ts');
  const [server, bundle, postgres] = await Promise.all([
    startDevServer({ dynamicConfig: process.env.SLOW_SEARCH ? SLOW_SEARCH : {} }),
    buildWorkflowBundle(),
    startPostgres(),
  ]);
  process.env.STEADYHAND_TEST_POSTGRES = postgres.url;
  process.env.STEADYHAND_TEST_ADDRESS = server.address;
  process.env.STEADYHAND_WORKFLOW_BUNDLE = join(folder, 'bundle.js');
  await writeFile(process.env.STEADYHAND_WORKFLOW_BUNDLE, bundle);
  return async () => {
    try {
      if (!process.env.RECORD) return;
      await (await import('../compat/histories.ts')).recordNewHistories(server.address);
      await (await import('../compat/replay.ts')).saveMissingLogs();
    } finally {
      await Promise.all([server.stop(), postgres.close()]);
      await rm(folder, { recursive: true });
    }
  };
}
