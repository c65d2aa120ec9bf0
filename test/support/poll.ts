import { expect, vi } from 'vitest';
import { PATIENCE_MS } from './patience.ts';

/** Runs `check` until it does not throw, and gives what it returned. */
export const eventually = (check, { interval = 50 } = {}) => vi.waitFor(check, { timeout: PATIENCE_MS, interval });

/** Like `expect.poll`, which loses track of its test when tests run concurrently. */
export function poll(read, { interval = 25 } = {}) {
  const matcher = (_, name) => (expected) => eventually(async () => expect(await read())[name](expected), { interval });
  return new Proxy({}, { get: matcher });
}
