import { SteadyhandError } from '../contract/errors.ts';
import type { LogEntry } from '../contract/log.ts';
import { SIZES } from '../contract/sizes.ts';
import type { Ending, MessageRefusal, TurnResult } from '../contract/turns.ts';
import { NO_USAGE } from '../contract/usage.ts';
import { failedTurn, terminatedTurn } from './ended/epilogue.ts';
import { indexOf, originOf } from './events/cursors.ts';
import { type ConversationEvent, cursorAndTime } from './events/events.ts';
import { readState } from './events/feed.ts';
import { withStuckEvents } from './events/stuck.ts';
import { startOfTurn, view } from './events/viewer.ts';
import { checkOptions } from './options.ts';
import { findEntry } from './reading.ts';
import type { ClientAccess } from './transport/access.ts';
import { retryWhileUnavailable, unlessAborted } from './transport/retry.ts';
import type { Watcher } from './transport/watcher.ts';

/** `unconfirmed`: no worker has said whether it took the message. If it refuses it, that is the turn's result. */
export type Acceptance = 'accepted' | 'unconfirmed';

export interface ResultOptions {
  /** Stops the wait, not the turn. */
  signal?: AbortSignal;
  /** What to do if the workflow task keeps failing: warn and `wait` for a repair (the default), or `throw` the reason. */
  whenStuck?: 'wait' | 'throw';
}

export function checkWhenStuck({ whenStuck = 'wait' }: ResultOptions): void {
  if (whenStuck === 'wait' || whenStuck === 'throw') return;
  throw new SteadyhandError('invalid_argument', 'whenStuck must be "wait" or "throw".');
}

export const REFUSALS: Record<MessageRefusal, string> = {
  busy: 'A turn is under way. Send again when it has ended, or let the message queue.',
  queue_full: `${SIZES.queuedMessages} messages are already waiting, which is the limit. Send again later.`,
  closed: 'The conversation has closed. Start one with a new id.',
  invalid_argument: 'A message must be text, images or documents.',
};

const withoutModel = (turnId: string, ending: Ending): TurnResult => ({
  turnId,
  ...ending,
  text: '',
  usage: NO_USAGE,
  unknownWrites: [],
});

export function resultIn(entry: LogEntry): TurnResult | undefined {
  if (entry.type === 'message_refused') return failedTurn(entry.turnId, entry.reason, REFUSALS[entry.reason]);
  if (entry.type === 'joined') return withoutModel(entry.turnId, { status: 'answered', reason: 'no_reply' });
  if (entry.type === 'unscheduled') return withoutModel(entry.turnId, { status: 'interrupted', reason: entry.reason });
  return entry.type === 'turn_finished' ? entry.result : undefined;
}

/** One user message and all work until its answer. */
export class Turn<Output = unknown, Event = ConversationEvent> {
  readonly id: string;
  readonly conversationId: string;
  /** What `send` learned of the message. */
  readonly acceptance: Acceptance;
  readonly #temporal: ClientAccess;
  readonly #known: TurnResult | undefined;
  /** Whether the turn was under way when it was sent, and a new watcher would see its end. */
  readonly #endIsAhead: () => boolean;

  /** @internal */
  constructor(
    temporal: ClientAccess,
    conversationId: string,
    id: string,
    known?: { acceptance: Acceptance; result?: TurnResult; isUnwatched?: () => boolean },
  ) {
    this.#temporal = temporal;
    this.conversationId = conversationId;
    this.id = id;
    this.acceptance = known?.acceptance ?? 'unconfirmed';
    this.#known = known?.result;
    this.#endIsAhead = () => known?.acceptance === 'accepted' && known.isUnwatched?.() === true;
  }

  /** Waits for the turn to end, through restarts of workers and of the server. Aborting stops only the wait. */
  async result(options: ResultOptions = {}): Promise<TurnResult<Output>> {
    checkOptions('result()', options, ['signal', 'whenStuck']);
    checkWhenStuck(options);
    const signals = [this.#temporal.closed, ...(options.signal ? [options.signal] : [])];
    for (const signal of signals) signal.throwIfAborted();
    if (this.#known) return this.#known as TurnResult<Output>;
    const done = new AbortController();
    const signal = AbortSignal.any([done.signal, ...signals]);
    const endIsAhead = this.#endIsAhead();
    const { watcher, release } = this.#temporal.watchers.acquire(this.conversationId);
    if (options.whenStuck === 'throw') watcher.onStuck((error) => done.abort(error), signal);
    try {
      return (await unlessAborted(this.#wait(watcher, endIsAhead, signal), signal)) as TurnResult<Output>;
    } finally {
      done.abort();
      release();
    }
  }

  /** The turn's events from its message on, with text as it streams. The last one is always `turn_finished`. */
  async *events(options: { signal?: AbortSignal } = {}): AsyncGenerator<Event> {
    checkOptions('events()', options, ['signal']);
    const events = withStuckEvents(this.#temporal, this.conversationId, options.signal, (signal) =>
      this.#events(signal),
    );
    yield* events as AsyncGenerator<Event>;
  }

  async *#events(signal: AbortSignal): AsyncGenerator<ConversationEvent> {
    const [temporal, { id: turnId, conversationId }] = [this.#temporal, this];
    const found = await this.#lookUp(signal);
    const latest = (await readState(temporal, conversationId, signal)).cursor;
    const origin = originOf(latest);
    if (found !== 'pending' && found.type === 'message_refused') {
      yield { type: 'turn_finished', turnId, result: resultIn(found) as TurnResult, ...cursorAndTime(found, origin) };
      return;
    }
    const end = found === 'pending' ? indexOf(latest) : found.seq;
    let cursor =
      origin + (await retryWhileUnavailable(() => startOfTurn(temporal, conversationId, turnId, end), signal));
    // A steering message shares the rest of the turn that it joins.
    let joined: string | undefined;
    for await (const event of view(temporal, conversationId, { after: cursor, signal })) {
      cursor = event.cursor ?? cursor;
      if (event.type === 'start_over') joined = undefined;
      else if (event.turnId !== (joined ?? turnId) && event.turnId !== turnId) continue;
      yield event;
      if (event.type === 'turn_finished') return;
      if (event.type === 'joined' && event.into) joined = event.into;
      else if (event.type === 'joined' || event.type === 'unscheduled') {
        const result = resultIn({ ...event, seq: 0, at: 0 }) as TurnResult;
        return yield { type: 'turn_finished', turnId, result, cursor, at: event.at };
      }
    }
    // A reset can drop the turn's message.
    yield { type: 'turn_finished', turnId, result: terminatedTurn(turnId), cursor, at: new Date().toISOString() };
  }

  async #lookUp(signal: AbortSignal): Promise<LogEntry | 'pending'> {
    const { id: turnId, conversationId } = this;
    const found = await retryWhileUnavailable(() => findEntry(this.#temporal, conversationId, { turnId }), signal);
    if (found) return found;
    throw new SteadyhandError(
      'not_found',
      `The conversation ${JSON.stringify(conversationId)} has no turn ${JSON.stringify(turnId)}. Use the id that send() gave.`,
    );
  }

  async #wait(watcher: Watcher, endIsAhead: boolean, signal: AbortSignal): Promise<TurnResult> {
    if (endIsAhead) await watcher.waitForChange('turn', watcher.counts.turn, signal);
    for (;;) {
      const [seen, ended] = [watcher.counts.turn, watcher.ended];
      const found = await this.#lookUp(signal);
      if (found !== 'pending') return resultIn(found) as TurnResult;
      if (ended) return terminatedTurn(this.id);
      await watcher.waitForChange('turn', seen, signal);
    }
  }
}
