import { addDollars } from '../../testing/eval/model-meter.ts';
import type { Outcome, TrialResult } from '../../testing/eval/outcome.ts';
import type { CaseRun, Run } from '../../testing/eval/run.ts';
import { passHat, passHatK } from '../../testing/eval/statistics.ts';
import { type Baseline, type Comparison, compare, VERSION } from './baseline.ts';

export interface CaseReport {
  name: string;
  /** Those that were judged: they passed or failed. */
  trials: number;
  passed: number;
  outages: number;
  errors: number;
  /** Never begun, or cut short by the cap or Ctrl-C. */
  notRun: number;
  dollars: number | null;
  /** The mean over judged trials. */
  rounds: number;
  results: TrialResult[];
}

export interface Bar {
  threshold: number;
  k: number;
}

export interface Report extends Bar {
  version: number;
  status: 'passed' | 'below_threshold' | 'worse_than_baseline' | 'incomplete';
  scripted: boolean;
  cases: CaseReport[];
  passHatK: Record<string, number>;
  dollars: number | null;
  stopped?: string;
  baseline?: Comparison;
}

/** Removes the noise of adding up binary fractions. */
const tidy = (dollars: number | null): number | null => dollars && Number(dollars.toFixed(9));

export const isJudged = ({ outcome }: TrialResult): boolean => outcome === 'passed' || outcome === 'failed';

export const unjudgedOf = ({ outages, errors, notRun }: CaseReport): number => outages + errors + notRun;

function caseReport({ name, planned, results }: CaseRun): CaseReport {
  const count = (outcome: Outcome) => results.filter((one) => one.outcome === outcome).length;
  const judged = results.filter(isJudged);
  return {
    name,
    trials: judged.length,
    passed: count('passed'),
    outages: count('outage'),
    errors: count('error'),
    notRun: planned - results.length + count('stopped'),
    dollars: tidy(results.map(({ dollars }) => dollars).reduce(addDollars, 0)),
    rounds: judged.reduce((sum, { rounds }) => sum + rounds, 0) / Math.max(1, judged.length),
    results: results.map((one) => ({ ...one, dollars: tidy(one.dollars) })),
  };
}

/** A run with gaps is below the threshold only if it would be even had every missing trial passed. */
function statusOf(cases: CaseReport[], { threshold, k }: Bar, baseline?: Comparison): Report['status'] {
  const atBest = cases.map((one) => ({ trials: one.trials + unjudgedOf(one), passed: one.passed + unjudgedOf(one) }));
  if (passHat(atBest, k) < threshold - 1e-9) return 'below_threshold';
  if (baseline && [baseline, ...baseline.cases].some(({ change }) => change === 'worse')) return 'worse_than_baseline';
  return cases.some((one) => unjudgedOf(one) > 0) ? 'incomplete' : 'passed';
}

export function toReport(run: Run, options: Bar & { scripted: boolean; baseline?: Baseline }): Report {
  const { threshold, k, scripted } = options;
  const cases = run.cases.map(caseReport);
  const baseline = options.baseline && compare(options.baseline, cases);
  return {
    version: VERSION,
    status: run.isInDoubt ? 'incomplete' : statusOf(cases, options, baseline),
    scripted,
    passHatK: passHatK(cases),
    threshold,
    k,
    dollars: tidy(run.dollars),
    stopped: run.stopped,
    baseline,
    cases,
  };
}
