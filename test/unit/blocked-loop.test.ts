import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { warnIfLoopBlocks } from '../../activities/tools/blocked-loop.ts';

// To the monitor, a block is a clock that jumps with no timer firing.
let now = 0;
const warn = vi.fn();
const block = (ms) => {
  now += ms;
};
beforeEach(() => {
  warn.mockClear();
  vi.spyOn(performance, 'now').mockImplementation(() => now);
});
afterEach(() => vi.restoreAllMocks());

test('a tool that blocks is named alone, and not the write that was in flight', async () => {
  const write = warnIfLoopBlocks('pay', warn, async () => undefined);
  await Promise.all([write, warnIfLoopBlocks('render', warn, async () => block(40_000))]);
  expect(warn.mock.calls).toEqual([
    [
      expect.stringMatching(/^The tool "render" blocked the event loop for 40.0 s.*unknown/),
      { tools: ['render'], blockedMs: 40_000 },
    ],
  ]);
});

test('a block after an await names the tools that were running', async () => {
  await warnIfLoopBlocks('render', warn, () => Promise.resolve(12_000).then(block));
  expect(warn.mock.calls).toEqual([[expect.stringMatching(/blocked for 12.0 s.*"render"/), expect.anything()]]);
});

test('short work, and time in which no tool ran, give no warning', async () => {
  await warnIfLoopBlocks('quick', warn, async () => block(500));
  block(60_000);
  await warnIfLoopBlocks('quick', warn, async () => block(500));
  expect(warn).not.toHaveBeenCalled();
});
