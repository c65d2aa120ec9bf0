import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Runtime } from '@temporalio/worker';
import { type Client, openClient, WORKER_WAIT_MS } from '../client/connect.ts';
import type { Conversation } from '../client/conversation.ts';
import type { StartOptions } from '../client/conversations.ts';
import type { MessageContent } from '../client/input.ts';
import type { Approval } from '../contract/approvals.ts';
import type { ConversationState } from '../contract/conversations.ts';
import type { ToolsUnder } from '../contract/tool-types.ts';
import type { TurnResult } from '../contract/turns.ts';
import type { User } from '../contract/user.ts';
import type { WaitingCall } from '../contract/waiting.ts';
import type { Agent } from '../definitions/agent.ts';
import type { Config } from '../definitions/config.ts';
import type { TemporalOptions } from '../temporal/settings.ts';
import { startDevServer } from '../workers/dev-server.ts';
import { WorkerLogger } from '../workers/logger.ts';
import { type OpenedWorker, openWorker, type WorkerOptions } from '../workers/worker.ts';
import type { Script } from './script.ts';
import { type ScriptedClaude, type ScriptedClaudeOptions, scriptedClaude } from './scripted-claude.ts';
import { statesUnder } from './states.ts';

/** The model's script, and any options of the worker. */
export interface TestOptions extends Omit<WorkerOptions, keyof Config | 'anthropic'> {
  /** What the scripted Claude answers. */
  script?: Script;
  claude?: ScriptedClaudeOptions;
}

/**
 * A worker, a client and a scripted model on a task queue of their own, and so with their own budgets and pauses. The
 * client waits a minute for the worker's word, so that a busy machine makes nothing `unconfirmed`, and `pauses.add`
 * waits until the worker knows.
 */
export interface TestEnvironment<Chat = Conversation> extends AsyncDisposable {
  readonly claude: ScriptedClaude;
  readonly client: Client;
  /** Where it runs, for other clients and workers. */
  readonly temporal: TemporalOptions & { address: string; namespace: string; taskQueue: string };
  /** Starts a conversation. Default: the first agent, and the user `test-user`. */
  start(options?: Partial<Omit<StartOptions, 'user'>> & { user?: Partial<User> }): Promise<Chat>;
  /** Sends one message in a new conversation, and waits for the turn's result. */
  ask(message: MessageContent): Promise<TurnResult & { conversation: Chat }>;
  /** Waits until the conversation and its sub-agents have this many approvals open (default 1), and returns them. */
  waitForApprovals(conversation: { id: string }, count?: number): Promise<[Approval, ...Approval[]]>;
  /** The same for calls that wait for a completion: jobs, questions and client tools. */
  waitForCalls(conversation: { id: string }, count?: number): Promise<[WaitingCall, ...WaitingCall[]]>;
  /** An outage, until `restartWorker`. */
  stopWorker(): Promise<void>;
  /** Replaces the worker, as a deploy would. Default: the same agents again. */
  restartWorker(agents?: Agent | Config): Promise<void>;
  /** Stops everything. It throws if the scripted Claude got an invalid request, or one past its script's end. */
  close(): Promise<void>;
}

/** A busy test machine must not look like a missing worker, or like an approval that never comes. */
const PATIENCE_MS = 60_000;

const toConfig = (subject: Agent | Config): Config => ('kind' in subject ? { agents: [subject] } : subject);

/** A test never writes to the record that STEADYHAND_RECORD_URL names, unless its config asks for that. */
const recordOf = ({ record = false }: Config) => record;

function quietTemporal(): void {
  try {
    Runtime.install({
      logger: new WorkerLogger('ERROR'),
      telemetryOptions: { logging: { filter: { core: 'ERROR' } } },
    });
  } catch {
    // The test has installed a runtime of its own, or an earlier environment has.
  }
}

type Listed = 'approvals' | 'waitingCalls';
type Some<List extends Listed> = [ConversationState[List][number], ...ConversationState[List][number][]];

const NOUNS = { approvals: 'open approval(s)', waitingCalls: 'waiting call(s)' };

async function waitForSome<List extends Listed>(client: Client, id: string, list: List, count: number) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const states = await statesUnder(client, id);
    const found = states.flatMap((state): ConversationState[Listed][number][] => state[list]);
    if (found.length >= Math.max(count, 1)) return found as Some<List>;
    const status = states[0]?.status;
    if (status === 'idle' || status === 'closed' || Date.now() > deadline)
      throw new Error(`Expected ${count} ${NOUNS[list]}, but the conversation is ${status} with ${found.length}.`);
    await sleep(25);
  }
}

/**
 * Runs agents on a real Temporal server with a real worker. Only the model is scripted. It starts a dev server of its
 * own, unless `temporal.address` or `STEADYHAND_TEST_ADDRESS` names one to share; the task queue is always new.
 */
export function testAgent<Subject extends Agent | Config>(
  subject: Subject,
  options?: TestOptions,
): Promise<
  TestEnvironment<Conversation<unknown, ToolsUnder<Subject extends Config ? Subject['agents'][number] : Subject>>>
>;
export async function testAgent(subject: Agent | Config, options: TestOptions = {}): Promise<TestEnvironment> {
  const { script, claude: claudeOptions, ...shared } = options;
  const cleanups: (() => Promise<unknown>)[] = [];
  const cleanUp = async () => {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  };
  quietTemporal();
  try {
    let address = options.temporal?.address ?? process.env.STEADYHAND_TEST_ADDRESS;
    if (!address) {
      const server = await startDevServer();
      cleanups.push(server.stop);
      address = server.address;
    }
    const temporal = {
      namespace: 'default',
      taskQueue: `test-${randomUUID()}`,
      tls: false,
      ...options.temporal,
      address,
    };
    const claude = await scriptedClaude(script, claudeOptions);
    cleanups.push(claude.close);

    let config = toConfig(subject);
    let worker: OpenedWorker | undefined;
    let failed: OpenedWorker | undefined;
    const stopWorker = async () => {
      const stopping = worker;
      worker = undefined;
      await stopping?.shutdown();
      await stopping?.run();
    };
    const restartWorker = async (next: Agent | Config = config) => {
      await stopWorker();
      config = toConfig(next);
      const workerOptions = { shutdownGraceTime: 0, ...shared.workerOptions };
      const started = await openWorker({
        ...config,
        ...shared,
        record: recordOf(config),
        temporal,
        workerOptions,
        anthropic: claude.client,
      });
      worker = started;
      // Its error shows when it is stopped.
      started.run().catch(() => {
        failed = started;
      });
    };
    await restartWorker();
    cleanups.push(stopWorker);
    const {
      workerOptions: _,
      workflowBundle: _bundle,
      taskQueues: _queues,
      directory: _directory,
      ...connection
    } = shared;
    const workerWaitMs = () => (worker && worker !== failed ? PATIENCE_MS : WORKER_WAIT_MS);
    const refreshPauses = async () => (worker === failed ? undefined : worker?.refreshPauses());
    const client = await openClient({ ...connection, temporal, record: recordOf(config) }, workerWaitMs, refreshPauses);
    cleanups.push(client.close);

    const start: TestEnvironment['start'] = ({ agent = config.agents[0]?.name ?? '', user, ...rest } = {}) =>
      client.conversations.start({ ...rest, agent, user: { id: 'test-user', ...user } as User });
    const close = async () => {
      await cleanUp();
      if (claude.problems.length > 0) throw new Error(`The scripted Claude objected:\n${claude.problems.join('\n')}`);
    };
    return {
      claude,
      client,
      temporal,
      start,
      async ask(message) {
        const conversation = await start();
        return { ...(await (await conversation.send(message)).result()), conversation };
      },
      waitForApprovals: ({ id }, count = 1) => waitForSome(client, id, 'approvals', count),
      waitForCalls: ({ id }, count = 1) => waitForSome(client, id, 'waitingCalls', count),
      stopWorker,
      restartWorker,
      close,
      [Symbol.asyncDispose]: close,
    };
  } catch (error) {
    await cleanUp();
    throw error;
  }
}
