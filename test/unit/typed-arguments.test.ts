import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { jsonArgument } from '../../cli/json-argument.ts';
import { roleHints } from '../../cli/role-hints.ts';
import { SIZES } from '../../contract/sizes.ts';
import { readLock } from '../../mcp/lock-file.ts';
import { readRecording } from '../../testing/replay/recording.ts';

const folder = mkdtempSync(join(tmpdir(), 'steadyhand-typed-'));
afterAll(() => rmSync(folder, { recursive: true }));
function file(bytes) {
  const path = join(folder, 'an edit.json');
  writeFileSync(path, bytes);
  return path;
}
const nested = (depth) => `${'{"a":'.repeat(depth)}1${'}'.repeat(depth)}`;

test('--input takes a file, as Windows saves one too', () => {
  expect(jsonArgument(`@${file('\ufeff{\r\n"to": "Zoë"\r\n}\r\n')}`)).toEqual({ to: 'Zoë' });
  expect(() => jsonArgument(`@${join(folder, 'missing')}`)).toThrow(/cannot read the file .*missing/);
  expect(() => jsonArgument(`@${file('{to}')}`)).toThrow(/The file .* is not JSON/);
});

test.each(['{orderId:A17,cents:500}', "'{orderId:A17}'", `'{"cents":5}'`])('--input %s points to a file', (text) => {
  expect(() => jsonArgument(text)).toThrow(/shell may have changed its quotes.*--input "@file.json"/);
});

test.each(['1290384756102938475', '0.12345678901234567891', '1e999'])('--input refuses the number %s', (number) => {
  const json = `{"to":{"id":${number}}}`;
  for (const given of [json, `@${file(json)}`])
    expect(() => jsonArgument(given)).toThrow(/to\.id is a number that cannot/);
});

test('--input may be nested up to the limit', () => {
  expect(jsonArgument(nested(SIZES.jsonDepth))).toHaveProperty('a');
  for (const depth of [SIZES.jsonDepth + 1, 100, 3_000, 50_000]) {
    expect(() => jsonArgument(nested(depth))).toThrow('nested over 64 levels');
    expect(() => jsonArgument(`@${file(nested(depth))}`)).toThrow('nested over 64 levels');
  }
});

test.each(['latin1', 'utf16le'])('an edit, a lock file or a recording in %s is refused', async (encoding) => {
  const steps = [{ type: 'message', turnId: 't', content: 'café' }];
  const path = file(Buffer.from(JSON.stringify({ version: 1, agent: 'a', user: { id: 'u' }, steps }), encoding));
  expect(() => jsonArgument(`@${path}`)).toThrow('Save it as UTF-8');
  copyFileSync(path, join(folder, 'steadyhand.lock.json'));
  await expect(readLock(folder)).rejects.toThrow('Save it as UTF-8');
  await expect(readRecording(path)).rejects.toMatchObject({
    code: 'invalid_argument',
    message: expect.stringContaining('Save it as UTF-8'),
  });
});

test('a role that is nearly one that approvals wait for gets a hint', () => {
  const waiting = (...roles) =>
    roles.map((role) => ({ needs: [{ role, count: 1 }], votes: [], requester: { id: 'c' } }));
  for (const typed of ['Finance', 'FINANCE', 'finanse', 'finances'])
    expect(roleHints([typed], waiting('finance', 'legal'))).toEqual([expect.stringContaining('mean --role finance?')]);
  expect(roleHints(['admin'], waiting('finance, admin'))).toEqual([expect.stringContaining('the single role')]);
  expect(roleHints(['finance', 'hr'], waiting('finance', 'Finance team', 'pr'))).toEqual([]);
});
