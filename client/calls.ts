import { isRecord } from '../contract/content.ts';
import { SteadyhandError } from '../contract/errors.ts';
import type { LogEntry } from '../contract/log.ts';
import { conversationOf, SIGNALS } from '../contract/names.ts';
import type { Attributed } from '../contract/receipts.ts';
import { readProgress } from '../contract/requests.ts';
import { tag, userTag, WAITING_FOR } from '../contract/tags.ts';
import type { Approver } from '../contract/user.ts';
import type { Completion, CompletionResult, WaitingCall } from '../contract/waiting.ts';
import { hasCode } from '../temporal/failures.ts';
import { waitsFor } from './approvals.ts';
import { search, statesOf } from './listing.ts';
import { checkFilter } from './options.ts';
import { readEntries } from './reading.ts';
import { sendRequest } from './requests.ts';
import type { ClientAccess } from './transport/access.ts';
import { isTemporary } from './transport/retry.ts';
import { signal } from './transport/signals.ts';

const NOT_FOUND = { status: 'not_found', detail: 'No call is waiting under that id.' } as const;

const waitedAs = (entry: LogEntry, id: string): boolean =>
  (entry.type === 'call_waiting' && entry.call.completionId === id) ||
  (entry.type === 'receipt' && entry.about === id && entry.result.status === 'recorded');

/** The calls whose tools have returned `waitFor()`. */
export class Calls {
  readonly #temporal: ClientAccess;

  /** @internal */
  constructor(temporal: ClientAccess) {
    this.#temporal = temporal;
  }

  /** What waits now, across all conversations and their sub-agents. A new call can take a moment to appear. */
  async *list(given: { user?: Approver; tenant?: string } = {}): AsyncGenerator<WaitingCall> {
    const { user, tenant } = checkFilter('calls.list()', given, ['user', 'tenant']);
    const found = search(this.#temporal, [
      "ExecutionStatus = 'Running'",
      `(${waitsFor(WAITING_FOR.completion)} OR ${waitsFor(WAITING_FOR.answer)})`,
      tenant !== undefined && `SteadyhandTenant = '${tag(tenant)}'`,
      user && `SteadyhandUser = '${userTag(user)}'`,
    ]);
    for await (const state of statesOf(this.#temporal, found)) yield* state.waitingCalls;
  }

  /** Gives a waiting call its result, or an error that says that nothing was changed. The first completion counts. */
  async complete(id: string, completion: Omit<Completion, 'completionId'> & Attributed): Promise<CompletionResult> {
    const completionId = typeof id === 'string' ? id.trim() : '';
    const conversationId = conversationOf(completionId);
    if (conversationId === undefined) return NOT_FOUND;
    if (!isRecord(completion)) return { status: 'invalid', detail: 'Give { result } or { error }.' };
    try {
      const { status, detail } = await sendRequest(this.#temporal, conversationId, 'completion', {
        ...completion,
        completionId,
      });
      if (status === 'recorded') return { status };
      if (status === 'already_settled' || status === 'invalid' || status === 'unconfirmed') return { status, detail };
      // A user is told no more than the workflow told them.
      return completion.by === undefined && (await this.#hasWaited(conversationId, completionId))
        ? { status: 'already_settled', detail: status === 'closed' ? detail : 'The call has ended.' }
        : NOT_FOUND;
    } catch (error) {
      if (hasCode(error, 'not_found')) return NOT_FOUND;
      throw error;
    }
  }

  /** Tells viewers how far a job has got. A report on a call that has ended is dropped. */
  async progress(completionId: string, text: string): Promise<void> {
    const report = readProgress({ completionId, text });
    const conversationId = conversationOf(report?.completionId ?? '');
    if (conversationId === undefined)
      throw new SteadyhandError('invalid_argument', "progress() needs a call's completionId and a text.");
    await signal(this.#temporal, conversationId, SIGNALS.progress, report);
  }

  /** A workflow remembers only its latest waits, and a closed one takes no signal. */
  async #hasWaited(id: string, completionId: string): Promise<boolean> {
    try {
      for await (const entry of readEntries(this.#temporal, id, { from: 0 }))
        if (waitedAs(entry, completionId)) return true;
      return false;
    } catch (error) {
      // Either way the completion has changed nothing.
      if (isTemporary(error)) return false;
      throw error;
    }
  }
}
