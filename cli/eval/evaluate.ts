import { Console } from 'node:console';
import { accessSync, constants, existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { originatingActivity } from '../../activities/tools/stray-errors.ts';
import { TrialEnd, type TrialResult } from '../../testing/eval/outcome.ts';
import { type Run, runSuites } from '../../testing/eval/run.ts';
import { startDevServer } from '../../workers/dev-server.ts';
import { CommandError, EXIT, messageOf, usageError } from '../failure.ts';
import type { LogOptions } from '../options.ts';
import { print, printJson, remark, warn } from '../output.ts';
import { prepareWorker } from '../run-worker.ts';
import { stopRequested } from '../stop-signal.ts';
import { terminalLine } from '../terminal-text.ts';
import { type Baseline, readBaseline, sharesCase, toBaseline } from './baseline.ts';
import { junitReport } from './junit.ts';
import { countTrials, describePlans, type Plan, type PlanOptions, planRun, writingTools } from './plan.ts';
import { type Report, toReport, unjudgedOf } from './report.ts';
import { money, textReport } from './text-report.ts';

interface Options extends PlanOptions, LogOptions {
  threshold: number;
  baseline?: string;
  save?: string;
  junit?: string;
  yes?: boolean;
}

const EXIT_CODES: Record<Report['status'], number> = {
  passed: EXIT.ok,
  below_threshold: EXIT.failed,
  worse_than_baseline: EXIT.failed,
  incomplete: EXIT.incomplete,
};

/** A mistyped path must not show only after the run has been paid for. */
function checkWritable(flag: string, file: string | undefined): void {
  if (file === undefined) return;
  try {
    mkdirSync(dirname(file), { recursive: true });
    if (statSync(file, { throwIfNoEntry: false })?.isDirectory() || /[\\/]$/.test(file))
      throw new Error('It is a folder');
    accessSync(existsSync(file) ? file : dirname(file), constants.W_OK);
  } catch (error) {
    throw usageError(`${flag} ${file} cannot be written: ${messageOf(error)}. Name another file.`);
  }
}

async function baselineOf({ baseline: file, scripted = false }: Options): Promise<Baseline | undefined> {
  const baseline = file === undefined ? undefined : await readBaseline(file);
  if (!baseline || baseline.scripted === scripted) return baseline;
  const [saved, now] = scripted ? ['the real', 'a scripted'] : ['a scripted', 'the real'];
  throw usageError(`${file} is of ${saved} model, and this run is of ${now} one. Save a new baseline with --save.`);
}

/** A suite with a `backend` has said where writes go. */
async function askFirst(plans: Plan[], { yes, json }: Options): Promise<void> {
  const mayReachProduction = writingTools(plans.filter(({ suite }) => !suite.backend)).length > 0;
  if (yes || json || !mayReachProduction || !process.stdin.isTTY || !process.stderr.isTTY) return;
  const { confirm } = await import('@clack/prompts');
  const answer = await confirm({ message: 'Run them? (--yes skips this question)', output: process.stderr });
  if (answer !== true) throw new CommandError('cancelled', 'Nothing was run.');
}

function progress(total: number, { json }: Options) {
  let done = 0;
  return (name: string, { number, outcome, dollars, seconds }: TrialResult) => {
    done++;
    if (json) return remark(JSON.stringify({ trial: { case: name, number, outcome, dollars, seconds, done, total } }));
    const place = `${String(done).padStart(String(total).length)}/${total}`;
    remark(`${place}  ${outcome.padEnd(7)}  ${terminalLine(name)}, trial ${number}  (${money(dollars)}, ${seconds} s)`);
  };
}

/** Aborts on Ctrl-C, and on an error that nothing caught, which is what an assertion without `await` gives. */
function stopSignal(): AbortSignal {
  const stop = new AbortController();
  void stopRequested().then(() => stop.abort(new TrialEnd('stopped', 'It was interrupted.', { endsRun: true })));
  process.on('uncaughtException', (error) => {
    if (originatingActivity()) return;
    const problem = `Nothing caught this error, so a check may lack an await: ${messageOf(error)}`;
    stop.abort(new TrialEnd('error', problem, { endsRun: true }));
  });
  return stop.signal;
}

/** Trials run on a server of their own, so no other worker can take a trial's calls, and nothing is left behind. */
async function run(plans: Plan[], options: Options, signal: AbortSignal): Promise<Run> {
  const shared = process.env.STEADYHAND_TEST_ADDRESS?.trim();
  const server = shared ? undefined : await startDevServer({ detached: true });
  try {
    return await runSuites(plans, {
      address: server?.address ?? String(shared),
      createWorker: (worker) => prepareWorker(worker, options),
      maxDollars: options.maxDollars,
      signal,
      onTrial: progress(countTrials(plans), options),
    });
  } finally {
    await server?.stop();
  }
}

function writeFiles(report: Report, options: Options): void {
  if (options.junit) writeFileSync(options.junit, junitReport(report));
  if (!options.save) return;
  if (report.status === 'incomplete' || report.cases.some((one) => unjudgedOf(one) > 0))
    warn('incomplete', `${options.save} was not written, because some trials could not be judged.`, options);
  else writeFileSync(options.save, `${JSON.stringify(toBaseline(report.cases, report.scripted), null, 2)}\n`);
}

export async function evaluate(files: string[], options: Options): Promise<void> {
  const { json, scripted = false, address, namespace, taskQueue } = options;
  // What tools and checks log stays out of the report.
  globalThis.console = new Console(process.stderr);
  if (address ?? namespace ?? taskQueue)
    warn('usage', 'eval starts a server of its own, and ignores --address, --namespace and --task-queue.', options);
  const baseline = await baselineOf(options);
  const plans = await planRun(files, options);
  const cases = plans.flatMap((plan) => plan.cases);
  // With nothing to compare, any run would count as no worse.
  if (baseline && !sharesCase(baseline, cases))
    throw usageError(`${options.baseline} has none of this run's cases. Name their baseline, or make one with --save.`);
  checkWritable('--junit', options.junit);
  checkWritable('--save', options.save);
  const message = describePlans(plans, options);
  remark(json ? JSON.stringify({ notice: { code: 'real_tools', message } }) : `${message}\n`);
  await askFirst(plans, options);

  const signal = stopSignal();
  const report = toReport(await run(plans, options, signal), { ...options, scripted, baseline });
  if (json) printJson(report);
  else print(`\n${textReport(report)}`);
  writeFiles(report, options);
  process.exitCode = signal.reason?.outcome === 'stopped' ? EXIT.interrupted : EXIT_CODES[report.status];
}
