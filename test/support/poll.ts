import { expect, vi } from 'vitest';

/** Like `expect.poll`, which loses track of its test when tests run concurrently. */
export function poll(read, { interval = 25 } = {}) {
  const matcher = (_, name) => (expected) =>
    vi.waitFor(async () => expect(await read())[name](expected), { timeout: 45_000, interval });
  return new Proxy({}, { get: matcher });
}
