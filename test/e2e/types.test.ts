import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

const errorsIn = (folder) =>
  promisify(execFile)('node_modules/.bin/tsc', ['-p', `test/fixtures/${folder}`, '--pretty', 'false']).then(
    () => '',
    (error) => error.stdout || error.message,
  );

test('the compiler accepts right uses of names, users, tools and outputs, and rejects each wrong one', async () => {
  expect(await errorsIn('typed')).toBe('');
});

test('a mistake gives one error, at its line, that says what is wrong', async () => {
  const expected = readFileSync('test/fixtures/mistyped/mistakes.ts', 'utf8')
    .split('\n')
    .flatMap((line, index) => {
      const words = /\/\* (.*) \*\//.exec(line)?.[1];
      return words ? [[index + 1, expect.stringContaining(words)]] : [];
    });
  const printed = await errorsIn('mistyped');
  const errors = printed.split(/\n(?=\S)/).map((error) => [Number(/\((\d+),/.exec(error)?.[1]), error]);
  expect(errors).toEqual(expected);
  expect(printed).not.toContain('overload');
});
