import { html } from 'hono/html';
import type { TrialResult } from '../../testing/eval/outcome.ts';
import { terminalLine, terminalText } from '../terminal-text.ts';
import { type CaseReport, type Report, unjudgedOf } from './report.ts';
import { describeTrial } from './text-report.ts';

/** XML 1.0 cannot hold control characters, lone surrogates or these two, even escaped. */
const legal = (text: string): string => text.toWellFormed().replace(/[\ufffe\uffff]/g, '\ufffd');
const attribute = (text: string): string => legal(terminalLine(text));

function outcomeElement(result: TrialResult | undefined, stopped = '') {
  if (!result || result.outcome === 'stopped')
    return html`<skipped message="${attribute(result?.reason ?? stopped)}"/>`;
  if (result.outcome === 'passed') return '';
  const tag = result.outcome === 'failed' ? 'failure' : 'error';
  const [message = ''] = (result.reason ?? '').split('\n');
  const body = legal(terminalText(describeTrial(result)));
  return html`<${tag} type="${result.outcome}" message="${attribute(message)}">${body}</${tag}>`;
}

function counts(cases: CaseReport[], runErrors = 0) {
  const sum = (of: (one: CaseReport) => number) => cases.reduce((total, one) => total + of(one), 0);
  const tests = sum((one) => one.trials + unjudgedOf(one)) + runErrors;
  const [failures, errors] = [
    sum((one) => one.trials - one.passed),
    sum((one) => one.outages + one.errors) + runErrors,
  ];
  const seconds = sum(({ results }) => results.reduce((total, one) => total + one.seconds, 0)).toFixed(1);
  return html`tests="${tests}" failures="${failures}" errors="${errors}" skipped="${sum((one) => one.notRun)}" time="${seconds}"`;
}

function suiteElement(report: CaseReport, stopped?: string) {
  const name = attribute(report.name);
  const trials = Array.from({ length: report.trials + unjudgedOf(report) }, (_, index) => {
    const result = report.results.find(({ number }) => number === index + 1);
    const names = html`classname="${name}" name="${name}, trial ${index + 1}"`;
    return html`    <testcase ${names} time="${result?.seconds ?? 0}">${outcomeElement(result, stopped)}</testcase>\n`;
  });
  return html`  <testsuite name="${name}" ${counts([report])}>\n${trials}  </testsuite>\n`;
}

function incompleteElement(reason = 'The run is incomplete.') {
  const [message = ''] = reason.split('\n');
  const error = html`<error type="incomplete" message="${attribute(message)}">${legal(terminalText(reason))}</error>`;
  const testcase = html`<testcase classname="steadyhand eval" name="the run is complete" time="0">${error}</testcase>`;
  return html`  <testsuite name="steadyhand eval" ${counts([], 1)}>\n    ${testcase}\n  </testsuite>\n`;
}

/** A suite for each case, and a test for each trial. An outage is an error, and never a failure. */
export function junitReport({ status, cases, stopped, scripted }: Report): string {
  const name = scripted ? 'steadyhand eval (scripted model)' : 'steadyhand eval';
  const suites = cases.map((one) => suiteElement(one, stopped));
  // CI would show an incomplete run as green if none of its trials had an error.
  const runErrors = status === 'incomplete' && cases.every((one) => one.outages + one.errors === 0) ? 1 : 0;
  if (runErrors > 0) suites.push(incompleteElement(stopped));
  return `<?xml version="1.0" encoding="UTF-8"?>\n${html`<testsuites name="${name}" ${counts(cases, runErrors)}>\n${suites}</testsuites>`}\n`;
}
