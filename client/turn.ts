import { setTimeout as sleep } from 'node:timers/promises';
import { GRPC, grpcFailure, hasCode } from '../connection/failures.ts';
import { SteadyhandError } from '../contract/errors.ts';
import type { LogEntry } from '../contract/log.ts';
import { SIZES } from '../contract/sizes.ts';
import type { MessageRefusal, TurnResult } from '../contract/turns.ts';
import { NO_USAGE } from '../contract/usage.ts';
import { lookUp } from '../store/log-reader.ts';
import type { ClientLink } from './watcher.ts';

export const REFUSALS: Record<MessageRefusal, string> = {
  busy: 'A turn is under way. Send again when it has ended, or let the message queue.',
  queue_full: `${SIZES.queuedMessages} messages are already waiting, which is the limit. Send again later.`,
  closed: 'The conversation has closed. Start one with a new id.',
  invalid_argument: 'A message must be text, images or documents.',
};

const RETRY_MS = 500;

/** Whether a read failed only for now: no worker, no server, or one that asks for patience. */
export const mayPass = (error: unknown): boolean =>
  hasCode(error, 'no_worker', 'no_server') || grpcFailure(error)?.code === GRPC.resourceExhausted;

export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
    if (signal.aborted) abort();
    else signal.addEventListener('abort', abort, { once: true });
  });
}

const failed = (turnId: string, reason: string, detail: string): TurnResult => ({
  turnId,
  status: 'failed',
  reason,
  detail,
  text: '',
  usage: NO_USAGE,
  unknownWrites: [],
});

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

  async #wait(signal: AbortSignal): Promise<TurnResult> {
    const { id: turnId, conversationId } = this;
    const { watcher, release } = this.#link.watchers.acquire(conversationId);
    try {
      for (;;) {
        const [seen, ended] = [watcher.counts.turn, watcher.ended];
        const found = await lookUp(this.#link, conversationId, { turnId }).catch((error: unknown) => {
          if (mayPass(error)) return 'unanswered' as const;
          throw error;
        });
        const result = typeof found === 'object' ? resultIn(found) : undefined;
        if (result) return result;
        if (found === 'unanswered') {
          await sleep(RETRY_MS, undefined, { signal });
        } else if (found !== 'pending') {
          const where = `The conversation ${JSON.stringify(conversationId)}`;
          throw new SteadyhandError(
            'not_found',
            `${where} has no turn ${JSON.stringify(turnId)}. Use the id that send() gave.`,
          );
        } else if (ended) {
          return failed(
            turnId,
            'terminated',
            'The workflow was terminated in this turn. A write in flight may have taken effect.',
          );
        } else {
          await watcher.passed('turn', seen, signal);
        }
      }
    } finally {
      release();
    }
  }
}
