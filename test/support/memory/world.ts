import { Jobs } from './jobs.ts';

const STAFF = { id: 's1', tenant: 't', roles: ['support'] };
const HAND_OFF = { to: { role: 'support' }, reason: 'Help', expiresInMs: 500_000 };
const INSTRUCTIONS = ['follow_up', 'hand_off', 'withdraw'];
/** A call that waits on one of these timers goes on by itself. */
const SHORT_WAITS = /^Wait to try (?!the notifier)|^Let the last|^Wait for the sub-agent/;

/** Faults hide where a few capabilities meet, so most stories keep to some tools and some deeds. */
const THEMES = {
  everything: { deeds: 'steer steer interject complete complete meddle tell tell unschedule withdraw staff' },
  approvals: {
    tools: 'gated later later office write solo withdraw hand_off',
    deeds: 'steer steer steer interject withdraw vote vote',
  },
  'sub-agents': { tools: 'agent office office later solo withdraw', deeds: 'steer steer vote' },
  jobs: {
    tools: 'job job stoppable stoppable lookup withdraw',
    deeds: 'steer complete complete meddle meddle interrupt',
  },
  questions: { tools: 'question question lookup', deeds: 'steer complete complete meddle' },
  news: { tools: 'follow_up hand_off withdraw read', deeds: 'tell tell tell unschedule unschedule wait staff steer' },
};
export const THEME_NAMES = Object.keys(THEMES);

const gate = (more) => ({ needs: ['user'], expiresInMs: 600_000, ...more });

/** What a `Player` needs for waiting and waking: jobs, steering users, the backend's events, staff and a message guard. */
export class World {
  /** The events that were sent, by id, with when each was due and when it was first cancelled. */
  news = new Map();
  #player;
  #count = 0;

  #theme;
  #downFor = 0;

  constructor(theme) {
    this.#theme = THEMES[theme];
  }

  /** Gives the names of the tools that the model asks for, of which the player already has `names`. */
  join(player, names) {
    this.#player = player;
    this.jobs = new Jobs(player);
    this.tools = {
      ...this.jobs.tools,
      ...Object.fromEntries(INSTRUCTIONS.map((name) => [name, () => ({})])),
      office: () => ({ effect: 'write', subAgent: 'helper', gate: gate({ background: true }) }),
    };
    return this.#theme.tools?.split(' ') ?? [...names, ...Object.keys(this.tools)];
  }

  #signal = (name, payload) => this.#player.temporal.signal('c', name, payload);

  /** Each text is unique, so that the transcript can be searched for it. */
  #words(prefix) {
    const messageId = `${prefix}${++this.#count}`;
    return { messageId, text: `<${messageId}>` };
  }

  #deeds = {
    steer: () => {
      const { messageId, text } = this.#words('steer');
      const context = this.#player.pick([undefined, 'A page']);
      this.#signal('message', { messageId, content: text, whenBusy: 'steer', context });
    },
    interject: () =>
      this.#signal('message', { messageId: `m-${++this.#count}`, content: 'More', whenBusy: 'interrupt' }),
    interrupt: () => this.#signal(this.#player.pick(['interrupt', 'interrupt', 'interrupt', 'close'])),
    vote: () => this.#player.decide(),
    withdraw: () => {
      const { pick, states, temporal } = this.#player;
      const approval = pick(states().flatMap(({ approvals }) => approvals));
      if (approval) temporal.signal(approval.conversationId, 'withdraw', { approvalId: approval.id });
    },
    complete: () => this.jobs.completeEarly() || this.jobs.completeWaiting(),
    meddle: () => this.jobs.actOnAny(),
    tell: () => this.#tell(),
    unschedule: () => this.#unschedule(),
    wait: () => this.#player.temporal.advance(30_000),
    staff: () => this.#actAsStaff() || this.#signal('hand_off', HAND_OFF),
  };

  act() {
    const { below, pick } = this.#player;
    if (below(6) === 5) this.#downFor = 3;
    this.#deeds[pick(this.#theme.deeds.split(' '))]();
  }

  /** Now and then no worker runs for a few steps. */
  isDown = () => this.#downFor-- > 0;

  /** Gives a quiet conversation something that it waits for, if there is anything. */
  oblige = () => this.#player.below(2) === 1 && (this.jobs.completeWaiting() || this.#actAsStaff());

  #tell() {
    const { below, pick, temporal } = this.#player;
    const fresh = () => {
      const at = pick([undefined, temporal.now + 900, temporal.now + 20_000, temporal.now + 200_000_000]);
      return { ...this.#words('event'), at, reply: below(4) < 3 };
    };
    const tell = (below(5) === 4 && pick([...this.news.values()])?.tell) || fresh();
    if (!this.news.has(tell.messageId)) this.news.set(tell.messageId, { tell });
    this.#signal('tell', tell);
  }

  #unschedule() {
    const { pick, states, temporal } = this.#player;
    const id = pick([...this.news.keys()].slice(-2).concat(states()[0]?.scheduled.map((news) => news.id) ?? []));
    this.#signal('unschedule', { id });
    if (this.news.has(id)) this.news.get(id).cancelledAt ??= temporal.now;
  }

  #actAsStaff() {
    const { below, states } = this.#player;
    if (!states()[0]?.handOff && below(8) < 7) return false;
    const kind = below(4);
    if (kind < 2) return this.#signal('hand_back', { by: STAFF, reply: kind === 1 });
    return this.#signal('say', { ...this.#words('staff'), by: below(4) < 3 ? STAFF : this.#player.user });
  }

  /** The outcome of an activity that only these capabilities have. */
  outcomeOf({ run, command: { name, input } }) {
    const isJob = input?.tool in this.jobs.tools;
    if (name === 'steadyhand.complete') return this.jobs.check(input);
    if (name === 'steadyhand.guardMessage') return this.#guard(input);
    if (isJob && ['steadyhand.cancel', 'steadyhand.reconcile'].includes(name)) return this.jobs.finding(name, input);
    if (!name.includes('.tool.')) return undefined;
    if (isJob) return this.jobs.attempt(run.id, input);
    if (!INSTRUCTIONS.includes(input.tool)) return undefined;
    this.#player.ledger.push({ callId: input.callId, effect: 'read' });
    return { value: { kind: 'instruction', instruction: this.#instruction(run.id, input.tool), attempt: 1 } };
  }

  #instruction(id, type) {
    const { pick, log, temporal } = this.#player;
    if (type === 'hand_off') return { type, ...HAND_OFF };
    if (type === 'follow_up') return { type, at: temporal.now + 20_000, note: this.#words('note').text, max: 2 };
    const canWait = ({ type: entry, tool }) =>
      entry === 'call_deferred' || (entry === 'call_finished' && tool === 'follow_up');
    return { type, callId: pick(log(id).filter(canWait).slice(-2))?.callId ?? 'none' };
  }

  #guard({ turnId }) {
    const rule = { kind: 'guard', name: 'g' };
    const kind = this.#player.below(10);
    if (kind === 9) return { failure: { type: 'Broken' } };
    return { value: kind === 8 ? { rule, blocked: 'No.' } : { rule, content: `Guarded ${turnId}` } };
  }

  /** Call this when no activity runs. A turn that stands still must be waiting for something that can come. */
  checkStandstill() {
    const { temporal, states, log } = this.#player;
    const isMoving = ({ command }) => command.name || SHORT_WAITS.test(command.summary);
    if (temporal.pending.some(isMoving)) return;
    const all = states();
    if (all[0]?.id !== 'c' || all[0].turnId === undefined) return;
    const canCome = ({ approvals, waitingCalls }) => waitingCalls.length > 0 || approvals.some(({ held }) => !held);
    if (!all.some(canCome)) throw new Error('A turn never waits for what waits for its answer');
    if (steeringIn(log('c')).some(({ readAt }) => readAt === Infinity))
      throw new Error('A steering message waits only for calls that are running');
  }
}

/** The spans of the log in which staff had the conversation. */
export function handOffsIn(log) {
  const spans = [];
  for (const { type, seq, handOff } of log) {
    const isOpen = spans.at(-1)?.to === Infinity;
    if (type === 'handed_off' && !isOpen) spans.push({ from: seq, to: Infinity, by: handOff.by });
    if ((type === 'handed_back' || type === 'closed') && isOpen) spans.at(-1).to = seq;
  }
  return spans;
}

/** The messages that steered, with the place at which each was put before the model. */
export function steeringIn(log) {
  const spans = handOffsIn(log);
  return log
    .filter(({ type, turnId }) => type === 'message_accepted' && turnId.startsWith('steer'))
    .filter(({ seq }) => !spans.some(({ from, to }) => from < seq && seq < to))
    .map((message) => {
      const read = log.find(
        ({ type, turnId }) => turnId === message.turnId && ['turn_started', 'joined'].includes(type),
      );
      return { ...message, readAt: read?.seq ?? Infinity };
    });
}
