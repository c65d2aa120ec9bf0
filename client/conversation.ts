import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type Anthropic from '@anthropic-ai/sdk';
import { SpanKind } from '@opentelemetry/api';
import type { Content } from '../contract/content.ts';
import type { ConversationState, IncomingMessage, WhenBusy } from '../contract/conversations.ts';
import { SteadyhandError } from '../contract/errors.ts';
import type { LogEntry } from '../contract/log.ts';
import { QUERIES, SIGNALS } from '../contract/names.ts';
import { Transcript } from '../contract/transcript.ts';
import { holdContent, resolveEntry } from '../temporal/attachments.ts';
import { hasCode, noWorker } from '../temporal/failures.ts';
import { readLog } from '../temporal/log-reader.ts';
import { query, type TemporalAccess } from '../temporal/queries.ts';
import { sealToken, type Token } from '../temporal/sealed-token.ts';
import { inSpan, traceparentOf } from '../temporal/tracing.ts';
import { type AuditRecord, toAuditRecord } from './audit.ts';
import type { ConversationEvent } from './events/events.ts';
import { type EventOptions, view } from './events/viewer.ts';
import { checkContent, checkId, type MessageContent } from './input.ts';
import type { ClientAccess } from './transport/access.ts';
import { closedError, signal, submit } from './transport/signals.ts';
import { REFUSALS, resultIn, Turn } from './turn.ts';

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
  temporal: TemporalAccess,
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
    sealedToken: token === undefined ? undefined : sealToken(temporal.settings.tokenKeys, id, token),
    content: await holdContent(temporal, id, checkContent(given)),
  };
}

/** Sends a message in a span, which becomes the parent of its turn's spans. */
export function inSendSpan<T>(
  id: string,
  message: IncomingMessage,
  send: (traced: IncomingMessage) => Promise<T>,
): Promise<T> {
  const attributes = { 'gen_ai.conversation.id': id, 'steadyhand.turn.id': message.messageId };
  return inSpan('steadyhand.send', { attributes, kind: SpanKind.PRODUCER }, (span) =>
    send({ ...message, traceparent: traceparentOf(span) }),
  );
}

export const stateOf = (temporal: TemporalAccess, id: string, timeoutMs?: number): Promise<ConversationState> =>
  query(temporal, { id }, { name: QUERIES.state, timeoutMs });

/** A handle on one conversation. It holds nothing but the id, so any process can make one. */
export class Conversation<Output = unknown> {
  readonly id: string;
  readonly #temporal: ClientAccess;

  /** @internal */
  constructor(temporal: ClientAccess, id: string) {
    this.#temporal = temporal;
    this.id = id;
  }

  /** Resolves once Temporal has the message. If no worker is there to refuse it now, a refusal is the turn's result. */
  async send(content: MessageContent, options: SendOptions = {}): Promise<Turn<Output>> {
    const message = await toMessage(this.#temporal, this.id, content, options);
    const turnId = message.messageId;
    const receipt = await inSendSpan(this.id, message, (payload) =>
      submit(this.#temporal, this.id, {
        name: SIGNALS.message,
        payload,
        lookup: { turnId },
        mayBeRepeat: options.messageId !== undefined,
      }),
    );
    // Not `closed`: the caller might then send the message to another conversation, though this one has taken it.
    if (receipt.kind === 'maybe_taken') throw noWorker(this.#temporal.settings);
    if (receipt.kind === 'too_late') throw closedError(this.id);
    const entry = receipt.kind === 'recorded' ? receipt.entry : undefined;
    if (entry?.type === 'message_refused') throw new SteadyhandError(entry.reason, REFUSALS[entry.reason]);
    return new Turn(this.#temporal, this.id, turnId, entry && resultIn(entry));
  }

  turn(id: string): Turn<Output> {
    return new Turn(this.#temporal, this.id, id.trim());
  }

  /** What has happened and what happens next, with text as it streams, until the conversation has ended. */
  events(options: EventOptions = {}): AsyncGenerator<ConversationEvent> {
    return view(this.#temporal, this.id, options);
  }

  /** What it is doing and waiting for, and what it has used. */
  state(): Promise<ConversationState> {
    return stateOf(this.#temporal, this.id).then(({ staffPreviews: _forStaff, ...state }) => state);
  }

  /** Every message, as the Messages API spells them, including those that the model now reads only as a summary. */
  async transcript(): Promise<Anthropic.Beta.BetaMessageParam[]> {
    const transcript = new Transcript('record');
    for await (const entry of readLog(this.#temporal, { id: this.id }, { from: 0, onlyWhatModelReads: true })) {
      transcript.add(await resolveEntry(this.#temporal, entry));
    }
    return transcript.messages as Anthropic.Beta.BetaMessageParam[];
  }

  /** Every call, attempt, approval and decision, refused ones too, oldest first. */
  async *audit(): AsyncGenerator<AuditRecord> {
    for await (const entry of readLog(this.#temporal, { id: this.id }, { from: 0 })) {
      const record = toAuditRecord(entry);
      if (record) yield record;
    }
  }

  /** @internal The log in clear, for the test kit's recordings. Its shape is not stable. */
  async *entries(from = 0): AsyncGenerator<LogEntry<Content>> {
    for await (const entry of readLog(this.#temporal, { id: this.id }, { from }))
      yield resolveEntry(this.#temporal, entry);
  }

  /** Stops the turn under way and withdraws its approvals. A write in flight finishes first. */
  async interrupt(): Promise<void> {
    await signal(this.#temporal, this.id, SIGNALS.interrupt);
  }

  /** Replaces the sign-in token, for example while an approval waits. */
  async setToken(token: Token): Promise<void> {
    await this.#signalOpen(SIGNALS.token, sealToken(this.#temporal.settings.tokenKeys, this.id, token));
  }

  /** From its next turn on, the conversation uses the agent's current prompt and tools. */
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
      if (!hasCode(error, 'no_worker')) throw error;
    }
  }

  async #signalOpen(name: string, payload?: unknown): Promise<void> {
    if (!(await signal(this.#temporal, this.id, name, payload))) throw closedError(this.id);
  }
}
