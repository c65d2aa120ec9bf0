import { defineConfig } from 'vitest/config';

export default defineConfig({
  // Node 20 cannot parse `await using`.
  oxc: { target: 'node20' },
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    server: { deps: { external: [/\/dist\//] } },
    // Tests spend much of their time waiting on the server.
    maxWorkers: 3,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 25 } },
  },
});
