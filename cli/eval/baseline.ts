import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { decodeUtf8 } from '../../contract/utf8.ts';
import { MAX_TRIALS } from '../../testing/eval/limits.ts';
import { chanceOfDrop, passHatK, type Tally } from '../../testing/eval/statistics.ts';
import { caseKey, checkCaseNames } from '../../testing/eval/suite.ts';
import { CommandError, messageOf } from '../failure.ts';

/** Of a saved baseline, and of the JSON report, which can serve as one. */
export const VERSION = 1;
/** A little over 5%, so that rounding does not decide 3 of 3 against 0 of 3, which is exactly that. */
const BY_CHANCE = 0.05 + 1e-9;

const count = z.int().min(0).max(MAX_TRIALS);
const format = z.object({
  version: z.literal(VERSION).default(VERSION),
  scripted: z.boolean().default(false),
  cases: z
    .array(
      z
        .object({ name: z.string(), trials: count, passed: count })
        .refine(({ trials, passed }) => passed <= trials, 'A case has more passes than trials'),
    )
    .min(1),
});

export type Baseline = z.infer<typeof format>;
type Named = Tally & { name: string };

/** `better` and `worse` are more than chance explains. `higher` and `lower` are not. */
export type Change = 'same' | 'higher' | 'lower' | 'better' | 'worse';

export interface Comparison {
  /** The cases that both runs judged. */
  cases: { name: string; before: Tally; change: Change }[];
  /** Over those cases. */
  passHatK: { before: Record<string, number>; now: Record<string, number> };
  /** Of all their trials together. */
  change: Change;
  /** In the baseline, and not in this run. */
  missing: string[];
}

export async function readBaseline(file: string): Promise<Baseline> {
  try {
    const json = JSON.parse(decodeUtf8(await readFile(file)).trim());
    if (json?.version > VERSION) throw new Error(`It has version ${json.version}, which needs a newer Steadyhand.`);
    const parsed = format.safeParse(json);
    if (!parsed.success) throw new Error(z.prettifyError(new z.ZodError(parsed.error.issues.slice(0, 3))));
    checkCaseNames(parsed.data.cases, 'It');
    return parsed.data;
  } catch (error) {
    const fix = 'Give a file that `steadyhand eval --save` wrote.';
    throw new CommandError('invalid_argument', `${file} cannot be the baseline. ${fix}\n${messageOf(error)}`);
  }
}

export const sharesCase = (baseline: Baseline, cases: readonly { name: string }[]): boolean =>
  baseline.cases.some((saved) => cases.some(({ name }) => caseKey(name) === caseKey(saved.name)));

export const toBaseline = (cases: Named[], scripted: boolean): Baseline => ({
  version: VERSION,
  scripted,
  cases: cases.map(({ name, trials, passed }) => ({ name, trials, passed })),
});

function changeOf(before: Tally, now: Tally): Change {
  const gain = now.passed * before.trials - before.passed * now.trials;
  if (gain === 0) return 'same';
  if (gain < 0) return chanceOfDrop(before, now) <= BY_CHANCE ? 'worse' : 'lower';
  return chanceOfDrop(now, before) <= BY_CHANCE ? 'better' : 'higher';
}

const total = (cases: Tally[]): Tally => ({
  trials: cases.reduce((sum, { trials }) => sum + trials, 0),
  passed: cases.reduce((sum, { passed }) => sum + passed, 0),
});

export function compare(baseline: Baseline, cases: Named[]): Comparison {
  const saved = new Map(baseline.cases.map(({ name, ...tally }) => [caseKey(name), tally]));
  const pairs = cases.flatMap((now) => {
    const before = saved.get(caseKey(now.name));
    return before && before.trials > 0 && now.trials > 0 ? { before, now } : [];
  });
  const [before, now] = [pairs.map((pair) => pair.before), pairs.map((pair) => pair.now)];
  // Otherwise more trials of a hard case would look like a drop.
  const hasSameMix = pairs.every(
    (pair) => pair.before.trials * total(now).trials === pair.now.trials * total(before).trials,
  );
  const gain = (passHatK(now)[1] ?? 0) - (passHatK(before)[1] ?? 0);
  const byMean = Math.abs(gain) < 1e-9 ? 'same' : gain < 0 ? 'lower' : 'higher';
  const ran = new Set(cases.map(({ name }) => caseKey(name)));
  return {
    cases: pairs.map((pair) => ({ name: pair.now.name, before: pair.before, change: changeOf(pair.before, pair.now) })),
    passHatK: { before: passHatK(before), now: passHatK(now) },
    change: hasSameMix ? changeOf(total(before), total(now)) : byMean,
    missing: baseline.cases.map(({ name }) => name).filter((name) => !ran.has(caseKey(name))),
  };
}
