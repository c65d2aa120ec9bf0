import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type Anthropic from '@anthropic-ai/sdk';
import { SpanKind } from '@opentelemetry/api';
import { hasCode, noWorker } from '../connection/failures.ts';
import { sealToken, type Token } from '../connection/sealed-token.ts';
import { inSpan, traceparentOf } from '../connection/tracing.ts';
import type { Content } from '../contract/content.ts';
import type { ConversationState, IncomingMessage, WhenBusy } from '../contract/conversations.ts';
import { SteadyhandError } from '../contract/errors.ts';
import type { LogEntry } from '../contract/log.ts';
import { QUERIES, SIGNALS } from '../contract/names.ts';
import { Transcript } from '../contract/transcript.ts';
import { holdContent, resolveEntry } from '../store/attachments.ts';
import { readLog } from '../store/log-reader.ts';
import { type Link, query } from '../store/queries.ts';
import { type AuditRecord, toAuditRecord } from './audit.ts';
import type { ConversationEvent } from './events.ts';
import { type EventOptions, view } from './events-viewer.ts';
import { checkContent, checkId, type MessageContent } from './input.ts';
import { closedError, signal, submit } from './signals.ts';
import { REFUSALS, resultIn, Turn } from './turn.ts';
import type { ClientLink } from './watcher.ts';

export interface SendOptions {
  /** Sending the same id again gives the same turn. It is also the turn's id. */
  messageId?: string;
  /** What to do if a turn is under way. Default: `queue`. */
  whenBusy?: WhenBusy;
  /** The user's sign-in token, for `context.token()`. It is sealed here, and replaces any earlier one. */
  token?: Token;
}

const CLOSE_WAIT_MS = 30_000;

export async function toMessage(
  link: Link,
  id: string,
  given: MessageContent,
  options: SendOptions,
): Promise<IncomingMessage> {
  const { messageId = randomUUID(), whenBusy, token } = options;
  if (![undefined, 'queue', 'interrupt', 'refuse'].includes(whenBusy)) {
    throw new SteadyhandError('invalid_argument', 'whenBusy must be "queue", "interrupt" or "refuse".');
  }
  return {
    messageId: checkId('messageId', messageId),
    whenBusy,
    sealedToken: token === undefined ? undefined : sealToken(link.settings.tokenKeys, id, token),
    content: await holdContent(link, id, checkContent(given)),
  };
}

/** Sends a message in a span, which its turn's spans then hang from. */
export function sending<T>(
  id: string,
  message: IncomingMessage,
  send: (traced: IncomingMessage) => Promise<T>,
): Promise<T> {
  const attributes = { 'gen_ai.conversation.id': id, 'steadyhand.turn.id': message.messageId };
  return inSpan('steadyhand.send', { attributes, kind: SpanKind.PRODUCER }, (span) =>
    send({ ...message, traceparent: traceparentOf(span) }),
  );
}

export const stateOf = (link: Link, id: string, timeoutMs?: number): Promise<ConversationState> =>
  query(link, { id }, { name: QUERIES.state, timeoutMs });

/** A handle on one conversation. It holds nothing but the id, so any process can make one. */
export class Conversation<Output = unknown> {
  readonly id: string;
  readonly #link: ClientLink;

  /** @internal */
  constructor(link: ClientLink, id: string) {
    this.#link = link;
    this.id = id;
  }

  /** Resolves once Temporal has the message. If no worker is there to refuse it now, a refusal is the turn's result. */
  async send(content: MessageContent, options: SendOptions = {}): Promise<Turn<Output>> {
    const message = await toMessage(this.#link, this.id, content, options);
    const turnId = message.messageId;
    const receipt = await sending(this.id, message, (payload) =>
      submit(this.#link, this.id, {
        name: SIGNALS.message,
        payload,
        lookup: { turnId },
        mayBeRepeat: options.messageId !== undefined,
      }),
    );
    // `closed` could make the caller send it elsewhere too.
    if (receipt.kind === 'maybe_taken') throw noWorker(this.#link.settings);
    if (receipt.kind === 'too_late') throw closedError(this.id);
    const entry = receipt.kind === 'recorded' ? receipt.entry : undefined;
    if (entry?.type === 'message_refused') throw new SteadyhandError(entry.reason, REFUSALS[entry.reason]);
    return new Turn(this.#link, this.id, turnId, entry && resultIn(entry));
  }

  turn(id: string): Turn<Output> {
    return new Turn(this.#link, this.id, id.trim());
  }

  /** What has happened and what happens next, with text as it streams, until the conversation has ended. */
  events(options: EventOptions = {}): AsyncGenerator<ConversationEvent> {
    return view(this.#link, this.id, options);
  }

  /** What it is doing and waiting for, and what it has used. */
  state(): Promise<ConversationState> {
    return stateOf(this.#link, this.id);
  }

  /** Every message, as the Messages API spells them, including those that the model now reads only as a summary. */
  async transcript(): Promise<Anthropic.Beta.BetaMessageParam[]> {
    const transcript = new Transcript('record');
    for await (const entry of readLog(this.#link, { id: this.id }, { from: 0, onlyWhatModelReads: true })) {
      transcript.add(await resolveEntry(this.#link, entry));
    }
    return transcript.messages as Anthropic.Beta.BetaMessageParam[];
  }

  /** Every call, attempt, approval and decision, refused ones too, oldest first. */
  async *audit(): AsyncGenerator<AuditRecord> {
    for await (const entry of readLog(this.#link, { id: this.id }, { from: 0 })) {
      const record = toAuditRecord(entry);
      if (record) yield record;
    }
  }

  /** @internal The log in clear, for the test kit's recordings. Its shape is not stable. */
  async *entries(from = 0): AsyncGenerator<LogEntry<Content>> {
    for await (const entry of readLog(this.#link, { id: this.id }, { from })) yield resolveEntry(this.#link, entry);
  }

  /** Stops the turn under way and withdraws its approvals. A write in flight finishes first. */
  async interrupt(): Promise<void> {
    await signal(this.#link, this.id, SIGNALS.interrupt);
  }

  /** Replaces the sign-in token, for example while an approval waits. */
  async setToken(token: Token): Promise<void> {
    await this.#signalOpen(SIGNALS.token, sealToken(this.#link.settings.tokenKeys, this.id, token));
  }

  /** From its next turn on, the conversation uses the agent's current prompt and tools. */
  async refresh(): Promise<void> {
    await this.#signalOpen(SIGNALS.refresh);
  }

  /** Interrupts what is under way and ends the conversation. Waits up to 30 seconds for writes in flight. */
  async close(): Promise<void> {
    if (!(await signal(this.#link, this.id, SIGNALS.close))) return;
    const deadline = Date.now() + CLOSE_WAIT_MS;
    try {
      const state = () => stateOf(this.#link, this.id, this.#link.workerWaitMs());
      while ((await state()).status !== 'closed' && Date.now() < deadline) await sleep(100);
    } catch (error) {
      // Temporal has the signal, and the next worker will act on it.
      if (!hasCode(error, 'no_worker')) throw error;
    }
  }

  async #signalOpen(name: string, payload?: unknown): Promise<void> {
    if (!(await signal(this.#link, this.id, name, payload))) throw closedError(this.id);
  }
}
