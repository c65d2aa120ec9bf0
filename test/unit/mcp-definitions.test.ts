import { writeFileSync } from 'node:fs';
import { mcpServer } from 'steadyhand/mcp';
import { describe, expect, test } from 'vitest';
import { shop, TOOLS } from '../support/mcp-shop.ts';

const read = { effect: 'read', retry: { initialInterval: 10 } };

describe('the lock file', () => {
  const server = { name: 'shop', command: 'shop', tools: { send: { effect: 'read' }, lookup: { effect: 'read' } } };

  test('is read with a BOM and CRLF, and refused with the fix when it is damaged or newer', async () => {
    using place = shop();
    const tools = Object.fromEntries(TOOLS.map(({ name, ...pin }) => [name, pin]));
    const load = (text, options = server) => {
      writeFileSync(place.path('steadyhand.lock.json'), text);
      return mcpServer(options).load(place);
    };
    const text = JSON.stringify({ version: 1, servers: { shop: { tools } } }, null, 2);
    const loaded = await load(`\ufeff${text.replaceAll('\n', '\r\n')}`);
    expect(loaded.map(({ description }) => description)).toEqual(['Sends.', 'Looks up.']);
    await expect(load(`<<<<<<< HEAD\n${text}`)).rejects.toThrow(/cannot be read as JSON.*Restore it/s);
    await expect(load('{"version":1}')).rejects.toThrow(/not a lock file: servers/);
    await expect(load('{"version":2}')).rejects.toThrow(/newer Steadyhand/);
    const misspelt = { ...server, tools: { send: { ...read, bind: { customerID: () => 'c' } } } };
    await expect(load(text, misspelt)).rejects.toThrow(/no argument "customerID" to bind/);
  });

  test("a schema as Python's servers write it is usable: a null default on a string, a loose pattern", async () => {
    using place = shop();
    const properties = {
      order: { type: 'string', pattern: '^[\\w\\_\\:]+$' },
      note: { type: 'string', default: null },
      lines: { type: 'array', items: { type: 'object', properties: { size: { enum: ['S'], default: '' } } } },
      limit: { type: 'integer', default: 10 },
    };
    const send = { description: 'Sends.', inputSchema: { type: 'object', properties } };
    const lock = { version: 1, servers: { shop: { tools: { send } } } };
    writeFileSync(place.path('steadyhand.lock.json'), JSON.stringify(lock));
    const [{ schema }] = await mcpServer({ ...server, tools: { send: read } }).load(place);
    expect(await schema.parse({ order: 'a:1', lines: [{}] })).toEqual({
      value: { order: 'a:1', lines: [{}] },
    });
    expect((await schema.parse({ order: 'a 1' })).problem).toMatch(/^order: must match pattern[^;]*$/);
    expect(await schema.parse({ note: null })).toEqual({ problem: 'note: must be string' });
  });
});

test.each([
  [{ command: undefined }, /either a command.*or a url/],
  [{ headers: {} }, /unknown option "headers"/],
  [{ command: undefined, url: 'shop.example' }, /invalid url/],
  [{ tools: {} }, /allows no tools/],
  [{ tools: { send: {} } }, /"send" has no effect/],
  [{ tools: { send: { effect: 'write', aproval: {} } } }, /unknown option "aproval"/],
  [{ tools: { send: { effect: 'read', bind: { customerId: 'c-1' } } } }, /invalid bind/],
  [{ env: { PORT: 1 } }, /invalid env/],
])('a wrong definition %# is refused at once', (wrong, message) => {
  expect(() => mcpServer({ name: 'shop', command: 'shop', tools: { lookup: read }, ...wrong })).toThrow(message);
});
