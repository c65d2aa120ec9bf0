import { SteadyhandError } from '../contract/errors.ts';
import type { LogEntry } from '../contract/log.ts';
import { SIZES } from '../contract/sizes.ts';
import type { MessageRefusal, TurnResult } from '../contract/turns.ts';
import { NO_USAGE } from '../contract/usage.ts';
import { lookUp } from '../store/log-reader.ts';
import { type ConversationEvent, placeOf } from './events.ts';
import { readState } from './events-feed.ts';
import { startOfTurn, view } from './events-viewer.ts';
import { patiently, unlessAborted } from './patience.ts';
import type { ClientLink } from './watcher.ts';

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
  readonly #link: ClientLink;
  readonly #known: TurnResult | undefined;

  /** @internal */
  constructor(link: ClientLink, conversationId: string, id: string, known?: TurnResult) {
    this.#link = link;
    this.conversationId = conversationId;
    this.id = id;
    this.#known = known;
  }

  /** Waits for the turn to end, through restarts of workers and of the server. Aborting stops only the wait. */
  async result({ signal }: { signal?: AbortSignal } = {}): Promise<TurnResult<Output>> {
    const either = signal ? AbortSignal.any([signal, this.#link.closed]) : this.#link.closed;
    either.throwIfAborted();
    return (this.#known ?? (await unlessAborted(this.#wait(either), either))) as TurnResult<Output>;
  }

  /** The turn's events from its message on, with text as it streams. The last one is always `turn_finished`. */
  async *events({ signal }: { signal?: AbortSignal } = {}): AsyncGenerator<ConversationEvent> {
    const [link, { id: turnId, conversationId }] = [this.#link, this];
    const either = signal ? AbortSignal.any([signal, link.closed]) : link.closed;
    const found = await this.#lookUp(either);
    if (found !== 'pending' && found.type === 'message_refused') {
      yield { type: 'turn_finished', turnId, result: resultIn(found) as TurnResult, ...placeOf(found) };
      return;
    }
    const end = found === 'pending' ? (await readState(link, conversationId, either)).cursor : found.seq;
    let cursor = await patiently(() => startOfTurn(link, conversationId, turnId, end), either);
    for await (const event of view(link, conversationId, { after: cursor, signal })) {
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
    const found = await patiently(() => lookUp(this.#link, conversationId, { turnId }), signal);
    if (found) return found;
    throw new SteadyhandError(
      'not_found',
      `The conversation ${JSON.stringify(conversationId)} has no turn ${JSON.stringify(turnId)}. Use the id that send() gave.`,
    );
  }

  async #wait(signal: AbortSignal): Promise<TurnResult> {
    const { watcher, release } = this.#link.watchers.acquire(this.conversationId);
    try {
      for (;;) {
        const [seen, ended] = [watcher.counts.turn, watcher.ended];
        const found = await this.#lookUp(signal);
        if (found !== 'pending') return resultIn(found) as TurnResult;
        if (ended) return terminated(this.id);
        await watcher.passed('turn', seen, signal);
      }
    } finally {
      release();
    }
  }
}
