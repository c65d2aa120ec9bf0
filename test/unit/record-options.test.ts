import { expect, test } from 'vitest';
import { csvLine } from '../../dist/cli/csv.js';
import { condition } from '../../dist/cli/record-options.js';

test.for([
  ['=1+1', "'=1+1"],
  ['@SUM(A1)', "'@SUM(A1)"],
  [' \u200b-2+3', "' \u200b-2+3"],
  ['＝1', "'＝1"],
  ['a;+1', "a;'+1"],
  ['a;"=1', '"a;\'""=1"'],
  ['\t=1', '\\u0009=1'],
  ['a\r\n=1', 'a\\u000a=1'],
  ['a,=1', '"a,=1"'],
  [{ note: '=1' }, '"{""note"":""=1""}"'],
  [-5, '-5'],
])('%j is no formula in CSV', ([value, cell]) => {
  expect(csvLine([value, undefined])).toBe(`${cell},`);
});

test.for([
  [' amount>=500 ', { path: 'amount', is: '>=', value: 500 }],
  ['lines[].sku == A 17', { path: 'lines[].sku', is: '=', value: 'A 17' }],
  ['code = 007', { value: '007' }],
  ['iban=12345678901234567890', { value: '12345678901234567890' }],
  ['code != "5"', { is: '!=', value: '5' }],
  ['day < 2026-03-01', { value: '2026-03-01' }],
])('--where %j is read', ([typed, read]) => {
  expect(condition(typed)).toMatchObject([read]);
});

test.for(['amount', '> 5', 'amount >', 'amount => 5', 'amount > $500', 'amount > 1,500'])(
  '--where %j is refused',
  (typed) => {
    expect(() => condition(typed)).toThrow();
  },
);
