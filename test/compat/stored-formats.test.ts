import { expect, test } from 'vitest';
import { EncryptionCodec } from '../../temporal/encryption.ts';
import { KeyRing } from '../../temporal/keys.ts';
import { openToken } from '../../temporal/sealed-token.ts';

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
