import { randomUUID } from 'node:crypto';
import type { ModelClients } from '../../activities/host.ts';
import type { AuditRecord } from '../../client/audit.ts';
import type { Conversation } from '../../client/conversation.ts';
import { unlessAborted } from '../../client/transport/retry.ts';
import type { User } from '../../contract/user.ts';
import type { LoadedAgent } from '../../definitions/catalog.ts';
import { type ScriptedClaude, scriptedClaude } from '../scripted-claude.ts';
import type { Lane } from './lane.ts';
import { ModelMeter, type Purse } from './model-meter.ts';
import { inSuiteCode, TrialEnd, type TrialResult, textOfError } from './outcome.ts';
import { play } from './play.ts';
import { SimulatedUser } from './simulated-user.ts';
import { type AnyCase, type AnySuite, timeoutOf } from './suite.ts';
import { readTranscript } from './transcript.ts';

/** Longer than `close()` waits for a write in flight. */
const CLEAN_UP_MS = 45_000;
/** Reasons for a failed turn that are the API's, though no request ended in an error. */
const API_REASONS = ['model_unavailable', 'server_timeout', 'broken_stream'];
const SET_UP_REASONS = ['no_model_client', 'no_model', 'unpriced_model'];

export interface TrialPlan {
  suite: AnySuite;
  evalCase: AnyCase;
  number: number;
  /** The case's agent, with the prices of all the config's agents. */
  agent: LoadedAgent;
  /** `scripted` stands for the case's script. */
  model: ModelClients | 'scripted';
  purse: Purse;
  signal: AbortSignal;
}

export const withinCleanUpTime = <T>(work: Promise<T>): Promise<T> =>
  unlessAborted(work, AbortSignal.timeout(CLEAN_UP_MS));

/** A failed turn fails the trial whatever the check says, unless the API or the set-up caused it, at any depth. */
async function refuseFailedTurns(conversation: Conversation, meter: ModelMeter): Promise<void> {
  const innermost = (record: AuditRecord): AuditRecord =>
    record.type === 'sub_agent' ? innermost(record.record) : record;
  for await (const outer of conversation.audit()) {
    const record = innermost(outer);
    if (record.type !== 'turn_finished' || record.status !== 'failed') continue;
    const { reason = '', detail = '' } = record;
    const fault = meter.faults.get(reason);
    if (fault) throw fault;
    const text = `A turn failed with ${reason}. ${detail}`.trim();
    if (API_REASONS.includes(reason)) throw new TrialEnd('outage', text);
    if (SET_UP_REASONS.includes(reason)) throw new TrialEnd('error', text);
    if (record === outer) throw new TrialEnd('failed', text);
  }
}

async function check(run: () => unknown): Promise<void> {
  let verdict: unknown;
  try {
    verdict = await run();
  } catch (error) {
    throw new TrialEnd('failed', textOfError(error));
  }
  if (verdict === false) throw new TrialEnd('failed', 'The check returned false.');
}

class TrialRun {
  readonly #lane: Lane;
  readonly #plan: TrialPlan;
  readonly #stop = new AbortController();
  readonly #signal: AbortSignal;
  readonly #meter: ModelMeter;
  readonly #claude: ScriptedClaude | undefined;
  #backend: Promise<unknown> | undefined;
  #conversation: Conversation | undefined;

  constructor(lane: Lane, plan: TrialPlan, clients: ModelClients, claude?: ScriptedClaude) {
    [this.#lane, this.#plan, this.#claude] = [lane, plan, claude];
    this.#signal = AbortSignal.any([this.#stop.signal, plan.signal]);
    this.#meter = new ModelMeter({ ...plan, clients, stop: (end) => this.#stop.abort(end) });
  }

  async run(): Promise<TrialResult & { endsRun?: boolean; wasCutShort: boolean }> {
    const began = performance.now();
    const timeoutMs = timeoutOf(this.#plan.suite);
    const timer = setTimeout(() => this.#stop.abort(this.#timedOut(timeoutMs)), timeoutMs);
    const thrown = await unlessAborted(this.#perform(), this.#signal).then(
      () => undefined,
      (error: unknown) => (error instanceof TrialEnd ? error : new TrialEnd('error', textOfError(error))),
    );
    clearTimeout(timer);
    const wasCutShort = this.#signal.aborted;
    this.#stop.abort();
    const { transcript, rounds, problem } = await this.#cleanUp();
    const [objection] = this.#claude?.problems ?? [];
    const end = objection ? new TrialEnd('error', objection) : (thrown ?? problem);
    return {
      number: this.#plan.number,
      outcome: end?.outcome ?? 'passed',
      dollars: this.#meter.dollars,
      rounds,
      seconds: Math.round((performance.now() - began) / 100) / 10,
      ...(end && { reason: end.message, transcript, endsRun: end.endsRun }),
      wasCutShort: wasCutShort || problem !== undefined,
    };
  }

  #timedOut(ms: number): TrialEnd {
    const late = `did not end within ${ms / 1000} seconds. If it needs longer, raise the suite's timeout.`;
    if (!this.#conversation) return new TrialEnd('error', `The set-up ${late}`);
    return this.#meter.pendingFault ?? new TrialEnd('failed', `The trial ${late}`);
  }

  async #perform(): Promise<void> {
    const { suite, evalCase, number, agent } = this.#plan;
    const [{ client }, meter, signal] = [this.#lane, this.#meter, this.#signal];
    const user = { ...evalCase.user, id: evalCase.user?.id ?? `user-${randomUUID().slice(0, 8)}` } as User;
    this.#backend = inSuiteCode('backend.start', () => suite.backend?.start({ user, client }));
    const trial = { backend: await this.#backend, user, number };
    signal.throwIfAborted();
    const credentials = suite.backend?.credentials?.bind(suite.backend, trial.backend) ?? suite.config.credentials;
    this.#lane.occupant = { clientFor: (one) => meter.clientFor(one), credentials };
    await inSuiteCode('setup', () => evalCase.setup?.(trial));
    signal.throwIfAborted();

    const conversation = await client.conversations.start({ agent: agent.name, user });
    this.#conversation = conversation;
    const simulation = evalCase.simulate;
    const simulated = simulation && new SimulatedUser({ simulation, agent, user, meter, signal });
    const results = await play({ client, conversation, evalCase, trial, simulated, signal });
    await refuseFailedTurns(conversation, meter);
    signal.throwIfAborted();
    await check(() => evalCase.check?.({ ...trial, conversation, results }));
  }

  /** The conversation closes first, so that no call is left to find its backend gone, or the next trial's. */
  async #cleanUp(): Promise<{ transcript: string[]; rounds: number; problem?: TrialEnd }> {
    let problem: TrialEnd | undefined;
    const attempt = <T>(name: string, work: Promise<T> | undefined) =>
      work &&
      withinCleanUpTime(work).catch((error: unknown) => {
        problem ??= new TrialEnd('error', `${name} failed: ${textOfError(error)}`);
      });
    await attempt('Closing the conversation', this.#conversation?.close());
    const story = await attempt('Reading the transcript', this.#conversation && readTranscript(this.#conversation));
    this.#lane.occupant = undefined;
    const stopping = this.#backend?.then(
      (backend) => this.#plan.suite.backend?.stop?.(backend),
      () => undefined,
    );
    await attempt('backend.stop', stopping);
    await this.#claude?.close();
    return { transcript: [], rounds: 0, ...story, problem };
  }
}

/** Runs a case once. After a trial that `wasCutShort`, its lane may still be at work. */
export async function runTrial(lane: Lane, plan: TrialPlan) {
  if (plan.model !== 'scripted') return new TrialRun(lane, plan, plan.model).run();
  const claude = await scriptedClaude(plan.evalCase.script);
  return new TrialRun(lane, plan, claude.client, claude).run();
}
