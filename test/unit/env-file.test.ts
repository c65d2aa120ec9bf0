import { execFileSync } from 'node:child_process';
import { parse } from 'dotenv';
import { expect, test } from 'vitest';
import { envFileProblems } from '../../cli/env-file.ts';
import { decodeUtf8 } from '../../contract/utf8.ts';
import { misnamedVariables, OWN_VARIABLES } from '../../temporal/variables.ts';

const NAME = 'STEADYHAND_ENCRYPTION_KEYS';
const [key, older] = [1, 2].map((n) => `k${n}:${Buffer.alloc(32, n * 70).toString('base64')}`);
const problems = (text, env = {}) => [...envFileProblems(text, env), ...misnamedVariables({ ...parse(text), ...env })];

test.each([
  [`$env:${NAME}="${key}"`, `Line 1 of .env is skipped, so it does not set ${NAME}`],
  [`$Env:${NAME} = '${key}'`, `does not set ${NAME}`],
  [`# Keys\r\nset ${NAME}=${key}\r\n`, `Line 2 of .env is skipped, so it does not set ${NAME}`],
  [`SET "${NAME}=${key}"`, `does not set ${NAME}`],
  [`setx ${NAME} ${key}`, `does not set ${NAME}`],
  [`ENV ${NAME}=${key}`, `does not set ${NAME}`],
  [`${NAME} ${key}`, `does not set ${NAME}`],
  [`${NAME.toLowerCase()}=${key}`, `encrypts nothing. Did you mean ${NAME}?`],
  ...[
    'STEADYHAND_ENCRYPTION_KEY',
    'STEADY_HAND_ENCRYPTION_KEYS',
    'STEADYHAND-ENCRYPTION-KEYS',
    'STEDYHAND_ENCRYPTON_KEYS',
    'STEADYHAND_ENCRYPT',
    'ENCRYPTION_KEYS',
    `APP_${NAME}`,
  ].map((name) => [`${name}=${key}`, `"${name}", so it encrypts nothing. Did you mean ${NAME}?`]),
  [`STEADYHAND_KEYS=${key}`, 'does not read the variable "STEADYHAND_KEYS"'],
  [`STEADYHAND_TOKEN_KEY=${key}`, 'Did you mean STEADYHAND_TOKEN_KEYS?'],
  ['TEMPORAL_ADRESS=host:7233', 'Did you mean TEMPORAL_ADDRESS?'],
  [`${NAME}=\n${key}`, 'Line 2 of .env holds a key and is skipped'],
  [`${NAME}=${key},\n  ${older}`, 'Line 2 of .env holds a key and is skipped'],
  [`${NAME}=${key}, \\\n${older.replace(':', ': ')}`, 'Line 2 of .env holds a key and is skipped'],
  [`${NAME}=${key}\n,${older}`, 'Line 2 of .env holds a key and is skipped'],
  [`${NAME}=${key}\n${NAME}=`, 'Line 1 of .env has no effect, as a later line'],
  [`A="two\nlines"\nnonsense`, 'Line 3 of .env is skipped'],
])('%j is named, and no key is shown', (text, expected) => {
  const found = problems(text);
  expect(found).toEqual([expect.stringContaining(expected)]);
  for (const one of [key, older]) expect(found[0]).not.toContain(one.slice(3, 15));
});

test('an empty variable that hides the line in .env is named', () => {
  expect(problems(`${NAME}=${key}`, { [NAME]: '' })).toEqual([expect.stringContaining('empty in the environment')]);
});

test("a name that kept its shell's prefix is named, whatever loaded it", () => {
  expect(misnamedVariables({ [`$env:${NAME}`]: key, [`set ${NAME}`]: key })).toHaveLength(2);
});

test.each([
  `${NAME}=${key},${older}`,
  `export ${NAME} = '${key}' # rotated in May\r\n\r\n# A comment\r\n`,
  `${NAME}="${key},\r\n${older}"`,
  'CERT="-----BEGIN-----\nabc\n-----END-----"\nENCRYPTION_KEY=of-the-application\nTEMPORAL_TLS=true',
  'STEADYHAND_SERVICE_HOST=a\nSTEADYHAND_API_PORT_8787_TCP_ADDR=a\nnpm_package_bin_steadyhand=a',
])('%j is in order', (text) => expect(problems(text)).toEqual([]));

test('every variable that the code or the docs name is listed as our own', () => {
  const search = ['-rhoE', 'STEADYHAND_[A-Z_]+[A-Z]', ...'cli client docs server temporal testing workers'.split(' ')];
  const named = new Set(execFileSync('grep', search, { encoding: 'utf8' }).trim().split('\n'));
  expect([...named].filter((name) => !OWN_VARIABLES.includes(name))).toEqual([]);
});

test('only UTF-8 is decoded, with or without a byte order mark', () => {
  expect(decodeUtf8(Buffer.from('\ufeffcafé'))).toBe('café');
  for (const bytes of [Buffer.from('café', 'latin1'), Buffer.from('\ufeff{}', 'utf16le'), Buffer.from('{}', 'utf16le')])
    expect(() => decodeUtf8(bytes)).toThrow('Save it as UTF-8');
});
