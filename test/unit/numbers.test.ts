import fc from 'fast-check';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { planCalls } from '../../dist/activities/tools/plan-call.js';
import { resultContains } from '../../dist/activities/tools/provenance.js';
import { findInexactNumber, findUnsafeNumber, isExact } from '../../dist/contract/numbers.js';
import { agent, tool } from '../support/agents.ts';

test.each([
  ...['1290384756102938475', '1290384756102938500', '9007199254740993', '-9007199254740993', '9007199254740993.0'],
  ...['1.290384756102938475e18', '10000000000000000001', '0.12345678901234567891', '90071992547409.931'],
  ...['1e999', '1e-999', '9'.repeat(400)],
])('%s would be changed by parsing', (written) => expect(isExact(written)).toBe(false));

test.each(['0', '-0', '0.1', '1.50', '100', '1E2', '9007199254740991', '9007199254740992', '6.022e23', '5e-324'])(
  '%s keeps its digits',
  (written) => expect(isExact(written)).toBe(true),
);

test('a whole number counts as exact only if it is held and printed as it was written', () => {
  fc.assert(
    fc.property(fc.bigInt({ min: -(2n ** 66n), max: 2n ** 66n }), (whole) => {
      const kept = BigInt(Number(whole)) === whole && String(Number(whole)) === String(whole);
      expect(isExact(String(whole))).toBe(kept);
    }),
    { seed: 11 },
  );
});

test('the number is found by its path, past strings that look like JSON', () => {
  const json = '{"note":"\\" 1290384756102938475 [{,","a\\"b":[1,{"x":[]},{"y":true,"id":1290384756102938475}]}';
  expect(findInexactNumber(json)).toEqual({ path: 'a"b[2].id', written: '1290384756102938475' });
  expect(findInexactNumber('{"id":"1290384756102938475","n":[0.5,null]}')).toBeUndefined();
  expect(findUnsafeNumber({ a: [1, Number.NaN] })).toEqual({ path: 'a[1]' });
  expect(findUnsafeNumber({ mass: 6e23, n: 2 }, { mass: 6e23, n: 1 })).toBeUndefined();
});

async function planOf(options, json, { streamed = true } = {}) {
  const input = JSON.parse(json);
  const planning = { agent: agent([tool('open', options)]), user: { id: 'u' }, seed: 's' };
  const blocks = [{ type: 'tool_use', id: 'c', name: 'open', input }];
  return (await planCalls(blocks, planning, new Map(streamed ? [[input, json]] : [])))[0].plan;
}

test('a call with a rounded number is not run, and the model reads its own digits unless they are secret', async () => {
  const [inputSchema, json] = [z.object({ id: z.number() }), '{"id": 1290384756102938475}'];
  expect((await planOf({ inputSchema }, json)).text).toMatch(/id 1290384756102938475 has more digits.*as text/);
  expect((await planOf({ inputSchema, secret: ['id'] }, json)).text).toMatch(/: id has more digits/);
  expect((await planOf({ inputSchema }, json, { streamed: false })).kind).toBe('rejected');
  expect((await planOf({ inputSchema }, '{"id": 6.022e23}')).kind).toBe('run');
});

test('text that the schema would coerce into a rounded number is not run either', async () => {
  const json = '{"id": "1290384756102938475"}';
  expect((await planOf({ inputSchema: z.object({ id: z.coerce.number() }) }, json)).text).toMatch(/would turn id/);
  expect((await planOf({ inputSchema: z.object({ id: z.string().transform(BigInt) }) }, json)).kind).toBe('run');
});

test('a long id in a result is a source for its exact digits, and not for the rounded ones', () => {
  const result = '{"messages":[{"id":1290384756102938475}]}';
  expect(resultContains(result, '1290384756102938475')).toBe(true);
  expect(resultContains(result, '1290384756102938500')).toBe(false);
});
