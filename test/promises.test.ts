import { readFileSync, writeFileSync } from 'node:fs';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { expect, test } from 'vitest';
import { EncryptionCodec } from '../connection/encryption.ts';
import { KeyRing } from '../connection/keys.ts';
import { openToken } from '../connection/sealed-token.ts';
import { publicSurface } from './promises/public-surface.ts';
import { recordedHistories } from './promises/record-histories.ts';

const SURFACE = 'test/promises/public-surface.txt';

test('nothing disappears from the public types, commands, flags, routes and signals', () => {
  const [promised, current] = [readFileSync(SURFACE, 'utf8').split(/\r?\n/).filter(Boolean), publicSurface()];
  const without = (lines, others) => lines.filter((line) => !others.includes(line));
  expect(without(promised, current), 'Programs rely on these. Put them back.').toEqual([]);
  if (process.env.RECORD) writeFileSync(SURFACE, `${current.join('\n')}\n`);
  else expect(without(current, promised), 'If these are meant to stay for ever, run `RECORD=1 npm test`.').toEqual([]);
});

async function replayErrors(histories) {
  const errors = [];
  const options = { workflowBundle: { codePath: process.env.STEADYHAND_WORKFLOW_BUNDLE } };
  // Results come in order. A workflow id would not tell the runs of one conversation apart.
  const names = histories.map(({ name }) => name);
  for await (const { error } of Worker.runReplayHistories(options, histories)) {
    const name = names.shift();
    if (error) errors.push(`${name}: ${error.message}`);
  }
  return errors;
}

test.skipIf(process.env.RECORD)(
  'every recorded history replays, and one that the workflow would not have made does not',
  async () => {
    Runtime.install({
      logger: new DefaultLogger('ERROR', () => {}),
      telemetryOptions: { logging: { filter: { core: 'ERROR' }, forward: {} } },
    });
    const histories = await recordedHistories();
    const paths = new Set(histories.flatMap((one) => one.paths));
    for (const name of [
      'model',
      'tool',
      'compact',
      'plan',
      'preview',
      'reconcile',
      'notify',
      'seal',
      'recall',
      'release',
    ]) {
      expect(paths).toContain(`activityTaskCompleted steadyhand.${name}`);
    }
    expect(await replayErrors(histories)).toEqual([]);

    const altered = histories.find((one) => one.paths.includes('activityTaskCompleted steadyhand.model'));
    const scheduled = altered.history.events.find((event) => event.activityTaskScheduledEventAttributes);
    scheduled.activityTaskScheduledEventAttributes.activityType.name = 'something.else';
    expect(await replayErrors([altered])).toEqual([expect.stringMatching(/nondeterminism/i)]);
  },
);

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
