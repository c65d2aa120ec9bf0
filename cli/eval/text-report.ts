import type { TrialResult } from '../../testing/eval/outcome.ts';
import { table } from '../output.ts';
import { terminalLine } from '../terminal-text.ts';
import type { Change, Comparison } from './baseline.ts';
import { type CaseReport, type Report, unjudgedOf } from './report.ts';

const CHANGES: Record<Change, string> = {
  same: 'same',
  higher: 'higher, within chance',
  lower: 'lower, within chance',
  better: 'better',
  worse: 'WORSE',
};

export const money = (dollars: number | null): string =>
  dollars === null ? 'unpriced' : `$${dollars.toFixed(dollars < 1 ? 4 : 2)}`;

/** Rounded down, so that a run which misses a threshold never reads as if it met it. */
const share = (value: number): string => (Math.floor(value * 100 + 1e-7) / 100).toFixed(2);

/** Later lines are indented further, so that no text can pose as a line of the transcript. */
const indented = (text: string): string => `  ${text.trimEnd().replaceAll('\n', '\n      ')}`;

export const describeTrial = ({ reason = '', transcript = [] }: TrialResult): string =>
  [indented(reason), ...(transcript.length > 0 ? [''] : []), ...transcript.map(indented)].join('\n');

function failures({ name, results }: CaseReport): string[] {
  const shown = results.filter(({ outcome }) => outcome !== 'passed' && outcome !== 'stopped');
  return shown.map(
    (one) => `${one.outcome.toUpperCase()}  ${terminalLine(name)}, trial ${one.number}\n${describeTrial(one)}`,
  );
}

function gaps({ outages, errors, notRun }: CaseReport): string {
  const parts = Object.entries({ outage: outages, error: errors, 'not run': notRun });
  return parts.flatMap(([what, count]) => (count > 0 ? `${count} ${what}` : [])).join(', ');
}

function caseTable({ cases, baseline }: Report): string {
  const hasGaps = cases.some((one) => unjudgedOf(one) > 0);
  const earlier = ({ name, trials }: CaseReport) => {
    const found = baseline?.cases.find((one) => one.name === name);
    if (found) return `${found.before.passed}/${found.before.trials}, now ${CHANGES[found.change]}`;
    return trials > 0 ? 'new' : '';
  };
  const row = (cells: string[], gap: string, before: string) => [
    ...cells,
    ...(hasGaps ? [gap] : []),
    ...(baseline ? [before] : []),
  ];
  return table([
    row(['Case', 'Passed', 'Rounds', 'Cost'], 'Not judged', 'Baseline'),
    ...cases.map((one) =>
      row(
        [one.name, `${one.passed}/${one.trials}`, one.rounds.toFixed(1), money(one.dollars)],
        gaps(one),
        earlier(one),
      ),
    ),
  ]);
}

/** The first few k, the one that is judged, and the last. */
function passHats(values: Record<string, number>, judged: number): string {
  const all = Object.entries(values);
  const shown = all.filter(([k], index) => index < 4 || Number(k) === judged || index === all.length - 1);
  return shown.map(([k, value]) => `pass^${k} ${share(value)}`).join('   ');
}

function againstBaseline({ cases, passHatK: { before, now }, change, missing }: Comparison): string[] {
  const [was, is] = [before, now].map((values) => share(values[1] ?? 0));
  return [
    cases.length === 0
      ? 'No case could be compared with the baseline.'
      : `Against the baseline, over ${cases.length} case(s): pass^1 was ${was} and is ${is} (${CHANGES[change]}).`,
    ...(missing.length > 0 ? [`In the baseline, but not run: ${terminalLine(missing.join(', '))}.`] : []),
  ];
}

function verdict({ status, cases, threshold, k }: Report): string {
  const unjudged = cases.reduce((sum, one) => sum + unjudgedOf(one), 0);
  return {
    passed: `Passed: pass^${k} meets the threshold of ${threshold}.`,
    below_threshold: `Failed: pass^${k} is below the threshold of ${threshold}.`,
    worse_than_baseline: 'Failed: it is worse than the baseline, by more than chance explains.',
    incomplete:
      unjudged > 0
        ? `Incomplete: ${unjudged} trial(s) could not be judged. They do not count as failures.`
        : 'Incomplete.',
  }[status];
}

export function textReport(report: Report): string {
  const { cases, passHatK, k, dollars, scripted, stopped, baseline } = report;
  const summary = [
    passHats(passHatK, k) || 'No trial was judged.',
    scripted
      ? `The model was scripted, so this says nothing of Claude. At its prices: about ${money(dollars)}.`
      : `Cost: ${money(dollars)}.`,
    ...(baseline ? againstBaseline(baseline) : []),
    ...(stopped ? [`Stopped early. ${terminalLine(stopped)}`] : []),
    verdict(report),
  ];
  return [...cases.flatMap(failures), caseTable(report), summary.join('\n')].join('\n\n');
}
