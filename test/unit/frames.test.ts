import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { FrameReader, toFrames } from '../../record/frames.ts';

const readAll = (frames) => {
  const reader = new FrameReader();
  return frames.flatMap((frame) => [reader.read(frame)].filter(Boolean));
};

test.for([0, 1, 5_925, 5_926, 800_000])('a message of %i bytes travels in frames that Postgres takes', (bytes) => {
  const message = randomBytes(bytes);
  const frames = toFrames(message, Number.MAX_SAFE_INTEGER);
  expect(frames.filter((frame) => Buffer.byteLength(frame) >= 8_000)).toEqual([]);
  expect(readAll(frames).map((read) => message.equals(read))).toEqual([true]);
});

test('a message with a frame missing, a stray frame and an endless message give nothing, and harm no other', () => {
  const [first, second] = [toFrames(randomBytes(15_000), 1), toFrames(randomBytes(15_000), 2)];
  const endless = Array.from({ length: 600 }, (_, index) => `3:${index}:600:AAAA`);
  const whole = Buffer.from('whole');
  const damaged = [first[0], first[2], first[0], ...second.slice(1), 'hello', '', ...endless];
  expect(readAll([...damaged, ...toFrames(whole, 4)])).toEqual([whole]);
});
