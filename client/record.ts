import { SteadyhandError } from '../contract/errors.ts';
import type {
  RecordedApproval,
  RecordedCall,
  RecordedConversation,
  RecordedDecision,
  RecordedMessage,
  RecordedRefusal,
  RecordedUnknownWrite,
  RecordFilters,
  RecordItems,
  RecordStore,
  UsageFilter,
  UsageTotal,
} from '../contract/record.ts';
import { type Backfilled, type BackfillOptions, backfill, cutShortCopier } from './record-backfill.ts';
import { checkRecordFilter } from './record-filters.ts';
import type { ClientAccess } from './transport/access.ts';

export function requireRecord(store: RecordStore | undefined): RecordStore {
  if (store) return store;
  throw new SteadyhandError(
    'no_record',
    'This client has no record. Use connect({ record: sqlRecord({ url }) }), or set STEADYHAND_RECORD_URL.',
  );
}

/** Searches the record, and asks no workflow. Lists come newest first, and are read a page at a time. */
export class RecordReader {
  /** @internal */
  readonly store: RecordStore | undefined;

  readonly #temporal: ClientAccess | undefined;
  #copyCutShort?: () => Promise<void>;

  /** @internal Searching needs no access to Temporal. */
  constructor(store: RecordStore | undefined, temporal?: ClientAccess) {
    this.store = store;
    this.#temporal = temporal;
  }

  #ends(): [ClientAccess, RecordStore] {
    if (!this.#temporal) throw new Error('Only a client can copy to the record.');
    return [this.#temporal, requireRecord(this.store)];
  }

  /** @internal Copies what Temporal has. */
  async backfill(options: BackfillOptions = {}): Promise<Backfilled> {
    return backfill(...this.#ends(), options);
  }

  /** @internal Copies the conversations that were terminated lately. It is cheap to call often. */
  async copyCutShort(): Promise<void> {
    this.#copyCutShort ??= cutShortCopier(...this.#ends());
    await this.#copyCutShort();
  }

  async *#list<Name extends keyof RecordItems>(name: Name, filter: RecordFilters[Name]) {
    yield* requireRecord(this.store).list(name, checkRecordFilter(name, filter as never) as never);
  }

  conversations(filter: RecordFilters['conversations'] = {}): AsyncGenerator<RecordedConversation> {
    return this.#list('conversations', filter);
  }

  calls(filter: RecordFilters['calls'] = {}): AsyncGenerator<RecordedCall> {
    return this.#list('calls', filter);
  }

  approvals(filter: RecordFilters['approvals'] = {}): AsyncGenerator<RecordedApproval> {
    return this.#list('approvals', filter);
  }

  /** Every decision that was sent, whether or not it counted. */
  decisions(filter: RecordFilters['decisions'] = {}): AsyncGenerator<RecordedDecision> {
    return this.#list('decisions', filter);
  }

  unknownWrites(filter: RecordFilters['unknownWrites'] = {}): AsyncGenerator<RecordedUnknownWrite> {
    return this.#list('unknownWrites', filter);
  }

  /** The messages, turns, calls and decisions that a check, a guard, a budget, a pause or the model refused. */
  refusals(filter: RecordFilters['refusals'] = {}): AsyncGenerator<RecordedRefusal> {
    return this.#list('refusals', filter);
  }

  /** Empty unless the workers' record was made with `messages: true`. */
  messages(filter: RecordFilters['messages'] = {}): AsyncGenerator<RecordedMessage> {
    return this.#list('messages', filter);
  }

  /** What the model was paid. Days come newest first, and everything else dearest first. */
  async usage(filter: UsageFilter): Promise<UsageTotal[]> {
    return requireRecord(this.store).usage(checkRecordFilter('usage', filter));
  }
}
