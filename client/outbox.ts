import type { IncomingMessage } from '../contract/conversations.ts';
import { SteadyhandError } from '../contract/errors.ts';
import type { LogEntry } from '../contract/log.ts';
import { SIGNALS } from '../contract/names.ts';
import type { MessageRefusal } from '../contract/turns.ts';
import { hasCode, noWorker } from '../temporal/failures.ts';
import type { ClientAccess } from './transport/access.ts';
import { perClient } from './transport/per-client.ts';
import { closedError, readBack, signal, submit } from './transport/signals.ts';
import { type Acceptance, REFUSALS } from './turn.ts';

export interface Outgoing extends Pick<IncomingMessage, 'messageId' | 'whenBusy'> {
  /** The caller chose its id, so it may have been sent before. */
  mayBeRepeat: boolean;
  /** Stores large content, so it is called only for a message that is signalled. */
  prepare(): Promise<IncomingMessage>;
}

export interface Delivery {
  acceptance: Acceptance;
  /** The turn's end, if it has ended already. */
  entry?: LogEntry;
}

const FIRST_UNCHECKED = 25;

const refusal = (reason: MessageRefusal) => new SteadyhandError(reason, REFUSALS[reason]);

/**
 * One client's messages to one conversation, sent one at a time in the order of their calls. Temporal lets only one
 * query wait for a workflow's next task, so a burst of them could not all learn their outcomes at once.
 *
 * What one message finds out also holds for those that were already waiting, which are known by their numbers.
 */
class Outbox {
  #last: Promise<unknown> = Promise.resolve();
  #numbered = 0;
  #done = 0;
  /** The conversation refused a message while those up to `upTo` waited. Every signal stays in its history for good. */
  #refused: { reason: MessageRefusal; upTo: number } | undefined;
  #unreachable: { error: SteadyhandError; upTo: number } | undefined;
  /** After no worker has answered, the messages up to `upTo` do not wait for one. `count` doubles each time. */
  #unchecked = { upTo: 0, count: FIRST_UNCHECKED };
  readonly #temporal: ClientAccess;
  readonly #id: string;

  constructor(temporal: ClientAccess, id: string) {
    this.#temporal = temporal;
    this.#id = id;
  }

  get isEmpty(): boolean {
    return this.#done === this.#numbered;
  }

  add(message: Outgoing): Promise<Delivery> {
    const number = ++this.#numbered;
    const delivery = this.#last.then(() => this.#deliver(message, number)).finally(() => this.#done++);
    this.#last = delivery.catch(() => undefined);
    return delivery;
  }

  async #deliver(message: Outgoing, number: number): Promise<Delivery> {
    if (this.#unreachable && number <= this.#unreachable.upTo) throw this.#unreachable.error;
    const { reason, upTo = 0 } = this.#refused ?? {};
    if (reason && number <= upTo && (reason !== 'busy' || message.whenBusy === 'refuse')) {
      const found = message.mayBeRepeat
        ? await readBack(this.#temporal, this.#id, { turnId: message.messageId })
        : undefined;
      if (found === 'pending') return { acceptance: 'accepted' };
      if (typeof found === 'object' && found.type === 'turn_finished') return { acceptance: 'accepted', entry: found };
      if (found !== 'no_answer') throw refusal(reason);
    }
    try {
      return await this.#send(message, number);
    } catch (error) {
      if (hasCode(error, 'no_server')) this.#unreachable = { error, upTo: this.#numbered };
      const isRefusal = hasCode(error, 'busy', 'queue_full', 'closed', 'invalid_argument', 'not_found');
      // Closing the client throws `closed` too, perhaps after the signal has gone.
      if (!(error instanceof SteadyhandError) || (isRefusal && error !== this.#temporal.closed.reason)) throw error;
      throw new SteadyhandError(error.code, error.message, { cause: error.cause, messageId: message.messageId });
    }
  }

  async #send({ messageId: turnId, mayBeRepeat, prepare }: Outgoing, number: number): Promise<Delivery> {
    const [temporal, id, waiting] = [this.#temporal, this.#id, this.#numbered];
    const payload = await prepare();
    if (number <= this.#unchecked.upTo && (await signal(temporal, id, SIGNALS.message, payload))) {
      return { acceptance: 'unconfirmed' };
    }
    const receipt = await submit(temporal, id, { name: SIGNALS.message, payload, lookup: { turnId }, mayBeRepeat });
    switch (receipt.kind) {
      case 'pending':
        return { acceptance: 'accepted' };
      case 'delivered': {
        const { count } = this.#unchecked;
        this.#unchecked = { upTo: Math.min(number + count, this.#numbered), count: count * 2 };
        return { acceptance: 'unconfirmed' };
      }
      case 'maybe_taken':
        // Not `closed`: the caller might then send the message to another conversation, though this one has taken it.
        throw noWorker(temporal.settings);
      case 'too_late':
        this.#refused = { reason: 'closed', upTo: this.#numbered };
        throw closedError(id);
      case 'recorded': {
        const { entry } = receipt;
        if (entry.type !== 'message_refused') return { acceptance: 'accepted', entry };
        if (entry.reason !== 'invalid_argument') this.#refused = { reason: entry.reason, upTo: waiting };
        throw refusal(entry.reason);
      }
    }
  }
}

const outboxesOf = perClient(() => new Map<string, Outbox>());

/** Sends a message, and throws if it is refused. */
export function deliver(temporal: ClientAccess, id: string, message: Outgoing): Promise<Delivery> {
  const outboxes = outboxesOf(temporal);
  const outbox = outboxes.get(id) ?? new Outbox(temporal, id);
  outboxes.set(id, outbox);
  return outbox.add(message).finally(() => {
    if (outbox.isEmpty && outboxes.get(id) === outbox) outboxes.delete(id);
  });
}
