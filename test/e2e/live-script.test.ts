import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { call, reply, scriptedClaude } from 'steadyhand/testing';
import { expect, test } from 'vitest';

test('the script behind test:live runs to its end, here against the scripted Claude', async () => {
  const claude = await scriptedClaude([
    call('list_payees'),
    call('transfer', { payeeId: 'payee_7', cents: 1250 }),
    'Sent.',
    reply({ content: 'It was R-1.', usage: { cache_read_input_tokens: 5000 } }),
    '{"topic":"cards"}',
  ]);
  const env = { ...process.env, ANTHROPIC_BASE_URL: claude.url, ANTHROPIC_API_KEY: 'dummy' };
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ['node_modules/jiti/lib/jiti-cli.mjs', 'test/live/main.ts'],
    { env },
  );
  await claude.close();
  expect(stdout).toContain('3 passed, 0 failed');
  expect(claude.problems).toEqual([]);
});
