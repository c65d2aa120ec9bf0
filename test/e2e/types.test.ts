import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

test('the compiler accepts right uses of names, users and outputs, and rejects each wrong one', async () => {
  const tsc = promisify(execFile)('node_modules/.bin/tsc', ['-p', 'test/fixtures/typed']);
  expect(await tsc.then(() => '').catch((error) => error.stdout || error.message)).toBe('');
});
