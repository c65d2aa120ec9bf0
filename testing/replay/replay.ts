import { AssertionError } from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Conversation, SendOptions } from '../../client/conversation.ts';
import type { MessageContent } from '../../client/input.ts';
import { type Approval, tenantFor } from '../../contract/approvals.ts';
import type { Agent } from '../../definitions/agent.ts';
import type { Config } from '../../definitions/config.ts';
import { fault, reply, type Step } from '../script.ts';
import { type TestEnvironment, type TestOptions, testAgent } from '../test-agent.ts';
import { replayConfig } from './config.ts';
import { describeDifference, isSameStep, type Normalize, stepsByKey } from './difference.ts';
import type { RecordedStep, StepOf } from './format.ts';
import { playOutsideStep } from './outside-steps.ts';
import { endOf, standInFor, withStandIn } from './recorded-guards.ts';
import { readRecording, StepReader } from './recording.ts';
import { holdsMask } from './secrets.ts';

/** How a recording is replayed. */
export interface ReplayOptions extends Omit<TestOptions, 'script' | 'claude'>, Pick<SendOptions, 'token'> {
  /**
   * `recorded`, the default, serves the recorded results and calls no `run`, `terms`, `reconcile` or `describe`. `real`
   * runs the tools, writes included, as the recorded user, and compares their results.
   */
  tools?: 'recorded' | 'real';
  /** Applied to both sides before results are compared, to blank out what varies, such as times. */
  normalize?: Normalize;
}

const STEP_WAIT_MS = 120_000;
const POLL_MS = 20;

/** Nobody waits for an approval to expire in a test. A denial leaves the call just as undone. */
function denialOf({ needs: [need], requester }: Approval) {
  const approver =
    typeof need === 'object'
      ? { id: `not-${requester.id}`, tenant: tenantFor(need, requester), roles: [need.role] }
      : requester;
  return { verdict: 'deny', approver } as const;
}

/** Plays the part of the user, the approvers, the backend and staff in recorded order, and holds the rest against the recording. */
class Replay {
  /** The decisions and steering messages that have been sent. */
  readonly played = new Set<RecordedStep>();
  readonly #recorded: Map<string, RecordedStep>;
  readonly #steps: RecordedStep[];
  readonly #reader = new StepReader();
  readonly #served = new Set<RecordedStep>();
  /** The reply that the model is being asked for. */
  #askedFor: RecordedStep | undefined;
  #isOver = false;
  readonly #options: Pick<ReplayOptions, 'token'> & { normalize: Normalize };

  constructor(steps: RecordedStep[], options: Pick<ReplayOptions, 'token'> & { normalize: Normalize }) {
    this.#steps = steps;
    this.#recorded = stepsByKey(steps);
    this.#options = options;
  }

  /** The turn's next recorded reply, or else what made it end without one. */
  async answer(chat: Conversation): Promise<Step> {
    const [{ turnId: id = '' }] = await Promise.all([chat.state(), this.#reader.catchUp(chat)]);
    const turnId = this.#reader.nameOf(id);
    const next = this.#steps.find((step) => step.type === 'reply' && step.turnId === turnId && !this.#served.has(step));
    if (next?.type === 'reply') {
      // An empty reply is dropped, and the next request has the steering message that this one lacks.
      if (!(await this.#hasBeenSteeredAsRecorded(next))) return reply({ content: [] });
      this.#served.add(next);
      return reply({
        content: next.rule ? withStandIn(next, next.content) : next.content,
        stopReason: next.stopReason,
      });
    }
    const end = endOf(this.#steps, turnId);
    if (end?.rule?.kind === 'guard') return standInFor(end);
    if (end?.status === 'interrupted') return fault.stall();
    if (end?.status === 'refused') return reply({ content: [], stopReason: 'refusal' });
    return fault.status(403, { message: 'The recording has no further reply in this turn.' });
  }

  /** Holds a reply back until the steering messages before it are sent, or its turn would end without them. */
  async #hasBeenSteeredAsRecorded(next: RecordedStep): Promise<boolean> {
    const earlier = this.#steps.slice(0, this.#steps.indexOf(next));
    this.#askedFor = next;
    while (!this.#isOver && earlier.some((step) => steers(step) && !this.played.has(step))) await sleep(POLL_MS);
    const joins = (steps: RecordedStep[]) => steps.filter(({ type }) => type === 'joined').length;
    return joins(this.#reader.steps) >= joins(earlier);
  }

  /** A message that arrived while the model was writing must do so again, or it would be read one reply sooner. */
  async #waitForItsMoment(chat: Conversation, message: RecordedStep): Promise<void> {
    const next = this.#steps
      .slice(this.#steps.indexOf(message))
      .find(({ type }) => type === 'reply' || type === 'joined');
    const deadline = Date.now() + STEP_WAIT_MS;
    while (next?.type === 'reply' && this.#askedFor !== next && Date.now() < deadline && (await chat.state()).turnId)
      await sleep(POLL_MS);
  }

  async play(env: TestEnvironment, chat: Conversation): Promise<void> {
    await this.#playSteps(env, chat).finally(() => {
      this.#isOver = true;
    });
  }

  async #playSteps(env: TestEnvironment, chat: Conversation): Promise<void> {
    for (const [key, step] of this.#recorded) {
      const approval = 'callId' in step ? this.#reader.approvals.get(step.callId) : undefined;
      if (step.type === 'message') {
        const { turnId: messageId, content, context } = step;
        const whenBusy = step.steers ? 'steer' : undefined;
        if (step.steers) await this.#waitForItsMoment(chat, step);
        await chat.send(content as MessageContent, { messageId, context, whenBusy, token: this.#options.token });
        this.played.add(step);
        // It becomes a step only when it has joined the turn.
        if (step.steers) continue;
      } else if (step.type === 'decision' && approval) {
        const { verdict, approver, reason, input } = step;
        this.played.add(step);
        const { status, detail } = await env.client.approvals.decide(approval.id, { verdict, approver, reason, input });
        if (status !== 'recorded') throw this.#difference(step, `the decision is ${status}. ${detail}`);
      } else if (step.type === 'result' && step.outcome === 'expired' && !step.wait && approval) {
        await env.client.approvals.decide(approval.id, denialOf(approval));
      } else if (step.type === 'end' && step.status === 'interrupted') {
        await chat.interrupt();
      } else {
        const refusal = await playOutsideStep(step, { client: env.client, chat, reader: this.#reader });
        if (refusal) throw this.#difference(step, refusal);
      }
      if (!this.#wasCutShort(step)) await this.#waitForStep(chat, key, step);
    }
  }

  /** How far a call gets before its turn is interrupted is a matter of timing. */
  #wasCutShort(step: RecordedStep): boolean {
    return (
      step.type === 'result' && step.outcome === 'not_run' && endOf(this.#steps, step.turnId)?.status === 'interrupted'
    );
  }

  #unforeseen(steps: Map<string, RecordedStep>, type: RecordedStep['type']): RecordedStep | undefined {
    return [...steps].find(([key, step]) => step.type === type && !this.#recorded.has(key))?.[1];
  }

  async #waitForStep(chat: Conversation, key: string, step: RecordedStep): Promise<void> {
    const { normalize } = this.#options;
    for (const deadline = Date.now() + STEP_WAIT_MS; Date.now() < deadline; ) {
      const steps = stepsByKey(this.#reader.steps);
      const newlyGuarded = this.#unforeseen(steps, 'guarded');
      if (newlyGuarded) throw this.#difference(messageOf(this.#steps, newlyGuarded), newlyGuarded);
      const found = steps.get(key);
      if (found && isSameStep(step, found, normalize)) return;
      if (found) throw this.#difference(step, found);

      const unforeseen = this.#unforeseen(steps, 'approval') ?? this.#unforeseen(steps, 'waiting');
      if (unforeseen && 'callId' in unforeseen) throw this.#difference(resultOf(this.#steps, unforeseen), unforeseen);
      // After a call's result or a turn's end, nothing more comes of either.
      const instead =
        'callId' in step
          ? resultOf(this.#reader.steps, step)
          : this.#reader.steps.find((other) => other.type === 'end' && other.turnId === step.turnId);
      if (instead) throw this.#difference(step, instead);

      await this.#reader.catchUp(chat);
      if (this.#reader.steps.length === steps.size) await sleep(POLL_MS);
    }
    throw this.#difference(step, `nothing within ${STEP_WAIT_MS / 1000} seconds`);
  }

  #difference(step: RecordedStep | undefined, now: RecordedStep | string): AssertionError {
    const earlier = this.#steps.slice(0, step ? this.#steps.indexOf(step) : undefined);
    const place = `step ${earlier.length + 1}, in turn ${earlier.filter(({ type }) => type === 'end').length + 1}`;
    const hint = holdsMask(step)
      ? '\nIf a masked value matters here, record test data with { maskSecrets: false }.'
      : '';
    return new AssertionError({
      message: `The replay differs from the recording at ${place}.\n${describeDifference(step, now)}${hint}`,
    });
  }
}

const steers = (step: RecordedStep): boolean => step.type === 'message' && step.steers === true;

const messageOf = (steps: RecordedStep[], { turnId }: RecordedStep) =>
  steps.find((step) => step.type === 'message' && step.turnId === turnId);

const resultOf = (steps: RecordedStep[], { callId }: Pick<StepOf<'result'>, 'callId'>) =>
  steps.find((step) => step.type === 'result' && step.callId === callId);

/**
 * Runs a recorded conversation against the agent as it is now, and throws at the first difference. Nobody is notified.
 *
 * - Terms are served as recorded, and change where they changed. With real tools they are looked up.
 * - No real budget is read or charged. A call that passed a limit passes it again, so raising a limit shows no
 *   difference. The other calls are added up afresh, unless the limit is a function or the conversation outlasted the
 *   window. With real tools, budgets start empty.
 * - A text that a guard changed or blocked gets the recorded verdict, if a guard of that name still checks it. Every
 *   other text, and every call, goes to your guards. A call that was paused does not run.
 * - Untrusted content is judged as your tools are marked now. A sub-agent's answers are all untrusted if one was.
 * - A waiting call gets its recorded result at once, or an error if it expired. Real tools start the job too.
 * - Events, follow-ups' notes, steering, withdrawals and staff's messages come where they came. A follow-up is not set
 *   again, so `within` and `max` are not judged. A `handOff` tool runs, and its role is compared.
 * - A message's context is sent again. The agent's `context` runs only with real tools, and a `model` function never.
 */
export async function replayConversation(
  subject: Agent | Config,
  file: string | URL,
  options: ReplayOptions = {},
): Promise<void> {
  const { tools = 'recorded', normalize = (result) => result, token, ...shared } = options;
  if (tools !== 'recorded' && tools !== 'real') throw new TypeError('tools must be "recorded" or "real".');
  const recording = await readRecording(file);
  const replay = new Replay(recording.steps, { normalize, token });
  let chat: Conversation | undefined;
  const env = await testAgent(replayConfig(subject, recording, { tools, played: replay.played }), {
    ...shared,
    script: () => replay.answer(chat as Conversation),
  });
  try {
    chat = await env.start({ user: recording.user });
    await replay.play(env, chat);
  } catch (error) {
    // Stopping in mid-turn can fail a request, and that must not hide the difference.
    await env.close().catch(() => undefined);
    throw error;
  }
  await env.close();
}
