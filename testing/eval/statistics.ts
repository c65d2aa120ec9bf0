export interface Tally {
  trials: number;
  passed: number;
}

/** C(passed, k) / C(trials, k), as a product, because the coefficients themselves overflow. */
function chanceThatAllPass({ trials, passed }: Tally, k: number): number {
  let chance = passed < k ? 0 : 1;
  for (let n = 0; n < k && chance > 0; n++) chance *= (passed - n) / (trials - n);
  return chance;
}

/** The chance that k trials of a case all pass, averaged over cases. Each needs at least k trials. */
export const passHat = (cases: Tally[], k: number): number =>
  cases.reduce((sum, one) => sum + chanceThatAllPass(one, k), 0) / cases.length;

/** pass^k for every k that all cases have the trials for. A case without any is left out. */
export function passHatK(cases: Tally[]): Record<string, number> {
  const judged = cases.filter(({ trials }) => trials > 0);
  const length = judged.length === 0 ? 0 : Math.min(...judged.map(({ trials }) => trials));
  return Object.fromEntries(Array.from({ length }, (_, n) => [n + 1, passHat(judged, n + 1)]));
}

function logChoose(n: number, k: number): number {
  let sum = 0;
  for (let i = 1; i <= k; i++) sum += Math.log((n - k + i) / i);
  return sum;
}

/** The chance of `now` passing this rarely or more rarely if nothing had changed: Fisher's exact test, one-sided. */
export function chanceOfDrop(before: Tally, now: Tally): number {
  const passes = before.passed + now.passed;
  const all = logChoose(before.trials + now.trials, passes);
  let chance = 0;
  for (let n = Math.max(0, passes - before.trials); n <= now.passed; n++)
    chance += Math.exp(logChoose(now.trials, n) + logChoose(before.trials, passes - n) - all);
  return Math.min(1, chance);
}
