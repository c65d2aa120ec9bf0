import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type Anthropic from '@anthropic-ai/sdk';
import { SpanKind } from '@opentelemetry/api';
import type { Duration } from '@temporalio/common';
import { type Content, isAttachment, textOf } from '../contract/content.ts';
import type { ConversationState, IncomingMessage, WhenBusy } from '../contract/conversations.ts';
import type { DescriptionChange } from '../contract/description.ts';
import { SteadyhandError } from '../contract/errors.ts';
import { checkContext } from '../contract/input.ts';
import type { LogEntry } from '../contract/log.ts';
import { conversationOf, SIGNALS } from '../contract/names.ts';
import type { Attributed, RequestName } from '../contract/receipts.ts';
import { personOf } from '../contract/signal-input.ts';
import { cut } from '../contract/sizes.ts';
import { Transcript } from '../contract/transcript.ts';
import type { Approver } from '../contract/user.ts';
import type { Staff } from '../contract/waking.ts';
import { holdContent, resolveEntry } from '../temporal/attachments.ts';
import { hasCode } from '../temporal/failures.ts';
import { sealToken, type Token } from '../temporal/sealed-token.ts';
import { inSpan, traceparentOf } from '../temporal/tracing.ts';
import { type AuditRecord, readAudit } from './audit.ts';
import { checkChange } from './description.ts';
import { indexOf } from './events/cursors.ts';
import { withStuckEvents } from './events/stuck.ts';
import type { EventOf } from './events/typed.ts';
import { type EventOptions, view } from './events/viewer.ts';
import { type ForkOptions, fork } from './history/fork.ts';
import { checkContent, checkId, type MessageContent } from './input.ts';
import { checkDuration, checkOptions, givenId } from './options.ts';
import { deliver } from './outbox.ts';
import { findEntry, readEntries, stateOf } from './reading.ts';
import { asResult, type RequestResult, type StaffResult, sendRequest, unlessRefused } from './requests.ts';
import type { ClientAccess } from './transport/access.ts';
import { isTemporary } from './transport/retry.ts';
import { checkOwn } from './transport/scope.ts';
import { closedError, signal } from './transport/signals.ts';
import { resultIn, Turn } from './turn.ts';

export interface SendOptions {
  /** Sending the same id again gives the same turn, among the last 1,000 messages. It is also the turn's id. */
  messageId?: string;
  /**
   * What to do if a turn is under way: `queue` (the default), `steer` it, `interrupt` it, or `refuse` with the code
   * `busy`.
   */
  whenBusy?: WhenBusy;
  /** What the application knows of this message, such as the page it came from. The model reads it as the runtime's words. */
  context?: string;
  /** The user's sign-in token, for `context.token()`. It is sealed here, and replaces any earlier one. */
  token?: Token;
}

export interface TellOptions extends Attributed {
  /** Telling the same id again gives the same turn. It is also the turn's id, and what `unschedule` takes. */
  messageId?: string;
  /** When: a date, epoch milliseconds, or ISO 8601 with a zone. A time in the past means now. Default: now. */
  at?: Date | string | number;
  /**
   * With `false` the model is not asked, and reads it in its next turn. The result's reason is `no_reply`. Default:
   * `true`.
   */
  reply?: boolean;
  /** An outsider wrote part of the text, so `afterUntrusted` comes into force. */
  untrusted?: boolean;
}

const EXCERPT_CHARACTERS = 1_001;
const CLOSE_WAIT_MS = 30_000;

function seal(temporal: ClientAccess, id: string, token: Token): string {
  if (typeof token !== 'string') checkOptions('A token that is not a string', token, ['value', 'expiresAt']);
  return sealToken(temporal.settings.tokenKeys, id, token);
}

type CheckedMessage = Omit<IncomingMessage, 'content'> & { content: Content };

export function checkMessage(
  temporal: ClientAccess,
  id: string,
  given: MessageContent,
  options: SendOptions,
): CheckedMessage {
  const { messageId = randomUUID(), whenBusy, token, context } = options;
  if (![undefined, 'queue', 'interrupt', 'refuse', 'steer'].includes(whenBusy)) {
    throw new SteadyhandError('invalid_argument', 'whenBusy must be "queue", "steer", "interrupt" or "refuse".');
  }
  return {
    messageId: checkId('messageId', messageId),
    whenBusy,
    context: checkContext(context),
    sealedToken: token === undefined ? undefined : seal(temporal, id, token),
    content: checkContent(given),
  };
}

/** Sends a message in a span, which becomes the parent of its turn's spans. `prepare` gives the signal's payload. */
export function inSendSpan<T>(
  temporal: ClientAccess,
  id: string,
  message: CheckedMessage,
  send: (prepare: () => Promise<IncomingMessage>) => Promise<T>,
): Promise<T> {
  const attributes = { 'gen_ai.conversation.id': id, 'steadyhand.turn.id': message.messageId };
  return inSpan('steadyhand.send', { attributes, kind: SpanKind.PRODUCER }, (span) =>
    send(async () => {
      const content = await holdContent(temporal, id, message.content);
      const excerpt = isAttachment(content) ? cut(textOf(message.content).trim(), EXCERPT_CHARACTERS) : undefined;
      return { ...message, content, excerpt, traceparent: traceparentOf(span) };
    }),
  );
}

/** A handle on one conversation. It holds nothing but the id, so any process can make one. */
export class Conversation<Output = unknown, Tools = unknown, Event = EventOf<Tools>> {
  readonly id: string;
  /** For the compiler alone: it is never set. */
  declare readonly __tools?: Tools;
  readonly #temporal: ClientAccess;

  /** @internal */
  constructor(temporal: ClientAccess, id: string) {
    this.#temporal = temporal;
    this.id = id;
  }

  /** Throws if the message is refused. If no worker says in time, the turn's `acceptance` is `unconfirmed`. */
  async send(content: MessageContent, options: SendOptions = {}): Promise<Turn<Output, Event>> {
    checkOptions('send()', options, ['messageId', 'whenBusy', 'context', 'token']);
    const [temporal, id] = [this.#temporal, this.id];
    const message = checkMessage(temporal, id, content, options);
    const { messageId, whenBusy } = message;
    const isUnwatched = temporal.watchers.fromNow(id);
    const { acceptance, entry } = await inSendSpan(temporal, id, message, (prepare) =>
      deliver(temporal, id, {
        messageId,
        whenBusy,
        mayBeRepeat: options.messageId !== undefined,
        prepare: () => checkOwn(temporal, id).then(prepare),
      }),
    );
    return new Turn(temporal, id, messageId, { acceptance, result: entry && resultIn(entry), isUnwatched });
  }

  /** Gives the model an event from the backend, now or at a set time. The answer also goes to the notifier. */
  async tell(text: string, options: TellOptions = {}): Promise<Turn<Output, Event>> {
    checkOptions('tell()', options, ['messageId', 'at', 'reply', 'untrusted', 'operator']);
    const turnId = checkId('messageId', options.messageId ?? randomUUID());
    // As JSON an invalid date is null, which would mean now.
    const at = options.at instanceof Date || typeof options.at === 'number' ? Number(options.at) : options.at;
    const outcome = await this.#request('tell', {
      ...options,
      text,
      messageId: turnId,
      at: Number.isNaN(at) ? '' : at,
    });
    const wasToldBefore = outcome.status === 'closed' && (await findEntry(this.#temporal, this.id, { turnId }));
    const isConfirmed = wasToldBefore || unlessRefused(outcome).status === 'recorded';
    return new Turn(this.#temporal, this.id, turnId, { acceptance: isConfirmed ? 'accepted' : 'unconfirmed' });
  }

  /** Cancels an event or a follow-up that `state().scheduled` lists. */
  async unschedule(id: string, options: Attributed = {}): Promise<RequestResult> {
    checkOptions('unschedule()', options, ['operator']);
    return asResult(await this.#request('unschedule', { ...options, id }));
  }

  /** Takes back, for the user, a call that waits for approval here or in a sub-agent. `recorded` means that it never runs. */
  async withdraw(id: string, options: Attributed = {}): Promise<RequestResult> {
    checkOptions('withdraw()', options, ['operator']);
    const approvalId = givenId("An approval's id", id);
    const fields = { ...options, approvalId, conversationId: this.id };
    try {
      return asResult(await sendRequest(this.#temporal, conversationOf(approvalId) ?? this.id, 'withdraw', fields));
    } catch (error) {
      if (hasCode(error, 'not_found')) return { status: 'not_found', detail: 'There is no such approval.' };
      throw error;
    }
  }

  /** Interrupts the turn under way and gives the conversation to staff. The model is silent until `handBack`. */
  async handOff(options: { to: Staff; reason?: string; expiresIn?: Duration } & Attributed): Promise<StaffResult> {
    checkOptions('handOff()', options, ['to', 'reason', 'expiresIn', 'operator']);
    const { to, reason, expiresIn, operator } = options;
    checkOptions('handOff({ to })', to, ['role', 'tenant']);
    const expiresInMs = expiresIn === undefined ? undefined : checkDuration('expiresIn', expiresIn);
    return unlessRefused(await this.#request('hand_off', { to, reason, expiresInMs, operator }));
  }

  /**
   * Writes to the user as a member of staff, during a hand-off. The caller vouches for `by`. Give a `messageId` to make
   * it safe to repeat.
   */
  async say(text: string, options: { by: Approver; messageId?: string }): Promise<StaffResult> {
    checkOptions('say()', options, ['by', 'messageId']);
    const messageId = checkId('messageId', options.messageId ?? randomUUID());
    return unlessRefused(await this.#request('say', { text, by: personOf(options.by), messageId }));
  }

  /** Ends the hand-off. The model reads `note`, and the user does not. With `reply` it answers at once. */
  async handBack(options: { by: Approver; note?: string; reply?: boolean }): Promise<StaffResult> {
    checkOptions('handBack()', options, ['by', 'note', 'reply']);
    return unlessRefused(await this.#request('hand_back', { ...options, by: personOf(options.by) }));
  }

  /** A handle on a turn, by its id, from any process. */
  turn(id: string): Turn<Output, Event> {
    return new Turn(this.#temporal, this.id, givenId("A turn's id", id));
  }

  /** What has happened and what happens next, with text as it streams, until the conversation has ended. */
  async *events(options: EventOptions = {}): AsyncGenerator<Event> {
    checkOptions('events()', options, ['after', 'until', 'signal']);
    const read = (signal?: AbortSignal) => view(this.#temporal, this.id, { ...options, signal });
    const events =
      options.until === undefined
        ? withStuckEvents(this.#temporal, this.id, options.signal, read)
        : read(options.signal);
    yield* events as AsyncGenerator<Event>;
  }

  /** What it is doing and waiting for, and what it has used. */
  state(): Promise<ConversationState> {
    return stateOf(this.#temporal, this.id).then(({ staffPreviews: _forStaff, ...state }) => state);
  }

  /** Every message, as the Messages API spells them, including those that the model now reads only as a summary. */
  async transcript(): Promise<Anthropic.Beta.BetaMessageParam[]> {
    const transcript = new Transcript('record');
    for await (const entry of readEntries(this.#temporal, this.id, { from: 0, onlyWhatModelReads: true })) {
      transcript.add(await resolveEntry(this.#temporal, entry));
    }
    return transcript.messages as Anthropic.Beta.BetaMessageParam[];
  }

  /** Every call, attempt, approval and decision, refused ones and those of sub-agents too, oldest first. */
  audit(): AsyncGenerator<AuditRecord> {
    return readAudit(this.#temporal, this.id);
  }

  /** @internal */
  async *entries(from = 0): AsyncGenerator<LogEntry<Content>> {
    for await (const entry of readEntries(this.#temporal, this.id, { from: indexOf(from) }))
      yield resolveEntry(this.#temporal, entry);
  }

  /** Stops the turn under way and withdraws its approvals. A write in flight finishes first. */
  async interrupt(): Promise<void> {
    await signal(this.#temporal, this.id, SIGNALS.interrupt);
  }

  /**
   * Starts a conversation with this one's words up to a turn, to edit that turn's message or have it answered again.
   * Nothing runs again, and nothing here changes. The fork's model is told of the writes that were made since.
   */
  async fork(options: ForkOptions = {}): Promise<Conversation<Output, Tools, Event>> {
    return new Conversation(this.#temporal, await fork(this.#temporal, this.id, options));
  }

  /**
   * Changes the title, the labels or both. `labels` replaces all of them, and `null` removes. It throws `closed` after
   * the end.
   */
  async update(change: DescriptionChange): Promise<void> {
    checkOptions('update()', change, ['title', 'labels']);
    await this.#signalOpen(SIGNALS.description, checkChange(change));
  }

  /** Replaces the sign-in token, for example while an approval waits. */
  async setToken(token: Token): Promise<void> {
    await this.#signalOpen(SIGNALS.token, seal(this.#temporal, this.id, token));
  }

  /**
   * From its next turn on, the conversation uses the agent's current prompt and tools. Earlier thinking is then no
   * longer sent, nor are a tool search's references to tools that have gone, and the prompt cache starts again.
   */
  async refresh(): Promise<void> {
    await this.#signalOpen(SIGNALS.refresh);
  }

  /** Interrupts what is under way and ends the conversation. Waits up to 30 seconds for writes in flight. */
  async close(): Promise<void> {
    if (!(await signal(this.#temporal, this.id, SIGNALS.close))) return;
    const deadline = Date.now() + CLOSE_WAIT_MS;
    try {
      const state = () => stateOf(this.#temporal, this.id, this.#temporal.workerWaitMs());
      while ((await state()).status !== 'closed' && Date.now() < deadline) await sleep(100);
    } catch (error) {
      // Temporal has the signal, and the next worker will act on it.
      if (!isTemporary(error)) throw error;
    }
  }

  #request(name: RequestName, fields: object) {
    return sendRequest(this.#temporal, this.id, name, fields);
  }

  async #signalOpen(name: string, payload?: unknown): Promise<void> {
    if (!(await signal(this.#temporal, this.id, name, payload))) throw closedError(this.id);
  }
}
