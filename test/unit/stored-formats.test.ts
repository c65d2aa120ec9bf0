import { readFileSync } from 'node:fs';
import { mcpServer } from 'steadyhand/mcp';
import { expect, test } from 'vitest';
import { readLock } from '../../mcp/lock-file.ts';
import { EncryptionCodec } from '../../temporal/encryption.ts';
import { KeyRing } from '../../temporal/keys.ts';
import { openToken } from '../../temporal/sealed-token.ts';
import { fixture } from '../compat/release-1.ts';

test('a sealed token and an encrypted payload of version 1 still open', async () => {
  const keys = new KeyRing(`k:${Buffer.alloc(32, 1).toString('base64')}`, 'the test');
  expect(
    openToken(keys, 'ticket-81', 'v1:k:880D2rP__TwGQWSPh-ytT8HO_dqlWQQsEDYfInxisyBfevWlVLX63TPshtLW8Ad5RPVGmAnUow'),
  ).toBe('a sign-in token');
  const metadata = { encoding: Buffer.from('binary/steadyhand-encrypted-v1'), 'encryption-key-id': Buffer.from('k') };
  const [payload] = await new EncryptionCodec(keys).decode([
    {
      metadata,
      data: Buffer.from(
        'XaI4TlMOJJyoEVBzvJGwTy7FjU/zc7Mtxr0XYonm2X+GtsR8lCWVGRim4wlDgJ3BPULjuU1yrHIDPLdAFtJ310Qj9g==',
        'base64',
      ),
    },
  ]);
  expect([payload.metadata.encoding, payload.data].map((bytes) => Buffer.from(bytes).toString())).toEqual([
    'json/plain',
    '{"a":1}',
  ]);
});

const secrets = JSON.parse(readFileSync(fixture('secrets.json'), 'utf8'));

test('a token that release 1 sealed keeps its expiry and its conversation', () => {
  const keys = new KeyRing(secrets.keys, 'the test');
  expect(openToken(keys, 'ticket-81', secrets.token)).toBe('a sign-in token');
  expect(openToken(keys, 'ticket-81', secrets.expiredToken)).toBeUndefined();
  expect(() => openToken(keys, 'ticket-82', secrets.token)).toThrow('does not open this data');
});

test('a payload that release 1 encrypted keeps all its metadata', async () => {
  const mapValues = (record, change) => Object.fromEntries(Object.entries(record).map(([k, v]) => [k, change(v)]));
  const text = (bytes) => Buffer.from(bytes).toString();
  const [{ metadata, data }] = await new EncryptionCodec(new KeyRing(secrets.keys, 'the test')).decode([
    { metadata: mapValues(secrets.payload.metadata, Buffer.from), data: Buffer.from(secrets.payload.data, 'base64') },
  ]);
  expect(mapValues(metadata, text)).toEqual({ encoding: 'json/plain', note: 'é' });
  expect(text(data)).toBe('"é\\n"');
});

test('a lock file of release 1 gives the tools that were pinned, with no server running', async () => {
  const directory = fixture('.');
  const inputSchema = { type: 'object', properties: { order: { type: 'string' } }, required: ['order'] };
  expect(Object.fromEntries((await readLock(directory)).get('shop'))).toMatchObject({
    lookup: { description: 'Looks up\u200b an order.', inputSchema, hints: { readOnlyHint: true } },
    'orders.cancel': { description: 'Cancels an order.', inputSchema, hints: {} },
  });
  const tools = { lookup: { effect: 'read' }, 'orders.cancel': { effect: 'write' } };
  expect(await mcpServer({ name: 'shop', command: 'never-started', tools }).load({ directory })).toMatchObject([
    { name: 'lookup', effect: 'read', description: 'Looks up\u200b an order.' },
    { name: 'orders_cancel', effect: 'write', description: 'Cancels an order.' },
  ]);
});
