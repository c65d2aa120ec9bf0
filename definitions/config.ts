import type { Notice } from '../contract/notices.ts';
import { isRecordStore, type RecordStore } from '../contract/record.ts';
import type { User } from '../contract/user.ts';
import { type Agent, subAgentOf } from './agent.ts';
import type { Budget } from './budget.ts';
import { Checks } from './checks.ts';
import type { Credentials, ToolContext } from './tool-context.ts';

/**
 * Passes a notice on to people. It runs as an activity, at least once for each notice, so deduplicate on `notice.id`.
 */
export type Notifier = (notice: Notice, context: { signal: AbortSignal }) => unknown;

/** The agents that a worker runs, and what they share. */
export interface Config<Agents extends readonly Agent[] = readonly Agent[]> {
  /** Their sub-agents need not be listed. */
  agents: Agents;
  /** Gives a tool its credentials, on the worker, each time it asks. Nothing is stored. */
  credentials?(
    request: { user: User; tool: string } & Pick<ToolContext, 'token' | 'signal'>,
  ): Credentials | Promise<Credentials>;
  /**
   * Told of approvals, unknown writes, questions, hand-offs and answers that nobody asked for. It is tried again if it
   * throws.
   */
  notify?: Notifier;
  /** Where conversations are copied to: `sqlRecord({ url })`. Default: STEADYHAND_RECORD_URL's, unless `false`. */
  record?: RecordStore | false;
  /**
   * A limit on requests to the model, which the server holds across all workers and tenants. Give every worker the same
   * value. If a deploy removes it, turns under way notice within five minutes.
   */
  modelCallsPerSecond?: number;
  /** The history length at which a conversation continues as new. Default: 2,500. */
  eventsPerRun?: number;
}

export const CONFIG_OPTIONS = [
  'agents',
  'credentials',
  'notify',
  'record',
  'modelCallsPerSecond',
  'eventsPerRun',
] as const;

/** Checks a config. Make the result the default export of `steadyhand.config.ts`, or give it to `createWorker`. */
export function defineConfig<const Agents extends readonly Agent[]>(config: Config<Agents>): Config<Agents> {
  const checks = new Checks('The config');
  checks.keys(config, CONFIG_OPTIONS);
  const { agents, credentials, notify, record, modelCallsPerSecond, eventsPerRun } = config;
  if (!Array.isArray(agents) || agents.length === 0 || agents.some((agent) => agent?.kind !== 'agent')) {
    checks.fail('needs agents. Give a list of at least one, each made by defineAgent.');
  }
  budgetsOf(allAgents(agents));
  checks.functions({ credentials, notify });
  if (record !== undefined && record !== false && !isRecordStore(record))
    checks.fail("has a record that is not one. Use sqlRecord({ url }) from 'steadyhand/record'.");
  if (modelCallsPerSecond !== undefined) checks.amount('modelCallsPerSecond', modelCallsPerSecond);
  if (eventsPerRun !== undefined) checks.count('eventsPerRun', eventsPerRun);
  return config;
}

/** The agents and, at any depth, their sub-agents. */
export function allAgents(agents: readonly Agent[]): Agent[] {
  const found = new Set(agents);
  const names = new Set<string>();
  for (const agent of found) {
    if (names.has(agent.name)) new Checks('The config').fail(`has two agents named "${agent.name}". Rename one.`);
    names.add(agent.name);
    for (const subAgent of agent.tools.map(subAgentOf)) if (subAgent) found.add(subAgent);
  }
  return [...found];
}

/** Every budget that these agents use. The name identifies what has been spent, so two cannot share one. */
export function budgetsOf(agents: readonly Agent[]): Budget[] {
  const ofTools = agents.flatMap(({ tools }) => tools).flatMap((tool) => (tool.kind === 'tool' ? tool.spends : []));
  const budgets = [
    ...new Set([...ofTools.map(({ budget }) => budget), ...agents.flatMap((agent) => agent.dollarBudgets)]),
  ];
  const twice = budgets.find(({ name }, index) => budgets.findIndex((other) => other.name === name) < index);
  if (twice)
    new Checks('The config').fail(`has two budgets named "${twice.name}". Share one between the tools, or rename one.`);
  return budgets;
}
