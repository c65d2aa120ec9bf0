import { writeFileSync } from 'node:fs';
import { defineConfig } from 'steadyhand';
import { mcpServer } from 'steadyhand/mcp';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { rulesFor } from '../../dist/activities/tools/gate.js';
import { inspect } from '../../dist/cli/check/inspect.js';
import { review } from '../../dist/cli/check/review.js';
import { loadCatalog } from '../../dist/definitions/catalog.js';
import { toolProblems } from '../../dist/testing/api/tool-rules.js';
import { agent, tool } from '../support/agents.ts';
import { shop } from '../support/mcp-shop.ts';

const object = (properties, rest = {}) => ({ type: 'object', properties, ...rest });
const closed = (properties, rest = {}) => object(properties, { additionalProperties: false, ...rest });
const [text, number] = [{ type: 'string' }, { type: 'number' }];
const apiProblems = (schema, rest = {}) => [...toolProblems({ tools: [{ name: 't', input_schema: schema, ...rest }] })];
const many = (count, field) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`f${n}`, field]));
const tuple = object({ at: { type: 'array', items: [number, text], additionalItems: false } });
const linked = (group) =>
  closed({ head: { $ref: `#/${group}/node` } }, { [group]: { node: closed({ next: { $ref: `#/${group}/node` } }) } });

function warnings() {
  const spy = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.map(([message]) => message);
}

describe('an older draft is converted, and means the same', () => {
  const draft7 = { $schema: 'http://json-schema.org/draft-07/schema#' };
  test.each([
    [{ ...draft7, ...tuple }, { at: [1, 'a'] }, { at: [1, 'a', 2] }],
    [tuple, { at: [1, 'a'] }, { at: ['a', 1] }],
    [object({ ...tuple.properties, b: { $ref: '#/properties/at/items/1' } }, draft7), { b: 'x' }, { b: 1 }],
    [object({ n: { ...number, minimum: 0, exclusiveMinimum: true } }), { n: 1 }, { n: 0 }],
    [object({ n: { ...number, maximum: 5, exclusiveMaximum: false } }), { n: 5 }, { n: 6 }],
    [object({ id: { ...text, required: true }, required: { ...text, required: false } }), { id: 'a' }, {}],
    [
      object({ a: { $ref: '#name' } }, { ...draft7, definitions: { n: { $id: '#name', ...text } } }),
      { a: '' },
      { a: 1 },
    ],
    [object({ a: text, b: text }, { ...draft7, dependencies: { a: ['b'] } }), { a: '', b: '' }, { a: '' }],
    [object({ n: number, child: { $ref: '#' } }), { child: { n: 1 } }, { child: { n: '' } }],
  ])('%#', async (inputSchema, good, bad) => {
    const { schema, offeredSchema } = tool('t', { inputSchema });
    expect(apiProblems(offeredSchema)).toEqual([]);
    expect(await schema.parse(good)).toEqual({ value: good });
    expect(await schema.parse(bad)).toHaveProperty('problem');
  });

  test('values that look like schemas are left alone', () => {
    const inputSchema = object({ items: { default: { type: 'dict', items: [1] }, enum: [{ id: 'x' }] } });
    expect(tool('t', { inputSchema }).offeredSchema).toEqual(inputSchema);
  });
});

describe('under strict', () => {
  test.each([
    ['definitions', object({ a: { $ref: '#/definitions/a' } }, { definitions: { a: object({ b: text }) } })],
    ['a reference to another field', object({ from: object({ city: text }), to: { $ref: '#/properties/from' } })],
    ['unused $defs', object({ a: text }, { $defs: { map: { type: 'object' }, any: {}, loop: { $ref: '#' } } })],
    ['a tuple', tuple],
    ['a zod tuple and an empty object', z.object({ at: z.tuple([z.number()], z.string()), none: z.object({}) })],
    ['no arguments', object({})],
    ['an object that is closed on purpose', object({ none: closed({}) })],
  ])('%s becomes a schema that the API accepts', (_, inputSchema) => {
    expect(apiProblems(tool('t', { inputSchema, strict: true }).offeredSchema, { strict: true })).toEqual([]);
  });

  test('two definitions with one name stay apart', () => {
    const fields = { a: { $ref: '#/$defs/x' }, b: { $ref: '#/definitions/x' } };
    const inputSchema = object(fields, { $defs: { x: text }, definitions: { x: number } });
    expect(tool('t', { inputSchema, strict: true }).offeredSchema).toMatchObject({
      properties: { a: { $ref: '#/$defs/x' }, b: { $ref: '#/$defs/x_2' } },
      $defs: { x: text, x_2: number },
    });
  });
});

const tree = z.object({
  get children() {
    return z.array(tree);
  },
});

test.each([
  [object({ $top: number }), false, /"\$top", and the API allows only.*Rename it/],
  [z.object({ 'a b': z.string() }), false, /"a b"/],
  [object({ ['x'.repeat(65)]: text }), false, /1 to 64/],
  [object({ a: object({ tags: { type: 'dict' } }) }), false, /"a.tags" has the type "dict".*Write "object"/],
  [object({ a: { type: 'array', items: { type: ['String', 'null'] } } }), false, /"a\[\]".*Write "string"/],
  [object({ a: { ...text, minLength: 'two' } }), false, /"a.minLength" must be integer/],
  [object(many(25, text)), true, /25 optional arguments/],
  [linked('$defs'), true, /"head.next" contains itself/],
  [linked('definitions'), true, /"head.next" contains itself/],
  [tree, true, /"children" contains itself/],
  [object({ meta: object({}) }), true, /"meta" names no fields/],
  [object({ a: { $ref: '#/$defs/m' } }, { $defs: { m: { type: 'object' } } }), true, /"a" names no fields/],
  [object({ a: object({ b: { description: 'Anything.' } }) }), true, /"a.b" has no type. Give it one/],
  [z.object({ a: z.array(z.any()) }), true, /"a" has no type/],
  [object({ a: object({ b: text }, { anyOf: [{ required: ['b'] }] }) }), true, /"a" has anyOf beside/],
])('a schema that the API would refuse is refused with the tool and the path: %#', (inputSchema, strict, message) => {
  expect(() => tool('pay', { inputSchema, strict })).toThrow(message);
  expect(() => tool('pay', { inputSchema, strict })).toThrow(/^Tool "pay"/);
});

test("an agent's output and strict tools are held to the same rules and to the limits of a request", () => {
  expect(() => agent([], { output: tree })).toThrow(/Agent "helper".*contains itself/);
  const strict = (name, count) => tool(name, { strict: true, inputSchema: object(many(count, text)) });
  expect(agent([strict('a', 12), strict('b', 12)]).tools).toHaveLength(2);
  expect(() => agent([strict('a', 12), strict('b', 13)])).toThrow(/25 optional arguments.*allows 24/);
});

test.each([
  [object({ $top: number }), {}, /Property keys should match/],
  [tuple, {}, /draft 2020-12/],
  [object({ a: { type: 'dict' } }), {}, /draft 2020-12/],
  [object({ a: text }), { input_examples: [{ a: 1 }] }, /input_examples.0/],
  [linked('definitions'), { strict: true }, /Recursive/],
  [closed({ a: { $ref: '#/definitions/gone' } }), { strict: true }, /not defined/],
  [closed({ a: {} }), { strict: true }, /type is missing/],
  [closed({ a: { ...text, nullable: true } }), { strict: true }, /'nullable'/],
  [closed(many(25, text)), { strict: true }, /too many optional/],
  [closed(many(17, { type: ['string', 'null'] })), { strict: true }, /union types/],
])('the scripted model refuses what the API does: %#', (schema, rest, message) => {
  expect(apiProblems(schema, rest)).toEqual([expect.stringMatching(message)]);
});

describe("an MCP server's schema", () => {
  const schemas = {
    edit: object({ text, trash: { type: 'boolean', default: true }, id: { ...text, format: 'uuid' } }),
    query: object({ $top: number }),
    typed: object({ tags: { type: 'dict' } }),
  };
  function serverIn(place, tools) {
    const pins = Object.entries(schemas).map(([name, inputSchema]) => [name, { description: name, inputSchema }]);
    const lock = { version: 1, servers: { notes: { tools: Object.fromEntries(pins) } } };
    writeFileSync(place.path('steadyhand.lock.json'), JSON.stringify(lock));
    return mcpServer({ name: 'notes', command: place.path('no-such-program'), tools });
  }

  test('fills in no default and takes format as a hint, unlike a JSON Schema of your own', async () => {
    using place = shop();
    const [edit] = await serverIn(place, { edit: { effect: 'write', strict: true } }).load(place);
    const input = { text: 'hi', id: '0123456789abcdef0123456789abcdef' };
    expect(await edit.schema.parse(input)).toEqual({ value: input });
    expect(await edit.schema.parse({ text: 1 })).toEqual({ problem: 'text: must be string' });
    expect(edit.offeredSchema.properties.id).toEqual({ ...text, description: '{format: "uuid"}' });
    const own = tool('own', { inputSchema: schemas.edit }).schema;
    expect(await own.parse({ text: 'hi' })).toEqual({ value: { text: 'hi', trash: true } });
    expect((await own.parse(input)).problem).toMatch(/format "uuid"/);
  });

  test('keeps a rule that depends on a default which the server may apply', async () => {
    using place = shop();
    const approval = { by: 'user', when: ({ trash }) => trash === true };
    const [edit] = await serverIn(place, { edit: { effect: 'write', approval } }).load(place);
    expect(await rulesFor(edit, { text: 'hi' }, { id: 'u' })).toHaveLength(1);
    expect(await rulesFor(edit, { text: 'hi', trash: false }, { id: 'u' })).toHaveLength(0);
  });

  test('that the API would refuse withholds that tool alone, with a warning and an error from check', async () => {
    using place = shop();
    const warned = warnings();
    const read = { effect: 'read' };
    const notes = serverIn(place, { edit: { ...read, sources: { id: ['query'] } }, query: read, typed: read });
    const { tools } = (await loadCatalog([agent([notes])], place.directory)).agents.get('helper');
    expect(tools.filter(({ availableTo }) => availableTo?.() ?? true).map(({ name }) => name)).toEqual(['edit']);
    expect(warned()).toEqual([
      expect.stringMatching(/"query" of MCP server "notes".*\$top/),
      expect.stringMatching(/dict/),
    ]);
    const unusable = (await notes.review(place)).filter(({ code }) => code === 'mcp-unusable-schema');
    expect(unusable.map(({ tool }) => tool)).toEqual(['query', 'typed']);
    const [bound] = await serverIn(place, { query: { ...read, bind: { $top: () => 10 } } }).load(place);
    expect(bound.availableTo).toBeUndefined();
  });
});

describe('definitions', () => {
  async function* steps() {}
  function* sync() {}
  const mcp = (options, rest) =>
    mcpServer({ name: 's', command: 's', tools: { t: { effect: 'write', ...options } }, ...rest });

  test.each([
    ['run', () => tool('t', { run: steps })],
    ['run', () => tool('t', { run: sync.bind(null) })],
    ['reconcile', () => tool('t', { effect: 'write', reconcile: steps })],
    ['approval.describe', () => tool('t', { approval: { by: 'user', describe: steps } })],
    ['system', () => agent([], { system: steps })],
    ['notify', () => defineConfig({ agents: [agent()], notify: steps })],
    ['bind.id', () => mcp({ bind: { id: sync } })],
    ['env', () => mcp({}, { env: steps })],
  ])('a generator as %s is refused with the fix', (option, define) => {
    expect(define).toThrow(`has a generator as ${option}, so its body would never run. Remove the *`);
  });

  test.each(
    'memory_20250818 bash_20250124 text_editor_20250728 computer_20251124 browser_toolset_20260801 wait_20261101'.split(
      ' ',
    ),
  )('%s is no server tool', (type) => {
    expect(() => agent([], { serverTools: [{ type, name: 'x' }] })).toThrow(`"${type}" in serverTools`);
  });

  test.each([
    [{ allowedCallers: ['code'] }, /invalid allowedCallers/],
    [{ allowedCallers: ['code_execution_20260120'] }, /runs no code/],
    [{ eagerInputStreaming: 'yes' }, /invalid eagerInputStreaming/],
    [{ inputSchema: z.object({ a: z.int() }), inputExamples: [{ a: 1 }, { a: '' }] }, /inputExamples\[1\].*a: must be/],
  ])('an option that the API would refuse is refused: %#', (options, message) => {
    expect(() => agent([tool('t', options)])).toThrow(message);
  });

  const findings = async (...agents) => review((await inspect(agents, '/project')).agents, new Date('2026-12-01'));

  test('digits in a string stay milliseconds, with a warning that check repeats', async () => {
    const warned = warnings();
    const pay = tool('pay', {
      timeout: 7,
      retry: { initialInterval: ' 1.5' },
      approval: { by: 'user', expiresIn: '7' },
    });
    expect(pay.rules[0].expiresInMs).toBe(7);
    const found = await findings(agent([pay], { idleTimeout: '3600' }));
    expect(warned()).toHaveLength(3);
    expect(warned()[1]).toMatch(/"pay" has approval.expiresIn: "7", which means 7 milliseconds.*"7 days"/);
    expect(found.filter(({ code }) => code === 'unitless-duration').map(({ tool }) => tool)).toEqual([
      null,
      'pay',
      'pay',
    ]);
  });

  test.each([
    ['finance, admin', 1],
    ['finance|admin', 1],
    ['finance or admin', 1],
    ['Head of Finance', 0],
    ['CN=Finance,OU=Groups', 0],
  ])('check gives the role "%s" %i errors', async (role, count) => {
    warnings();
    const found = await findings(agent([tool('pay', { approval: { by: { role } } })]));
    expect(found.filter(({ code, severity }) => code === 'several-roles' && severity === 'error')).toHaveLength(count);
  });
});
