import { isRecord } from '../contract/content.ts';
import { SteadyhandError } from '../contract/errors.ts';
import type {
  Checked,
  Inbox,
  RecordFilters,
  RecordItems,
  RecordStore,
  Replicas,
  UsageFilter,
} from '../contract/record.ts';
import type { Batch, LogOwner, RecordEntry } from '../contract/record-entries.ts';
import type { Approver } from '../contract/user.ts';
import { type Location, locate } from './location.ts';
import { Notifications } from './notifications.ts';
import type { Database } from './schema.ts';

/** Where the record is, and what it keeps. */
export interface SqlRecordOptions {
  /** `postgres://…` or `file:steadyhand.db`. Default: STEADYHAND_RECORD_URL. */
  url?: string;
  /** Also keep the text of users' messages and of replies, in clear. Default: false. */
  messages?: boolean;
  /** In Postgres, send partial text by LISTEN and NOTIFY. With `false` it goes by heartbeat. Default: true. */
  notifications?: boolean;
}

/** Loaded on first use, so that a program without a record does not pay for the query builder. */
type Store = typeof import('./store.ts');

export class SqlRecord implements RecordStore {
  readonly kind = 'record';
  readonly dialect: Location['dialect'];
  readonly location: string;
  readonly keepsMessages: boolean;
  readonly inbox: Inbox = {
    waitingApprovals: (...given) => this.use((db, { inbox }) => inbox.waitingApprovals(db, ...given)),
    waitingTools: (...given) => this.use((db, { inbox }) => inbox.waitingTools(db, ...given)),
    pastApprovals: (...given) => this.use((db, { inbox }) => inbox.pastApprovals(db, ...given)),
    approval: (id) => this.use((db, { inbox }) => inbox.approval(db, id)),
    write: (id) => this.use((db, { inbox }) => inbox.write(db, id)),
    waitingWrites: (...given) => this.use((db, { inbox }) => inbox.waitingWrites(db, ...given)),
    pastWrites: (...given) => this.use((db, { inbox }) => inbox.pastWrites(db, ...given)),
  };
  readonly replicas?: Replicas;
  readonly broadcast?: Notifications;
  readonly #where: Location;
  #opening?: Promise<{ store: Store; db: Database }>;

  constructor(where: Location, { messages = false, notifications = true }: SqlRecordOptions) {
    this.#where = where;
    this.dialect = where.dialect;
    this.location = where.shown;
    this.keepsMessages = messages;
    if (where.dialect !== 'postgres') return;
    this.replicas = {
      countRequest: (key) => this.use((db, { replicas }) => replicas.countRequest(db, key)),
      signOut: (...given) => this.use((db, { replicas }) => replicas.signOut(db, ...given)),
      isSignedOut: (id) => this.use((db, { replicas }) => replicas.isSignedOut(db, id)),
    };
    if (notifications) this.broadcast = new Notifications(where.url);
  }

  #open() {
    if (this.#opening) return this.#opening;
    const opening = import('./store.ts').then(async (store) => ({ store, db: await store.open(this.#where) }));
    this.#opening = opening;
    opening.catch(() => {
      if (this.#opening === opening) this.#opening = undefined;
    });
    return opening;
  }

  #explain(cause: unknown): SteadyhandError {
    if (cause instanceof SteadyhandError) return cause;
    const { message, code } = cause as Error & { code?: string };
    const fix = this.dialect === 'sqlite' ? 'the file is a record and can be written' : 'the database is up';
    const text = `The record at ${this.location} failed: ${message || code}. Check its URL, and that ${fix}.`;
    return new SteadyhandError('no_record', text, { cause });
  }

  /** Runs `work` on the migrated database, and explains any failure. */
  async use<T>(work: (db: Database, store: Store) => Promise<T>): Promise<T> {
    try {
      const { db, store } = await this.#open();
      return await work(db, store);
    } catch (error) {
      throw this.#explain(error);
    }
  }

  async *#stream<T>(read: (db: Database, store: Store) => AsyncIterable<T>): AsyncGenerator<T> {
    try {
      const { db, store } = await this.#open();
      yield* read(db, store);
    } catch (error) {
      throw this.#explain(error);
    }
  }

  async close(): Promise<void> {
    const opening = this.#opening;
    this.#opening = undefined;
    this.broadcast?.close();
    await (await opening?.catch(() => undefined))?.db.destroy();
  }

  async check(): Promise<void> {
    await this.head('');
  }

  async describe(): Promise<string> {
    const { inspect } = await import('./inspect.ts');
    return inspect(this.#where).catch((error) => Promise.reject(this.#explain(error)));
  }

  append(batch: Batch) {
    return this.use((db, store) => store.storeBatch(db, batch));
  }

  addAbandoned(owner: LogOwner, runId: string, entries: RecordEntry[]) {
    return this.use((db, store) => store.storeAbandoned(db, owner, runId, entries));
  }

  head(key: string) {
    return this.use((db, store) => store.headOf(db, key));
  }

  entries(id: string, key?: string) {
    return this.#stream((db, store) => store.entriesOf(db, id, key));
  }

  unfinished() {
    return this.#stream((db, store) => store.unfinished(db));
  }

  list<Name extends keyof RecordItems>(name: Name, filter: Checked<RecordFilters[Name]>) {
    return this.#stream((db, store) => store.list(db, name, filter));
  }

  usage(filter: Checked<UsageFilter>) {
    return this.use((db, store) => store.usageTotals(db, filter));
  }

  erase(id: string, keys: string[], user?: Approver) {
    return this.use((db, store) => store.eraseConversation(db, this.#where, { id, keys, user }));
  }

  prune(before: number, { dryRun = false } = {}) {
    return this.use((db, store) => store.prune(db, before, dryRun));
  }

  prunedBefore() {
    return this.use((db, store) => store.prunedBefore(db));
  }
}

const FLAGS = ['messages', 'notifications'];

/** A record in SQLite or Postgres. It connects, and makes its tables, on first use. */
export function sqlRecord(options: SqlRecordOptions = {}): RecordStore {
  const isValid =
    isRecord(options) &&
    Object.entries(options).every(
      ([key, value]) => key === 'url' || (FLAGS.includes(key) && typeof (value ?? false) === 'boolean'),
    );
  if (!isValid)
    throw new SteadyhandError(
      'invalid_settings',
      'sqlRecord() takes { url: string, messages: boolean, notifications: boolean } and no more.',
    );
  return new SqlRecord(locate(options.url ?? process.env.STEADYHAND_RECORD_URL), options);
}

/** The record that was given, or else the one that STEADYHAND_RECORD_URL names, if any. */
export const recordOrDefault = (given: RecordStore | false | undefined): RecordStore | undefined =>
  (given ?? (process.env.STEADYHAND_RECORD_URL?.trim() && sqlRecord())) || undefined;
