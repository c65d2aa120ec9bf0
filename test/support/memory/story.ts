import fc from 'fast-check';
import { logReader, POLICY, planned, replyOf, routineResult, USAGE } from './conversation.ts';
import { MemoryTemporal } from './temporal.ts';

export const USER = { id: 'u', tenant: 't' };
const SETTLE_MS = 5_000;
const FINANCE = { role: 'finance', count: 1 };
const gate = (needs, more) => ({ needs, expiresInMs: 600_000, ...more });

const TOOLS = {
  read: () => ({}),
  solo: () => ({ alone: true }),
  write: () => ({ effect: 'write' }),
  checked: () => ({ effect: 'write', settleTimeMs: SETTLE_MS }),
  upsert: ({ n }) => ({ effect: 'idempotent-write', settleTimeMs: n === 0 ? undefined : SETTLE_MS }),
  gated: ({ n }) => ({
    effect: 'write',
    settleTimeMs: SETTLE_MS,
    gate: gate([{ ...FINANCE, count: n === 2 ? 2 : 1 }], { hasPreview: n === 1, remindEveryMs: 400_000 }),
  }),
  later: () => ({ effect: 'write', key: 'k', gate: gate(['user'], { background: true }) }),
  agent: ({ n }) => ({ effect: n === 0 ? 'read' : 'write', subAgent: 'helper' }),
  missing: () => ({ kind: 'rejected', text: 'No such tool.' }),
};
const NAMES = [...Object.keys(TOOLS), 'gated', 'checked'];
const APPROVERS = [USER, ...['e1', 'e2'].map((id) => ({ id, tenant: 't', roles: ['finance'] })), { id: 'stranger' }];
const FAILURES = [{ type: 'OutcomeUnknown' }, { timeoutType: 'START_TO_CLOSE' }, { timeoutType: 'HEARTBEAT' }];

const byte = fc.noBias(fc.nat(255));

/** `choices` decides everything that happens, and shrinks towards a short, quiet conversation. */
export const aStory = fc.record({
  choices: fc.array(byte, { minLength: 0, maxLength: 260, size: 'max' }),
  eventsPerRun: fc.constantFrom(2500, 60, 25),
  concurrency: fc.constantFrom(8, 2, 1),
  notifies: fc.boolean(),
  ticks: fc.record(
    Object.fromEntries(['activity', 'local', 'timer', 'condition', 'result'].map((key) => [key, fc.nat(4)])),
  ),
});

/** Plays the model, the backend, the user, approvers and operators around one conversation, and notes what each did. */
export class Player {
  /** What the backend applied, and when. */
  ledger = [];
  attempts = [];
  decisions = [];
  user = USER;
  #choices;
  #resets;
  #names = NAMES;
  #count = 0;

  /**
   * With `resets`, a run's id changes now and then and it is told of forgotten writes. Nothing is really rewound.
   * With a `shop`, the model also asks for its tools, which have budgets and terms.
   * With a `world`, calls wait, users steer, and the backend and staff speak.
   * `entries` are those that an import or a fork begins with.
   */
  constructor(workflow, { choices, ticks, ...policy }, { resets = false, shop, world, entries, ...options } = {}) {
    const onCommand = (_run, command) => shop?.hear(command, this.temporal.now);
    this.temporal = new MemoryTemporal(workflow, { ticks, onCommand, ...options });
    this.shop = shop;
    if (shop) this.#names = [...NAMES, ...Object.keys(shop.tools), ...Object.keys(shop.tools), 'refund'];
    this.log = logReader(this.temporal, entries);
    this.#choices = choices.toReversed();
    this.policy = { ...POLICY, turn: { rounds: 4, calls: 10 }, repeats: 2, ...policy };
    this.#resets = resets;
    this.world = world;
    if (world) this.#names = world.join(this, this.#names);
  }

  play(input = {}) {
    const { temporal } = this;
    temporal.start('c', { agent: 'a', user: USER, ...input });
    temporal.signal('c', 'message', { messageId: 'm0', content: 'Start', sealedToken: 'sealed-token' });
    temporal.runTasks();
    while (this.#choices.length > 0 && !temporal.runs.get('c').end) {
      const items = this.#activities();
      if (items.length > 0 && this.below(10) < 7) this.#endActivity(this.pick(items));
      else if (this.world && this.below(5) < 3) this.world.act();
      else this.#act(items.length === 0);
      // Events that wait here arrive together in a later task.
      if (this.world?.isDown() || this.below(4) === 3) continue;
      temporal.runTasks();
      this.world?.checkStandstill();
    }
    this.#windDown();
    return this;
  }

  below = (limit) => (this.#choices.pop() ?? 0) % limit;
  pick = (list) => list[this.below(list.length)];
  #activities = () => this.temporal.pending.filter(({ command }) => command.name);
  states = () =>
    [...this.temporal.runs.values()]
      .filter((run) => !run.end && run.queries.size > 0)
      .map(({ id }) => this.temporal.peek(id, 'state'));

  /** With no choices left everything succeeds, so the conversation has to end. */
  #windDown() {
    const { temporal } = this;
    this.#choices = [];
    for (let steps = 0; [...temporal.runs.values()].some((run) => !run.end); steps++) {
      if (steps > 400) throw new Error('The conversation does not end.');
      const [item] = this.#activities();
      if (item) this.#endActivity(item);
      else if (!this.decide() && !this.#settle()) temporal.advance(this.policy.idleTimeoutMs);
      temporal.runTasks();
      this.world?.checkStandstill();
    }
  }

  #act(isQuiet) {
    const { temporal } = this;
    const signal = (name, payload) => temporal.signal('c', name, payload);
    const send = (whenBusy) => signal('message', { messageId: `m${this.below(6)}`, content: 'More', whenBusy });
    const kind = this.below(32);
    if (kind < 14) {
      if (this.world?.oblige() || this.decide() || this.#settle()) return;
      if (isQuiet && this.states()[0]?.turnId) temporal.advance(2 * SETTLE_MS);
      else send();
    } else if (kind < 19) send(this.pick([undefined, 'refuse', 'interrupt']));
    else if (kind < 24) temporal.advance(this.pick([1_000, SETTLE_MS, 30_000, 400_000]));
    else if (kind < 26) signal('interrupt');
    else if (kind < 28) this.#settle();
    else if (kind < 30) signal(this.pick(['refresh', 'token', 'decision', 'message', 'handover']), [kind]);
    // Refused signals have filled the run to Temporal's limits.
    else if (kind === 31 && this.below(2) === 1)
      this.pick([...temporal.runs.values()]).info.historySize += 20 * 2 ** 20;
    else if (kind === 30 && this.#resets) this.pick([...temporal.runs.values()]).runId += '-reset';
    else if (this.below(4) === 3) this.pick([() => signal('close'), () => temporal.cancel('c')])();
  }

  decide() {
    const open = this.states().flatMap((state) => state.approvals);
    // At the end nobody keeps voting on what only waits for the model.
    const approval = this.pick(open.filter(({ held }) => !held || this.#choices.length > 0));
    if (!approval) return false;
    const voted = approval.votes.map(({ approver }) => approver.id);
    const fit = approval.needs[0] === 'user' ? USER : APPROVERS.find(({ id, roles }) => roles && !voted.includes(id));
    const approver = this.below(4) < 3 && fit ? fit : this.pick(APPROVERS);
    const kind = this.below(5);
    const input = kind === 4 ? { n: this.below(3), edited: true } : undefined;
    const decision = { approvalId: approval.id, verdict: kind === 3 ? 'deny' : 'approve', approver, input };
    this.decisions.push({
      ...decision,
      callId: approval.callId,
      approved: input ?? approval.input,
      terms: approval.terms,
    });
    return this.temporal.signal(approval.conversationId, 'decision', decision);
  }

  #settle() {
    const write = this.pick(this.states().find(({ id }) => id === 'c')?.unknownWrites ?? []);
    if (!write) return false;
    this.shop?.checkHeld(write);
    this.world?.jobs.stop(write.callId);
    const outcome = this.ledger.some(({ callId }) => callId === write.callId) ? 'applied' : 'not_applied';
    return this.temporal.signal('c', 'settlement', { writeId: write.id, outcome, operator: { id: 'o' } });
  }

  #endActivity(item) {
    // The entries that a run is about to shed are read first.
    if (item.command.name === 'steadyhand.seal') this.log(item.run.id);
    const routine = routineResult(item, this.policy, this.temporal);
    if (this.world && item.command.input?.needsContext) routine.value.context = `It is ${this.temporal.now}.`;
    this.temporal.end(item, routine ?? this.world?.outcomeOf(item) ?? this.#outcomeOf(item));
  }

  #outcomeOf({ run, command: { name, input, options } }) {
    const orFail = (value) => (this.below(6) === 5 ? { failure: { type: 'Broken' } } : { value });
    if (name === 'steadyhand.recall') return { value: { runId: run.runId, forgotten: this.#forgotten(run.id) } };
    if (input.knownRun && input.knownRun !== run.runId) return { value: { kind: 'reset' } };
    switch (name) {
      case 'steadyhand.model':
        return this.#model(input);
      case 'steadyhand.compact': {
        const summary = { kind: 'compacted', setup: {}, summary: 'So far.', keepFrom: 0, contextFrom: 2 };
        return orFail({ ...this.pick([summary, { kind: 'nothing_to_compact' }, { kind: 'failed' }]), usage: USAGE });
      }
      case 'steadyhand.plan':
      case 'steadyhand.terms': {
        const { plan } = this.#plan(input.callId, input.tool, input.input);
        return orFail(this.shop?.withTerms(plan, input.input) ?? plan);
      }
      case 'steadyhand.reserve':
        return this.shop.reserve(input, this.temporal.now, this.below(12));
      case 'steadyhand.reconcile': {
        const applied = this.ledger.some(({ callId, at }) => callId === input.callId && at <= this.temporal.now);
        return orFail(applied ? { status: 'applied', content: 'Found' } : { status: 'not_applied' });
      }
      case 'steadyhand.preview':
      case 'steadyhand.notify':
        return orFail('Text');
      default: {
        // Temporal retries as often as the workflow allows it to.
        let outcome = this.#attempt(input);
        for (let n = 1; outcome.failure && n < options.retry.maximumAttempts; n++) outcome = this.#attempt(input);
        return outcome;
      }
    }
  }

  #forgotten(id) {
    const attempts = this.log(id).filter(({ type, effect }) => type === 'attempt_started' && effect !== 'read');
    return this.pick([[], attempts.slice(-2), undefined]);
  }

  #plan = (id, tool, input) =>
    planned(id, tool, input, (TOOLS[tool] ?? this.world?.tools[tool] ?? this.shop.tools[tool])(input, id));

  #model({ sumUp }) {
    const kind = this.below(24);
    const setback = (outcome) => ({ value: { ...outcome, usage: USAGE, hash: 'h' } });
    if (kind < 5 || (sumUp && kind < 18)) return { value: replyOf('The answer') };
    if (kind < 18) {
      const aCall = () => this.#plan(`call-${++this.#count}`, this.pick(this.#names), { n: this.below(3) });
      return { value: replyOf(Array.from({ length: 1 + this.below(4) }, aCall)) };
    }
    if (kind === 18) return { value: replyOf('Part', { stop: this.pick(['pause', 'cut_off']) }) };
    if (kind === 19) return { value: replyOf('{', { output: { problem: 'it is not JSON' } }) };
    if (kind === 20) return setback({ kind: 'context_full', certain: this.below(2) === 1 });
    if (kind === 21) return setback({ kind: 'dropped', reason: this.pick(['empty', 'max_tokens']) });
    if (kind === 22) return setback({ kind: this.pick(['refused', 'failed']), reason: 'billing', detail: 'No.' });
    return { failure: this.pick([{ type: 'overloaded_error' }, { timeoutType: 'SCHEDULE_TO_START' }]) };
  }

  #attempt(call) {
    const { callId, tool, input, plan, attempt = 1 } = call;
    const kind = this.below(12);
    const land = (afterMs) => this.ledger.push({ callId, effect: plan.effect, at: this.temporal.now + afterMs });
    // A deploy has put the tool behind an approval.
    if (kind === 11) return { value: { kind: 'replan', plan: { gate: gate([FINANCE]), ...plan } } };
    const replanned = this.shop?.checkTerms(call, this.below(4) === 3);
    if (replanned) return { value: { kind: 'replan', plan: replanned } };
    // The user confirms every call with terms, whatever leave it then needs to pass the budget.
    const needs = [...(plan.gate?.needs ?? []), ...(plan.hasTerms ? ['user'] : [])];
    this.attempts.push({ callId, input, needs, terms: plan.terms?.value });
    if (plan.subAgent) return { value: { kind: 'delegate', task: 'Do it' } };
    if (kind < 5) {
      land(0);
      return { value: { kind: 'ok', content: `${tool} done`, attempt } };
    }
    if (kind === 5) return { value: { kind: this.pick(['error', 'sign_in_required']), text: 'No.', attempt } };
    if (kind === 6) return { failure: { type: 'NotApplied', message: 'Busy.' } };
    if (kind < 9) land(kind === 7 ? 0 : SETTLE_MS - 1);
    return { failure: this.pick(FAILURES) };
  }
}
