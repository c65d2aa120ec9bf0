import { SteadyhandError } from '../contract/errors.ts';
import type { LogEntry } from '../contract/log.ts';
import { SIZES } from '../contract/sizes.ts';
import type { MessageRefusal, TurnResult } from '../contract/turns.ts';
import { NO_USAGE } from '../contract/usage.ts';
import { lookUp } from '../temporal/log-reader.ts';
import { type ConversationEvent, cursorAndTime } from './events/events.ts';
import { readState } from './events/feed.ts';
import { startOfTurn, view } from './events/viewer.ts';
import type { ClientAccess } from './transport/access.ts';
import { retryWhileUnavailable, unlessAborted } from './transport/retry.ts';

export const REFUSALS: Record<MessageRefusal, string> = {
  busy: 'A turn is under way. Send again when it has ended, or let the message queue.',
  queue_full: `${SIZES.queuedMessages} messages are already waiting, which is the limit. Send again later.`,
  closed: 'The conversation has closed. Start one with a new id.',
  invalid_argument: 'A message must be text, images or documents.',
};

const failed = (turnId: string, reason: string, detail: string): TurnResult => ({
  turnId,
  status: 'failed',
  reason,
  detail,
  text: '',
  usage: NO_USAGE,
  unknownWrites: [],
});

const terminated = (turnId: string): TurnResult =>
  failed(turnId, 'terminated', 'The workflow was terminated in this turn. A write in flight may have taken effect.');

export function resultIn(entry: LogEntry): TurnResult | undefined {
  if (entry.type === 'message_refused') return failed(entry.turnId, entry.reason, REFUSALS[entry.reason]);
  return entry.type === 'turn_finished' ? entry.result : undefined;
}

/** One user message and all work until its answer. */
export class Turn<Output = unknown> {
  readonly id: string;
  readonly conversationId: string;
  readonly #temporal: ClientAccess;
  readonly #known: TurnResult | undefined;

  /** @internal */
  constructor(temporal: ClientAccess, conversationId: string, id: string, known?: TurnResult) {
    this.#temporal = temporal;
    this.conversationId = conversationId;
    this.id = id;
    this.#known = known;
  }

  /** Waits for the turn to end, through restarts of workers and of the server. Aborting stops only the wait. */
  async result({ signal }: { signal?: AbortSignal } = {}): Promise<TurnResult<Output>> {
    const either = signal ? AbortSignal.any([signal, this.#temporal.closed]) : this.#temporal.closed;
    either.throwIfAborted();
    return (this.#known ?? (await unlessAborted(this.#wait(either), either))) as TurnResult<Output>;
  }

  /** The turn's events from its message on, with text as it streams. The last one is always `turn_finished`. */
  async *events({ signal }: { signal?: AbortSignal } = {}): AsyncGenerator<ConversationEvent> {
    const [temporal, { id: turnId, conversationId }] = [this.#temporal, this];
    const either = signal ? AbortSignal.any([signal, temporal.closed]) : temporal.closed;
    const found = await this.#lookUp(either);
    if (found !== 'pending' && found.type === 'message_refused') {
      yield { type: 'turn_finished', turnId, result: resultIn(found) as TurnResult, ...cursorAndTime(found) };
      return;
    }
    const end = found === 'pending' ? (await readState(temporal, conversationId, either)).cursor : found.seq;
    let cursor = await retryWhileUnavailable(() => startOfTurn(temporal, conversationId, turnId, end), either);
    for await (const event of view(temporal, conversationId, { after: cursor, signal })) {
      cursor = event.cursor ?? cursor;
      if (event.turnId !== turnId) continue;
      yield event;
      if (event.type === 'turn_finished') return;
    }
    // A terminated workflow records no ending.
    yield { type: 'turn_finished', turnId, result: terminated(turnId), cursor, at: new Date().toISOString() };
  }

  async #lookUp(signal: AbortSignal): Promise<LogEntry | 'pending'> {
    const { id: turnId, conversationId } = this;
    const found = await retryWhileUnavailable(() => lookUp(this.#temporal, conversationId, { turnId }), signal);
    if (found) return found;
    throw new SteadyhandError(
      'not_found',
      `The conversation ${JSON.stringify(conversationId)} has no turn ${JSON.stringify(turnId)}. Use the id that send() gave.`,
    );
  }

  async #wait(signal: AbortSignal): Promise<TurnResult> {
    const { watcher, release } = this.#temporal.watchers.acquire(this.conversationId);
    try {
      for (;;) {
        const [seen, ended] = [watcher.counts.turn, watcher.ended];
        const found = await this.#lookUp(signal);
        if (found !== 'pending') return resultIn(found) as TurnResult;
        if (ended) return terminated(this.id);
        await watcher.waitForChange('turn', seen, signal);
      }
    } finally {
      release();
    }
  }
}
