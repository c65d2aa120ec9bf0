import { parseArgs } from 'node:util';
import type { Options } from './arena.ts';
import { actions } from './measures/actions.ts';
import { budget } from './measures/budget.ts';
import { failover, lag } from './measures/delay.ts';
import { inbox } from './measures/inbox.ts';
import { recordCost } from './measures/record-cost.ts';
import { recordSize } from './measures/record-size.ts';
import { history, idle, longTurn, survival } from './measures/size.ts';
import { footprint, parallel, ready, roundTime, throughput } from './measures/speed.ts';
import { save, table } from './report.ts';
import type { Row } from './row.ts';
import { CONTENDERS } from './workers.ts';

type Measure = (options: Options) => Promise<Row[]>;

const MEASURES: Record<string, Measure> = {
  history,
  'long-turn': longTurn,
  survival,
  'round-time': roundTime,
  throughput,
  'record-cost': recordCost,
  footprint,
  parallel,
  budget,
  idle,
  ready,
  failover,
  lag,
  inbox,
  actions,
  'record-size': recordSize,
};
const NAMES = Object.keys(MEASURES);
/** These count bytes, so they can share the machine. */
const UNTIMED = ['history', 'long-turn', 'survival'];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { quick: { type: 'boolean' }, profile: { type: 'boolean' }, 'tuned-only': { type: 'boolean' } },
});
const { quick = false, profile = false, 'tuned-only': tunedOnly = false } = values;
const unknown = positionals.find((name) => !NAMES.includes(name));
if (unknown) {
  console.error(`There is no measure "${unknown}". Choose from: ${NAMES.join(', ')}.`);
  process.exit(2);
}
for (const name of Object.keys(process.env)) if (name.startsWith('TEMPORAL_')) delete process.env[name];

const hasPeer = CONTENDERS.includes('peer');
const saving = hasPeer && !quick && !profile && !tunedOnly;
if (!hasPeer) console.error('@temporalio/ai-sdk is left out: it needs Node 22. See docs/performance.md.');

async function take([name, measure]: [string, Measure]): Promise<[string, Row[]]> {
  const startedAt = Date.now();
  const measured = await measure({ quick, profile, pacings: tunedOnly ? ['tuned'] : ['tuned', 'default'] });
  console.error(`${name} took ${Math.round((Date.now() - startedAt) / 1000)} s`);
  return [name, measured];
}

const chosen = Object.entries(MEASURES).filter(([name]) => positionals.length === 0 || positionals.includes(name));
const together = chosen.filter(([name]) => UNTIMED.includes(name));
const rows: Row[] = [];
for (const group of [together, ...chosen.filter((one) => !together.includes(one)).map((one) => [one])]) {
  for (const [name, measured] of await Promise.all(group.map(take))) {
    rows.push(...measured);
    if (saving) await save(name, measured, NAMES);
  }
}
console.log(table(rows));
console.error(saving ? 'Saved in dev/bench/results.json and docs/performance.md.' : 'This partial run was not saved.');
