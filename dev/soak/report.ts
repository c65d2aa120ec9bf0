import { check, disturbancesOf } from './checker.ts';
import { Tally } from './record.ts';
import type { Run } from './run.ts';

const SHOWN = 5;

function figuresOf({ record, tally }: Run): [string, number][] {
  const { conversations, workflows, requests, ledger } = record;
  const disturbances = new Tally();
  for (const { kind } of disturbancesOf(record)) disturbances.add(kind);
  const megabytes = (sizes: number[]) => Math.round(Math.max(0, ...sizes) / 2 ** 20);
  const ended = workflows.filter(({ status }) => status !== 'CONTINUED_AS_NEW');
  const segments = ended.filter(({ type }) => type === 'steadyhandSegment');
  return [
    ['conversations ended', conversations.filter(({ transcript }) => transcript).length],
    ['messages', conversations.flatMap(({ messages }) => messages).length],
    ['forks and imports', record.copies.length],
    ['requests to the model', requests.length],
    ['writes committed', ledger.length],
    ['calls in the SQL record', record.recorded?.calls.length ?? 0],
    ['decisions in the SQL record', record.recorded?.decisions.length ?? 0],
    ['runs continued as new', workflows.length - ended.length],
    ['segments', segments.length],
    ['sub-agents', new Set(ended.map(({ id }) => id).filter((id) => id.includes('/back_office'))).size],
    ['MB in the largest flood', megabytes(record.floods.map(({ bytes }) => bytes))],
    ['MB in the largest run', megabytes(workflows.map(({ bytes }) => bytes))],
    ...[...tally, ...disturbances].sort(([one], [other]) => one.localeCompare(other)),
  ];
}

/** Prints the figures and each check's verdict. */
export function report(run: Run): { passed: number; failed: number } {
  for (const [name, count] of figuresOf(run)) console.log(`${String(count).padStart(7)}  ${name}`);
  const results = check(run.record);
  for (const { name, violations } of results) {
    console.log(violations.length === 0 ? `ok    ${name}` : `FAIL  ${name} (violations: ${violations.length})`);
    for (const violation of violations.slice(0, SHOWN)) console.log(`        ${violation}`);
  }
  const failed = results.filter(({ violations }) => violations.length > 0).length;
  return { passed: results.length - failed, failed };
}
