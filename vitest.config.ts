import { defineConfig } from 'vitest/config';
import { PATIENCE_MS, TEST_TIMEOUT_MS } from './test/support/patience.ts';

/** These install a Temporal runtime or set variables, so each needs a process of its own. */
const ALONE = [
  'test/compat/histories.test.ts',
  'test/e2e/{dev-server,examples}.test.ts',
  'test/integration/{identity,own-worker,telemetry}.test.ts',
];
/** These install the package several times over, so they have a command of their own. */
const PACKAGE = 'test/e2e/{package,next-js}.test.ts';

/** These need Chromium, which `npm test` does not install. */
const BROWSER = ['test/browser/*.test.ts', 'test/e2e/temporal-ui.test.ts'];

const project = (name: string, test: object) => ({
  // Node 20 cannot parse `await using`.
  oxc: { target: 'node20' },
  test: {
    name,
    server: { deps: { external: [/\/dist\//] } },
    testTimeout: TEST_TIMEOUT_MS,
    hookTimeout: TEST_TIMEOUT_MS,
    expect: { poll: { timeout: PATIENCE_MS, interval: 50 } },
    ...test,
  },
});

export default defineConfig({
  oxc: { target: 'node20' },
  test: {
    globalSetup: 'test/support/global-setup.ts',
    server: { deps: { external: [/\/dist\//] } },
    // Each file runs its tests side by side, which already fills a core.
    maxWorkers: 2,
    projects: [
      // Loading the SDKs costs over a second a process.
      project('unit', { include: ['test/unit/*.test.ts'], isolate: false }),
      project('shared', {
        include: ['test/{integration,e2e,compat}/*.test.ts'],
        exclude: [...ALONE, ...BROWSER, PACKAGE],
        isolate: false,
      }),
      project('alone', { include: ALONE }),
      project('browser', { include: BROWSER }),
      project('package', { include: [PACKAGE] }),
    ],
  },
});
