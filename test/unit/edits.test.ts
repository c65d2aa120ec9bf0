import { expect, test } from 'vitest';
import { z } from 'zod';
import { problemWithEdit } from '../../dist/activities/tools/plan-edit.js';
import { tool } from '../support/agents.ts';

const problem = (inputSchema, edit, before = {}) => problemWithEdit(tool('pay', { inputSchema }), edit, before);

const amount = z.object({ amountCents: z.int() });
const asJson = { type: 'object', properties: { amountCents: { type: 'integer' } } };
const typo = { amountCents: 90_000, amountcents: 5_000 };
const method = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('card'), last4: z.string() }),
  z.object({ kind: z.literal('bank'), iban: z.string() }),
]);
const tree = z.object({
  name: z.string(),
  get children() {
    return z.array(tree).optional();
  },
});

test.each([
  ['amountcents', amount, typo],
  ['amountcents', asJson, typo],
  ['amountcents', amount.loose(), typo],
  ['amountcents', amount, { amountcents: 5_000 }],
  ['amountcents', amount.transform(({ amountCents }) => ({ cents: amountCents })), typo],
  ['constructor', amount, { amountCents: 1, constructor: 2 }],
  ['lines[1].amountcents', z.object({ lines: z.array(amount) }), { lines: [{ amountCents: 1 }, typo] }],
  ['pair[1].amountcents', z.object({ pair: z.tuple([z.string(), amount]) }), { pair: ['a', typo] }],
  ['by.ann.amountcents', z.object({ by: z.record(z.string(), amount.nullable()) }), { by: { ann: typo } }],
  ['to.iban', z.object({ to: method }), { to: { kind: 'card', last4: '1', iban: 'X' } }],
  ['to.tip', z.object({ to: amount.or(amount.extend({ tip: z.int() })) }), { to: { amountCents: 1, tip: 2 } }],
  ['children[0].nam', tree, { name: 'a', children: [{ name: 'b', nam: 'c' }] }],
  ['options.fast', z.object({ options: z.object({}) }), { options: { fast: true } }],
  ['a.amountcents', { type: 'object', properties: { a: { $ref: '#/$defs/a' } }, $defs: { a: asJson } }, { a: typo }],
])('an edit with the unknown key %s is refused by name: %#', async (key, schema, edit) => {
  expect(await problem(schema, edit)).toContain(`would ignore "${key}"`);
});

test.each([
  ['a transform that renames', amount.transform(({ amountCents }) => ({ cents: amountCents })), { amountCents: 1 }],
  ['an open object', amount.loose(), { amountCents: 1, memo: 'x' }],
  ['a record', z.object({ tags: z.record(z.string(), z.string()) }), { tags: { any: 'x' } }],
  ['a field of any shape', z.object({ data: z.unknown() }), { data: { a: { b: 1 } } }],
  ['a free-form map', { type: 'object', properties: { m: { type: 'object', properties: {} } } }, { m: { a: 1 } }],
  ['another branch', z.object({ to: method }), { to: { kind: 'bank', iban: 'X' } }],
  ['an intersection', z.object({ a: amount.and(z.object({ b: z.int() })) }), { a: { amountCents: 1, b: 2 } }],
])('an edit may use %s', async (_, schema, edit) => expect(await problem(schema, edit)).toBeUndefined());

test('a key that approvers were shown may stay as it was, but changing it would do nothing', async () => {
  const schema = amount.transform((given) => ({ ...given, fee: 30 }));
  const before = { amountCents: 900, fee: 30 };
  expect(await problem(schema, { amountCents: 400, fee: 30 }, before)).toBeUndefined();
  expect(await problem(schema, { amountCents: 400, fee: 0 }, before)).toContain('"fee"');
});

test('a number that may have been rounded on its way is refused', async () => {
  const edit = JSON.parse('{"ids":[1290384756102938475]}');
  expect(await problem(z.object({ ids: z.array(z.number()) }), edit)).toMatch(/^ids\[0\] is a number that cannot/);
});
