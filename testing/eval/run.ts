import type { ModelClients } from '../../activities/host.ts';
import type { LoadedAgent } from '../../definitions/catalog.ts';
import { budgetsOf } from '../../definitions/config.ts';
import { type Lane, type LaneOptions, openLane } from './lane.ts';
import { Purse } from './model-meter.ts';
import type { TrialEnd, TrialResult } from './outcome.ts';
import type { AnyCase, AnySuite } from './suite.ts';
import { runTrial, withinCleanUpTime } from './trial.ts';

const OUTAGES_IN_A_ROW = 3;

/** A suite with its settings resolved. */
export interface SuitePlan {
  suite: AnySuite;
  /** Every agent of its config, sub-agents included. */
  agents: LoadedAgent[];
  cases: readonly AnyCase[];
  trials: number;
  concurrency: number;
  model: ModelClients | 'scripted';
  directory: string;
}

export interface RunOptions extends Omit<LaneOptions, 'directory'> {
  maxDollars?: number;
  /** Stops the run. Its reason is a `TrialEnd`. */
  signal: AbortSignal;
  onTrial(name: string, result: TrialResult): void;
}

export interface CaseRun {
  name: string;
  planned: number;
  results: TrialResult[];
}

export interface Run {
  cases: CaseRun[];
  dollars: number | null;
  /** Why it ended before its last trial had. */
  stopped?: string;
  /** The suite's code threw outside any trial, so even a trial that passed may not have been checked. */
  isInDoubt?: boolean;
}

/** The case's agent. Its sub-agents' requests are priced too, so it gets their prices. */
export function agentOf({ suite, agents }: Pick<SuitePlan, 'suite' | 'agents'>, evalCase: AnyCase): LoadedAgent {
  const name = evalCase.agent ?? suite.config.agents[0]?.name;
  const agent = agents.find((one) => one.name === name) as LoadedAgent;
  return { ...agent, prices: Object.assign({}, ...agents.map(({ prices }) => prices), agent.prices) };
}

class Runner {
  stopped: string | undefined;
  readonly purse: Purse;
  #outagesInARow = 0;
  readonly #options: RunOptions;

  constructor(options: RunOptions) {
    this.#options = options;
    this.purse = new Purse(options.maxDollars);
  }

  async runSuite(plan: SuitePlan): Promise<CaseRun[]> {
    const { cases, trials, concurrency } = plan;
    const runs = cases.map((evalCase) => ({ evalCase, results: [] as TrialResult[] }));
    // Every case gets a trial before any gets another, so a run that stops early has still covered them evenly.
    const queue = Array.from({ length: trials }, (_, n) => runs.map((run) => ({ ...run, number: n + 1 }))).flat();
    const ends = await Promise.allSettled(Array.from({ length: concurrency }, () => this.#work(plan, queue)));
    const broken = ends.find((end) => end.status === 'rejected');
    // What has been paid for is still reported.
    if (broken && runs.every(({ results }) => results.length === 0) && this.purse.dollars === 0) throw broken.reason;
    return runs.map(({ evalCase: { name }, results }) => ({
      name,
      planned: trials,
      results: results.sort((a, b) => a.number - b.number),
    }));
  }

  #mayGoOn(): boolean {
    this.stopped ??= (this.#options.signal.reason as TrialEnd | undefined)?.message ?? this.purse.refusal;
    return this.stopped === undefined;
  }

  async #work(plan: SuitePlan, queue: { evalCase: AnyCase; number: number; results: TrialResult[] }[]): Promise<void> {
    // What one trial spends of a budget must not count against the next.
    const hasBudgets = budgetsOf(plan.agents).length > 0;
    let lane: Lane | undefined;
    const leaveLane = async () => {
      if (lane) await withinCleanUpTime(lane.close()).catch(() => undefined);
      lane = undefined;
    };
    try {
      for (let next = queue.shift(); next && this.#mayGoOn(); next = queue.shift()) {
        lane ??= await openLane(plan.suite, { ...this.#options, directory: plan.directory });
        const shared = { agent: agentOf(plan, next.evalCase), purse: this.purse, signal: this.#options.signal };
        const { endsRun, wasCutShort, ...result } = await runTrial(lane, { ...plan, ...next, ...shared });
        next.results.push(result);
        this.#options.onTrial(next.evalCase.name, result);
        this.#outagesInARow = result.outcome === 'outage' ? this.#outagesInARow + 1 : 0;
        if (endsRun) this.stopped ??= result.reason;
        if (this.#outagesInARow >= OUTAGES_IN_A_ROW && queue.length > 0)
          this.stopped ??= `The API was unavailable in ${OUTAGES_IN_A_ROW} trials in a row.`;
        if (hasBudgets || wasCutShort) await leaveLane();
      }
    } catch (error) {
      this.stopped ??= `A worker could not start: ${(error as Error).message}`;
      throw error;
    } finally {
      await leaveLane();
    }
  }
}

/** Runs every trial of every suite, until the cap, an outage or the signal stops it. */
export async function runSuites(plans: SuitePlan[], options: RunOptions): Promise<Run> {
  const runner = new Runner(options);
  const cases: CaseRun[] = [];
  for (const plan of plans) cases.push(...(await runner.runSuite(plan)));
  const end = options.signal.reason as TrialEnd | undefined;
  const isInDoubt = end?.outcome === 'error';
  return { cases, dollars: runner.purse.dollars, stopped: isInDoubt ? end.message : runner.stopped, isInDoubt };
}
