import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { publicSurface } from './public-surface.ts';

const SURFACE = 'test/compat/public-surface.txt';

test('nothing disappears from the public types, commands, flags, routes and signals', () => {
  const [promised, current] = [readFileSync(SURFACE, 'utf8').split(/\r?\n/).filter(Boolean), publicSurface()];
  const without = (lines, others) => lines.filter((line) => !others.includes(line));
  expect(without(promised, current), 'Programs rely on these. Put them back.').toEqual([]);
  if (process.env.RECORD) writeFileSync(SURFACE, `${current.join('\n')}\n`);
  else expect(without(current, promised), 'If these are meant to stay for ever, run `RECORD=1 npm test`.').toEqual([]);
});
