import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';

const CLOCK_OR_CHANCE = /Date\.now|new Date\(\)|Math\.random|uuid4\(|performance\./;
/** An assignment or a changing method on the state, or on a part of it under its usual name. */
const CHANGE =
  /\b(state|turn|call|phase|waiting|item)(\??\.\w+)+(\s(\?\?|\|\||\+|-)?=\s|\+\+|--|\.(push|splice|shift|pop)\()|Object\.assign\(/;

const linesOf = (isWanted) =>
  readdirSync('workflows', { recursive: true })
    .filter((file) => file.endsWith('.ts') && isWanted(file))
    .flatMap((file) => readFileSync(join('workflows', file), 'utf8').split('\n'));
const [rules, others] = [true, false].map((inRules) => linesOf((file) => file.startsWith('rules') === inRules));

test('rules read no clock and draw no random number; the workflow does both', () => {
  expect(rules.filter((line) => CLOCK_OR_CHANCE.test(line))).toEqual([]);
  expect(others.some((line) => CLOCK_OR_CHANCE.test(line))).toBe(true);
});

test('only rules change the state', () => {
  expect(others.filter((line) => CHANGE.test(line))).toEqual([]);
  expect(rules.some((line) => CHANGE.test(line))).toBe(true);
});
