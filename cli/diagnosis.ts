import { type Client, connect } from '../client/connect.ts';
import { WORKFLOWS } from '../contract/names.ts';
import { whyPauseMisses } from '../contract/pauses.ts';
import type { LoadedAgent } from '../definitions/catalog.ts';
import type { Tool } from '../definitions/tool.ts';
import { quoted, request } from '../temporal/queries.ts';
import { resolveSettings, type Settings } from '../temporal/settings.ts';
import { misnamedVariables } from '../temporal/variables.ts';
import { defaultModelClient } from '../workers/host.ts';
import { missingSearchAttributes, registrationCommands } from '../workers/search-attributes.ts';
import { envFileProblems } from './env-file.ts';
import { messageOf } from './failure.ts';
import { findRecord } from './find-record.ts';
import { findConfig, loadAgents, loadConfig } from './load-config.ts';
import { type GlobalOptions, temporalOptions } from './options.ts';
import { checkSdkVersions } from './sdk-versions.ts';

const NAMES = [
  'versions',
  'variables',
  'config',
  'keys',
  'record',
  'settings',
  'server',
  'namespace',
  'attributes',
  'workers',
  'pauses',
  'deliveries',
] as const;

export interface Check {
  name: (typeof NAMES)[number];
  status: 'ok' | 'failed' | 'skipped';
  detail: string;
}

const ACTIVITY_QUEUE = 2;

class Findings {
  readonly #found = new Map<Check['name'], Check>();

  note(name: Check['name'], status: Check['status'], detail: string): void {
    this.#found.set(name, { name, status, detail });
  }

  /** Resolves to undefined if the check failed. */
  async check<T>(name: Check['name'], run: () => T | Promise<T>, describe: (value: T) => string) {
    try {
      const value = await run();
      this.note(name, 'ok', describe(value));
      return value;
    } catch (error) {
      this.note(name, 'failed', messageOf(error));
      return undefined;
    }
  }

  hasFailed(name: Check['name']): boolean {
    return this.#found.get(name)?.status === 'failed';
  }

  all(): Check[] {
    return NAMES.map((name) => this.#found.get(name) ?? { name, status: 'skipped', detail: 'A check above failed.' });
  }
}

function checkVariables(): string {
  const problems = [...envFileProblems(), ...misnamedVariables()];
  if (problems.length > 0) throw new Error(problems.join(' '));
  return 'None is misnamed or skipped.';
}

async function loadProject(options: GlobalOptions) {
  if (!findConfig(options)) return null;
  const loaded = await loadConfig(options);
  return { ...loaded, agents: await loadAgents(loaded) };
}

async function checkProject(findings: Findings, options: GlobalOptions): Promise<LoadedAgent[]> {
  const loaded = await findings.check(
    'config',
    () => loadProject(options),
    (found) => `Agents: ${found?.config.agents.map(({ name }) => name).join(', ')}.`,
  );
  if (loaded === null) findings.note('config', 'skipped', 'There is none here. Only a worker needs one.');
  const hasKey = await findings.check(
    'keys',
    () => loaded?.anthropic ?? defaultModelClient(),
    (found) =>
      typeof found === 'function'
        ? 'The config chooses a Claude API client for each user. None was tried.'
        : 'There is a Claude API key. It was not tried.',
  );
  if (!hasKey && loaded === null)
    findings.note('keys', 'skipped', 'There is no Claude API key. Only a worker needs one.');
  return loaded?.agents ?? [];
}

async function checkAttributes(client: Client, settings: Settings): Promise<void> {
  const missing = await missingSearchAttributes(client.temporal.connection, settings);
  if (missing.length === 0) return;
  const fix = `A worker registers them where it may. Otherwise run:\n${registrationCommands(missing, settings)}`;
  throw new Error(`Missing: ${missing.join(', ')}. ${fix}`);
}

async function checkWorkers(client: Client, settings: Settings, tools: Tool[]): Promise<string[]> {
  await client.checkHealth();
  const toolQueues = new Set(tools.flatMap((tool) => tool.taskQueue || []));
  for (const name of toolQueues) {
    const queue = { namespace: settings.namespace, taskQueue: { name }, taskQueueType: ACTIVITY_QUEUE };
    const { pollers } = await request({ client: client.temporal, settings }, undefined, () =>
      client.temporal.workflowService.describeTaskQueue(queue),
    );
    if (pollers.length > 0) continue;
    throw new Error(`No worker serves the task queue "${name}". Start one with \`steadyhand worker\`.`);
  }
  return [...new Set([client.taskQueue, ...toolQueues])];
}

/** A pause is meant, so it fails the check only if its names match nothing in the config. */
async function checkPauses(client: Client, agents: LoadedAgent[]): Promise<string> {
  const active: string[] = [];
  const misses: string[] = [];
  for await (const pause of client.pauses.list()) {
    const { id, tool, agent, tenant } = pause;
    active.push(`${id} ${JSON.stringify({ tool, agent, tenant })}`);
    const problem = agents.length > 0 && whyPauseMisses(pause, agents);
    if (problem) misses.push(`${id} stops nothing. ${problem}`);
  }
  const summary = active.length > 0 ? `Active: ${active.join(', ')}.` : 'Nothing is paused.';
  if (misses.length > 0) throw new Error([summary, ...misses].join(' '));
  return summary;
}

async function checkRecord(findings: Findings, options: GlobalOptions): Promise<void> {
  // A config that does not load has been reported.
  if (findings.hasFailed('config')) return;
  const describe = async () => {
    const record = await findRecord(options);
    return record ? record.describe().finally(() => record.close()) : null;
  };
  if ((await findings.check('record', describe, String)) === null)
    findings.note('record', 'skipped', "There is none, so conversations last as long as the namespace's retention.");
}

/** A delivery workflow exists only for a conversation that ended while the record could not take it. */
async function checkDeliveries(client: Client, settings: Settings): Promise<string> {
  const scope = `WorkflowType = '${WORKFLOWS.delivery}' AND TaskQueue = ${quoted(client.taskQueue)}`;
  const count = async (clause: string) => {
    const send = () => client.temporal.workflow.count(`${scope} AND ${clause}`);
    return (await request({ client: client.temporal, settings }, undefined, send)).count;
  };
  const since = (ms: number) => `'${new Date(Date.now() - ms).toISOString()}'`;
  const waiting = await count(`ExecutionStatus = 'Running' AND StartTime < ${since(60_000)}`);
  const lost = await count(`ExecutionStatus = 'Failed' AND CloseTime > ${since(24 * 60 * 60_000)}`);
  if (waiting + lost === 0) return 'No conversation that has ended waits for the record.';
  const facts = `${waiting} ended conversation(s) wait for the record, and ${lost} gave up in the last day.`;
  throw new Error(`${facts} The workers' log says why. Once it is fixed, run \`steadyhand record backfill\`.`);
}

async function checkTemporal(findings: Findings, client: Client, settings: Settings, agents: LoadedAgent[]) {
  const tools = agents.flatMap((agent) => agent.tools);
  const { namespace } = settings;
  const described = await findings.check(
    'namespace',
    () =>
      request({ client: client.temporal, settings }, undefined, () =>
        client.temporal.workflowService.describeNamespace({ namespace }),
      ),
    (found) => {
      const hours = Math.round(Number(found.config?.workflowExecutionRetentionTtl?.seconds ?? 0) / 3600);
      return `"${namespace}" keeps closed conversations for ${hours} hours.`;
    },
  );
  if (!described) return;
  await findings.check(
    'attributes',
    () => checkAttributes(client, settings),
    () => 'The search attributes are registered.',
  );
  await findings.check(
    'workers',
    () => checkWorkers(client, settings, tools),
    (queues) => `Polled lately: ${queues.join(', ')}.`,
  );
  await findings.check('pauses', () => checkPauses(client, agents), String);
  await findings.check('deliveries', () => checkDeliveries(client, settings), String);
}

/** Runs every check whose preconditions hold. Nothing is changed. */
export async function diagnose(options: GlobalOptions): Promise<Check[]> {
  const findings = new Findings();
  const temporal = temporalOptions(options);
  await findings.check('versions', checkSdkVersions, String);
  await findings.check('variables', checkVariables, String);
  const agents = await checkProject(findings, options);
  await checkRecord(findings, options);
  const settings = await findings.check(
    'settings',
    () => resolveSettings({ temporal }),
    ({ encryptionKeys: { ids } }) =>
      `They are well formed. ${ids.length > 0 ? `Encryption keys: ${ids.join(', ')}.` : 'Payloads are not encrypted.'}`,
  );
  if (!settings) return findings.all();
  const client = await findings.check(
    'server',
    () => connect({ temporal, record: false }),
    () => `Temporal answers at ${settings.connection.address}.`,
  );
  if (client) await checkTemporal(findings, client, settings, agents).finally(() => client.close());
  return findings.all();
}
