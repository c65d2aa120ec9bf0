import { once, setMaxListeners } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, InvalidArgumentError, Option } from 'commander';
import { Cluster } from './cluster.ts';
import { Cues } from './cues.ts';
import { DATABASES } from './database.ts';
import { drive } from './drive.ts';
import { GUARDS } from './guards.ts';
import { makePlan, plannedKinds } from './plan.ts';
import { type SoakRecord, Tally } from './record.ts';
import { report } from './report.ts';
import { noteCrash, type Run } from './run.ts';

const LAST_LOOK_MS = 5_000;

function wholeNumber(text: string): number {
  if (/^[1-9]\d{0,4}$/.test(text.trim())) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 1 to 99999.');
}

const options = new Command('npm run soak --')
  .description('Runs conversations under faults, and checks the promises against what really happened.')
  .option('--conversations <count>', 'how many to run', wholeNumber, 500)
  .option('--seed <text>', 'decides the conversations and the faults', '1')
  .option('--at-once <count>', 'how many are played side by side', wholeNumber, 30)
  .option('--seconds <limit>', 'whatever has not ended by then counts as stuck', wholeNumber)
  .addOption(
    new Option('--record <database>', 'what holds the SQL record').choices(Object.keys(DATABASES)).default('postgres'),
  )
  .addOption(new Option('--break <guards...>', 'takes guards out, to show that the checker fails').choices(GUARDS))
  .parse()
  .opts<{
    conversations: number;
    seed: string;
    atOnce: number;
    seconds?: number;
    record: keyof typeof DATABASES;
    break?: string[];
  }>();

// The run talks only to servers of its own, whatever the shell is set up for.
for (const name of Object.keys(process.env)) {
  if (/^(ANTHROPIC|TEMPORAL)_|^STEADYHAND_(?!TEMPORAL_CLI)|^(https?|all|grpc)_proxy$/i.test(name))
    delete process.env[name];
}

// Temporal's server takes a third of the run's CPU, and less if it collects garbage less often.
process.env.GOGC = '400';

const { seed, atOnce, seconds = 600 + options.conversations } = options;
const plan = makePlan(seed, options.conversations);
const record: SoakRecord = {
  conversations: plan.conversations.map(({ id, user }) => ({ id, user, messages: [], interrupted: false })),
  planned: plannedKinds(plan),
  resets: [],
  deploys: [],
  floods: [],
  policyEvents: [],
  plants: [],
  asks: [],
  budgets: [],
  dollars: [],
  copies: [],
  decisions: [],
  settlements: [],
  ledger: [],
  requests: [],
  refusedRequests: [],
  workflows: [],
  crashes: [],
  scenes: [],
  completions: [],
  bans: [],
  events: [],
  notified: [],
};
const ending = new AbortController();
setMaxListeners(0, ending.signal);
const run: Run = {
  seed,
  plan,
  record,
  tally: new Tally(),
  cues: new Cues(),
  risenFees: new Set(),
  jobs: [],
  signal: ending.signal,
};
const folder = await mkdtemp(join(tmpdir(), 'steadyhand-soak-'));
const cluster = new Cluster(run, folder);
const database = await DATABASES[options.record](folder);

const stopAsked = new Promise<NodeJS.Signals>((stop) => {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, stop);
});
setTimeout(() => {
  noteCrash(run, 'The time was up', `${seconds} s`);
  ending.abort();
}, seconds * 1000);

console.log(
  `Seed ${seed}, ${options.conversations} conversations and ${plan.conversations.length - options.conversations} scenes. The model and the backend are scripted.`,
);
const broken = options.break ?? [];
for (const guard of broken) console.log(`The guard "${guard}" is broken on purpose.`);
const stoppedBy = await Promise.race([
  drive(run, cluster, { folder, broken, database, atOnce }).catch((error) => noteCrash(run, 'The run stopped', error)),
  once(ending.signal, 'abort').then(() => sleep(LAST_LOOK_MS)),
  stopAsked,
]);
ending.abort();
await cluster.stop();
await database?.close();
if (stoppedBy) {
  await rm(folder, { recursive: true });
  process.exit(128 + constants.signals[stoppedBy]);
}

const { passed, failed } = report(run);
if (failed > 0) {
  await writeFile(join(folder, 'record.json'), JSON.stringify(record));
  console.log(`The record, the workers' log and Temporal's database are in ${folder}`);
} else {
  await rm(folder, { recursive: true });
}
console.log(`It took ${process.uptime().toFixed(0)} s.`);
// Calls to the stopped server would keep the process alive while they retry.
process.stdout.write(`${passed} passed, ${failed} failed\n`, () => process.exit(failed > 0 ? 1 : 0));
