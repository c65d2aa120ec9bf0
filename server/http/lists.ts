import type { Page, PageRequest } from '../../client/paging.ts';
import type { Inbox, InboxPage, InboxRequest } from '../../contract/record.ts';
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

interface Listing<Item> {
  items: Item[];
  total?: number;
  nextCursor?: string;
}

type FromRecord<Item> = (inbox: Inbox, request: InboxRequest) => Promise<InboxPage<Item>>;

const toListing = <Item>({ next, ...page }: Page<Item> | InboxPage<Item>): Listing<Item> => ({
  ...page,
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
  readonly #inbox: Inbox | undefined;
  readonly #outage: OutageGuard;
  readonly #copyCutShort: () => void;

  constructor({ client, record, onError }: ServerSettings) {
    this.#inbox = record?.inbox;
    this.#outage = new OutageGuard(onError, 'the lists of what waits come from Temporal');
    this.#copyCutShort = inBackground(() => client.record.copyCutShort(), onError);
  }

  /** For what only the record knows. */
  async read<T>(work: (inbox: Inbox) => Promise<T>): Promise<T> {
    if (!this.#inbox)
      throw new Problem(400, 'no_record', 'Search and history need a record, and this server has none.');
    return work(this.#inbox).catch((cause: unknown) => Promise.reject(unavailable(cause)));
  }

  async recorded<Item>({ limit, cursor, search }: ListQuery, fromRecord: FromRecord<Item>): Promise<Listing<Item>> {
    const after = toRecordPlace(cursor);
    return toListing(await this.read((inbox) => fromRecord(inbox, { limit, after, search })));
  }

  /** Later pages come from where the first did, as the two have different orders. */
  async waiting<Item>(
    query: ListQuery,
    fromRecord: FromRecord<Item>,
    fromTemporal: (request: PageRequest) => Promise<Page<Item>>,
  ): Promise<Listing<Item>> {
    const [inbox, { limit, cursor, search }] = [this.#inbox, query];
    if (search || (inbox && isRecordCursor(cursor))) return this.recorded(query, fromRecord);
    const first = inbox && cursor === undefined && (await this.#outage.attempt(() => fromRecord(inbox, { limit })));
    if (first) this.#copyCutShort();
    return toListing(first || (await fromTemporal({ limit, after: toPlace(cursor) })));
  }
}
