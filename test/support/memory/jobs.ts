import { completionIdOf } from '../../../contract/waiting.ts';

const EXPIRES_MS = 300_000;

const TOOLS = {
  lookup: ({ n }) => ({ canCancel: n === 0 }),
  job: ({ n }) => ({ effect: 'write', settleTimeMs: n === 0 ? undefined : 5_000 }),
  stoppable: ({ n }) => ({ effect: n === 0 ? 'idempotent-write' : 'write', settleTimeMs: 5_000, canCancel: true }),
  question: ({ n }) => ({ waitsFor: n === 2 ? 'client_tool' : 'question' }),
};

/** The systems and people that calls wait for. A job can take effect until it is stopped or its wait is overdue. */
export class Jobs {
  tools = TOOLS;
  /** Each completion that was sent, with the receipt that it must get if that is certain. */
  sent = [];
  /** By call id. */
  started = new Map();
  #player;

  constructor(player) {
    this.#player = player;
  }

  get #now() {
    return this.#player.temporal.now;
  }

  #isAlive = (job) => job !== undefined && job.result === undefined && this.#now < job.endsAt;

  #start(conversationId, call) {
    const { callId, plan } = call;
    const earlier = this.started.get(callId);
    if (earlier && (this.#isAlive(earlier) || earlier.result)) {
      if (plan.effect === 'write') throw new Error('A write is not repeated');
      return earlier;
    }
    const completionId = completionIdOf(conversationId, call);
    const job = { conversationId, completionId, callId, plan, endsAt: this.#now + EXPIRES_MS };
    return this.started.set(callId, job).get(callId);
  }

  /** The outcome of an attempt. Its job may have started, and even finished, ahead of it. */
  attempt(conversationId, call) {
    const { callId, input, attempt = 1 } = call;
    const early = this.started.get(callId)?.startedAhead === attempt && this.started.get(callId);
    const kind = this.#player.below(10);
    if (!early && kind === 9) return { failure: { type: 'NotApplied', message: 'Busy.' } };
    const job = early || this.#start(conversationId, call);
    job.startedAhead = undefined;
    if (kind >= 7) return { failure: { timeoutType: 'START_TO_CLOSE' } };
    job.isKnown = true;
    const background = input.n === 1 && !call.plan.waitsFor;
    return { value: { kind: 'waiting', expiresInMs: EXPIRES_MS, background, attempt } };
  }

  /** `reconcile` finds only what has taken effect, but owns up to a job whose start was never reported. */
  finding(name, { callId }) {
    const job = this.started.get(callId);
    if (job?.result === true) return { value: { status: 'applied', content: 'Found' } };
    const isAlive = this.#isAlive(job);
    if (name === 'steadyhand.reconcile')
      return { value: { status: isAlive && !job.isKnown ? 'unknown' : 'not_applied' } };
    const kind = this.#player.below(4);
    if (kind === 3) return { failure: { type: 'Broken' } };
    this.stop(callId);
    return { value: { status: kind === 2 ? 'unknown' : 'not_applied' } };
  }

  stop(callId) {
    const job = this.started.get(callId);
    if (job) job.endsAt = Math.min(job.endsAt, this.#now);
  }

  check({ result, error, plan }) {
    if (plan.waitsFor && result === 'nonsense') return { value: { outcome: 'invalid', detail: 'Pick a choice.' } };
    if (this.#player.below(8) === 7) return { failure: { type: 'Broken' } };
    return { value: { outcome: error === undefined ? 'ok' : 'error', content: error ?? result } };
  }

  #send(job, fields, expected) {
    const requestId = `request-${this.sent.length}`;
    const completion = { completionId: job.completionId, requestId, ...fields };
    if (this.#player.temporal.signal(job.conversationId, 'completion', completion))
      this.sent.push({ ...job, requestId, text: fields.result ?? fields.error, expected });
  }

  /** Sends a job's outcome: the first time if it is still at work, and otherwise again, in other words. */
  complete(job, expected) {
    const { below, ledger } = this.#player;
    if (this.#isAlive(job)) {
      job.result = below(4) < 3 || 'failed';
      if (job.result === true) ledger.push({ callId: job.callId, effect: job.plan.effect, at: this.#now });
    }
    if (job.result === undefined) return;
    const text = `Outcome ${this.sent.length}`;
    if (job.plan.waitsFor && below(3) === 2) this.#send(job, { result: 'nonsense' }, 'refused');
    else this.#send(job, job.result === true ? { result: text } : { error: text }, expected);
  }

  completeWaiting() {
    const { temporal, pick, states } = this.#player;
    const job = this.started.get(pick(states().flatMap((state) => state.waitingCalls))?.callId);
    if (!job || !(this.#isAlive(job) || job.result)) return false;
    const isUndisturbed = temporal.runs.get(job.conversationId).events.length === 0;
    this.complete(job, isUndisturbed && !job.plan.waitsFor ? 'recorded' : undefined);
    return true;
  }

  completeEarly() {
    const { temporal, pick } = this.#player;
    const isJob = ({ command: { name, input } }) =>
      name?.includes('.tool.') && input.tool in TOOLS && !input.plan.waitsFor;
    const { run, command } = pick(temporal.pending.filter(isJob)) ?? {};
    if (!run || this.started.has(command.input.callId)) return false;
    const job = this.#start(run.id, command.input);
    job.startedAhead = command.input.attempt ?? 1;
    this.complete(job, run.events.length === 0 ? 'recorded' : undefined);
    return true;
  }

  /** Something late, repeated or misdirected, or a report of progress. */
  actOnAny() {
    const { temporal, pick, below, user } = this.#player;
    const job = pick([...this.started.values()]);
    if (!job) return;
    const { completionId, conversationId, plan } = job;
    const kind = below(6);
    const stray = { result: 'Forged' };
    if (kind < 3) this.complete(job);
    else if (kind === 3) temporal.signal(conversationId, 'progress', { completionId, text: `Step ${below(3)}` });
    else if (kind === 4) this.#send(job, { ...stray, by: plan.waitsFor ? { id: 'stranger' } : user }, 'refused');
    else this.#send(job, { ...stray, completionId: `other-${completionId}` }, 'refused');
  }
}
