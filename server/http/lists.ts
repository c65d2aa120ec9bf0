import type { PageRequest, Place } from '../../client/paging.ts';
import type { Inbox, InboxRequest, RecordPlace, RecordStore } from '../../contract/record.ts';
import { hasCode } from '../../temporal/failures.ts';
import type { ServerSettings } from '../options.ts';
import { isRecordCursor, toCursor, toPlace, toRecordPlace } from './cursors.ts';
import { OutageGuard } from './outage.ts';
import { Problem, unavailable } from './problem.ts';

interface ListQuery {
  limit: number;
  cursor?: string;
  search?: string;
}

interface Found<Item, Next> {
  items: Item[];
  total?: number;
  tools?: string[];
  next?: Next;
}

type Listing<Item> = Omit<Found<Item, never>, 'next'> & { nextCursor?: string };

type FromRecord<Item> = (inbox: Inbox, request: InboxRequest) => Promise<Found<Item, RecordPlace>>;

const toListing = <Item>({ items, total, tools, next }: Found<Item, Place | RecordPlace>): Listing<Item> => ({
  items,
  total,
  tools: tools?.toSorted(),
  nextCursor: toCursor(next),
});

/** A terminated workflow tells the record nothing, so the server does. No list waits for that, or fails with it. */
function inBackground(copy: () => Promise<void>, onError: (error: unknown) => void): () => void {
  let isFailing = false;
  const attempt = async () => {
    try {
      await copy();
      isFailing = false;
    } catch (cause) {
      if (!isFailing && !hasCode(cause, 'closed'))
        onError(new Error('Terminated conversations could not be copied to the record.', { cause }));
      isFailing = true;
    }
  };
  // `onError` is the application's, and may throw.
  return () => void attempt().catch(() => undefined);
}

/** Chooses where a list comes from. People must be able to decide while the record is down, so Temporal stands in. */
export class Lists {
  readonly #record: RecordStore | undefined;
  readonly #outage: OutageGuard;
  readonly #copyCutShort: () => void;

  constructor({ client, record, onError }: ServerSettings) {
    this.#record = record;
    this.#outage = new OutageGuard(onError, 'the lists of what waits come from Temporal');
    this.#copyCutShort = inBackground(() => client.record.copyCutShort(), onError);
  }

  /** For what only the record knows. */
  async read<T>(work: (record: RecordStore) => Promise<T>): Promise<T> {
    if (!this.#record)
      throw new Problem(400, 'no_record', 'History and costs need a record, and this server has none.');
    return work(this.#record).catch((cause: unknown) => Promise.reject(unavailable(cause)));
  }

  /** For what Temporal knows too. Gives undefined without a record, and while it is down. */
  async tryRead<T>(work: (record: RecordStore) => Promise<T>): Promise<T | undefined> {
    const record = this.#record;
    return record && this.#outage.attempt(() => work(record));
  }

  async recorded<Item>({ limit, cursor, search }: ListQuery, fromRecord: FromRecord<Item>): Promise<Listing<Item>> {
    const after = toRecordPlace(cursor);
    return toListing(await this.read(({ inbox }) => fromRecord(inbox, { limit, after, search })));
  }

  /** Later pages come from where the first did, as the two have different cursors. */
  async waiting<Item>(
    query: ListQuery,
    fromRecord: FromRecord<Item>,
    fromTemporal: (request: PageRequest) => Promise<Found<Item, Place>>,
  ): Promise<Listing<Item>> {
    const { limit, cursor, search } = query;
    if (this.#record && isRecordCursor(cursor)) return this.recorded(query, fromRecord);
    const first = cursor === undefined && (await this.tryRead(({ inbox }) => fromRecord(inbox, { limit, search })));
    if (first) this.#copyCutShort();
    return toListing(first || (await fromTemporal({ limit, after: toPlace(cursor) })));
  }
}
