// Partial text through Postgres's LISTEN and NOTIFY. Nothing is stored, and nothing is sent again.
import type { Client } from 'pg';
import type { Broadcast } from '../contract/drafts.ts';
import { FrameReader, toFrames } from './frames.ts';

type Receiver = (message: Uint8Array) => void;

const RETRY_MS = 1_000;
/** A connection that only listens would never learn that the network has dropped it. */
const CHECK_MS = 15_000;

/** One connection, opened when it is needed. After a failure it refuses for a moment, and then connects again. */
class Line {
  readonly #url: string;
  readonly #prepare: (client: Client) => void;
  #client: Promise<Client> | undefined;
  #failure: { error: unknown; at: number } | undefined;

  constructor(url: string, prepare: (client: Client) => void = () => {}) {
    this.#url = url;
    this.#prepare = prepare;
  }

  async #connect(): Promise<Client> {
    const client = await (await import('./drivers.ts')).postgresClient(this.#url);
    const own = this.#client;
    this.#prepare(client.on('error', () => this.#client === own && this.close()));
    await client.connect();
    return client;
  }

  async use(work: (client: Client) => Promise<unknown>): Promise<void> {
    if (this.#failure && performance.now() - this.#failure.at < RETRY_MS) throw this.#failure.error;
    this.#client ??= this.#connect();
    const client = this.#client;
    try {
      await work(await client);
    } catch (error) {
      if (this.#client !== client) throw error;
      this.#failure = { error, at: performance.now() };
      this.close();
      throw error;
    }
  }

  close(): void {
    this.#client?.then((client) => client.end()).catch(() => undefined);
    this.#client = undefined;
  }
}

/** Postgres commits notifying transactions one at a time, so all that is ready goes in one statement. */
class Sender {
  readonly line: Line;
  #serial = 0;
  #next: { topics: string[]; frames: string[]; sent: Promise<void> } | undefined;
  #idle: Promise<unknown> = Promise.resolve();

  constructor(url: string) {
    this.line = new Line(url);
  }

  send(topic: string, message: Uint8Array): Promise<void> {
    this.#next ??= { topics: [], frames: [], sent: this.#idle.then(() => this.#flush()) };
    const { topics, frames, sent } = this.#next;
    for (const frame of toFrames(message, this.#serial++)) {
      topics.push(topic);
      frames.push(frame);
    }
    this.#idle = sent.catch(() => undefined);
    return sent;
  }

  #flush(): Promise<void> {
    const values = [this.#next?.topics, this.#next?.frames];
    this.#next = undefined;
    const text = 'select pg_notify(topic, frame) from unnest($1::text[], $2::text[]) as one (topic, frame)';
    return this.line.use((client) => client.query(text, values));
  }
}

/** Keeps one connection listening to the topics that have receivers. */
class Listener {
  readonly #line: Line;
  readonly #topics = new Map<string, { frames: FrameReader; receivers: Set<Receiver> }>();
  /** What the present connection listens to. */
  #heard = new Set<string>();
  #timer: NodeJS.Timeout | undefined;
  #isBusy = false;
  #isStale = false;

  constructor(url: string) {
    this.#line = new Line(url, (client) => {
      this.#heard = new Set();
      client.on('error', () => this.#syncIn(RETRY_MS));
      client.on('notification', ({ channel, payload = '' }) => {
        const topic = this.#topics.get(channel);
        const message = topic?.frames.read(payload);
        if (topic && message) for (const receive of topic.receivers) receive(message);
      });
    });
  }

  listen(name: string, receive: Receiver, until: AbortSignal): void {
    if (until.aborted) return;
    const topic = this.#topics.get(name) ?? { frames: new FrameReader(), receivers: new Set() };
    this.#topics.set(name, topic);
    topic.receivers.add(receive);
    until.addEventListener('abort', () => {
      topic.receivers.delete(receive);
      if (topic.receivers.size === 0 && this.#topics.get(name) === topic) this.#topics.delete(name);
    });
    void this.#sync();
  }

  #syncIn(ms: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#sync(), ms).unref();
  }

  async #sync(): Promise<void> {
    this.#isStale = this.#isBusy;
    if (this.#isBusy) return;
    if (this.#topics.size === 0) return this.#line.close();
    this.#isBusy = true;
    const isUp = await this.#line
      .use((client) => this.#catchUp(client))
      .then(
        () => true,
        () => false,
      );
    this.#isBusy = false;
    this.#syncIn(isUp ? (this.#isStale ? 0 : CHECK_MS) : RETRY_MS);
  }

  async #catchUp(client: Client): Promise<void> {
    const [heard, wanted] = [this.#heard, new Set(this.#topics.keys())];
    const changes = (verb: string, these: Set<string>, except: Set<string>) =>
      [...these].filter((name) => !except.has(name)).map((name) => `${verb} ${client.escapeIdentifier(name)}`);
    await client.query(
      ['select 1', ...changes('listen', wanted, heard), ...changes('unlisten', heard, wanted)].join(';'),
    );
    this.#heard = wanted;
  }

  /** Receivers that remain may belong to another client of the same record, so they get a new connection. */
  close(): void {
    this.#line.close();
    this.#syncIn(RETRY_MS);
  }
}

/** Sending and listening have a connection each, outside the pool, so that neither waits behind a search. */
export class Notifications implements Broadcast {
  readonly #sender: Sender;
  readonly #listener: Listener;

  constructor(url: string) {
    this.#sender = new Sender(url);
    this.#listener = new Listener(url);
  }

  send(topic: string, message: Uint8Array): Promise<void> {
    return this.#sender.send(topic, message);
  }

  listen(topic: string, receive: Receiver, until: AbortSignal): void {
    this.#listener.listen(topic, receive, until);
  }

  close(): void {
    this.#sender.line.close();
    this.#listener.close();
  }
}
