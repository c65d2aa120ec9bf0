import { EventEmitter, once, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { RetryHeartbeat } from '../../contract/activities.ts';
import type { ConversationState } from '../../contract/conversations.ts';
import type { DraftMessage } from '../../contract/drafts.ts';
import { jsonBytes } from '../../contract/sizes.ts';
import { resolveEntry } from '../../temporal/attachments.ts';
import { listenForDrafts } from '../../temporal/draft-channel.ts';
import { readEntries, stateOf } from '../reading.ts';
import type { ClientAccess } from '../transport/access.ts';
import { perClient } from '../transport/per-client.ts';
import { retryWhileUnavailable } from '../transport/retry.ts';
import type { Watcher } from '../transport/watcher.ts';
import { warn } from '../warn.ts';
import type { RunningCalls } from './calls.ts';
import { indexOf, originOf } from './cursors.ts';
import { Drafts } from './drafts.ts';
import { type DurableEvent, type ModelRetryEvent, toEvent } from './events.ts';
import { ModelRetries } from './model-retries.ts';
import { pendingCalls, pendingModelCall } from './pending.ts';
import type { ReplyText } from './preview.ts';
import { markRejected } from './rejected-answers.ts';
import { SubAgents } from './sub-agents.ts';

const RECENT_BYTES = 512 * 1024;
const DRAFT_POLL_MS = { least: 50, most: 500 };
const CALL_POLL_MS = 500;

const warnOfNoBroadcast = perClient(() =>
  warn('Workers send partial text through Postgres, so this client gets only whole replies. Give it their record.'),
);

export const readState = (temporal: ClientAccess, id: string, signal: AbortSignal): Promise<ConversationState> =>
  retryWhileUnavailable(() => stateOf(temporal, id), signal);

/**
 * The live end of one conversation, for all of its viewers: one log query per change, and one poll for partial text.
 * The feed keeps no queue per viewer. A viewer that has fallen behind `recent` reads the log itself.
 */
export class Feed {
  viewers = 0;
  /** Rises with every change. Read it before reading the feed, and pass it to `waitForChange`, so that none is missed. */
  version = 0;
  /** The cursor before the first event, once the feed knows where the log ends. A workflow reset changes it. */
  origin: number | undefined;
  /** `recent` holds every event from the cursor `start` to the cursor `end`. */
  start = 0;
  end = 0;
  recent: DurableEvent[] = [];
  ended = false;
  #recentBytes = 0;
  #turnId: string | undefined;
  readonly #openCalls = new Set<string>();
  /** The index of the latest reply or turn's end. Drafts from before it are out of date. */
  #settledAt = 0;
  #drafts = new Drafts();
  /** Aborting it makes the poll for partial text look again at once. */
  #draftPause = new AbortController();
  #retries: RetryHeartbeat[] = [];
  readonly #modelRetries = new ModelRetries();
  #logReads = 0;
  readonly #subAgents: SubAgents;
  readonly #temporal: ClientAccess;
  readonly #id: string;
  readonly #changes = new EventEmitter().setMaxListeners(0);
  readonly #stop = new AbortController();

  constructor(temporal: ClientAccess, id: string) {
    this.#temporal = temporal;
    this.#id = id;
    setMaxListeners(0, this.#stop.signal);
    const { watcher, release } = temporal.watchers.acquire(id);
    this.#stop.signal.addEventListener('abort', release);
    const fail = (error: unknown) => this.stop(error);
    this.#subAgents = new SubAgents(temporal, { signal: this.#stop.signal, notify: () => this.#notify(), fail });
    if (temporal.broadcast) {
      const receive = (message: DraftMessage) => this.#takeBroadcast(message);
      listenForDrafts(temporal.broadcast, temporal, id, { receive, until: this.#stop.signal });
    }
    Promise.all([this.#followLog(watcher), this.#followDrafts(), this.#followCalls()]).catch(fail);
  }

  get stopped(): boolean {
    return this.#stop.signal.aborted;
  }

  /** The reply being written at `end`. A heartbeat and the log are read apart, so either may be ahead. */
  get draft(): ReplyText | undefined {
    const [draft, turnId] = [this.#drafts.current, this.#turnId];
    if (!draft || turnId === undefined || this.ended) return undefined;
    return draft.seq >= this.#settledAt && draft.seq <= indexOf(this.end) ? { ...draft, turnId } : undefined;
  }

  /** The same object until the next attempt, so a viewer can tell whether it has been shown. */
  get modelRetry(): ModelRetryEvent | undefined {
    return this.ended ? undefined : this.#modelRetries.current;
  }

  get calls(): RunningCalls {
    return { turnId: this.#turnId, retries: this.#retries, waiting: [...this.#subAgents.waiting.values()] };
  }

  stop(reason: unknown): void {
    this.#stop.abort(reason);
    this.#notify();
  }

  async waitForChange(version: number, signal: AbortSignal): Promise<void> {
    if (this.version === version && !this.stopped) await once(this.#changes, 'change', { signal }).catch(() => {});
    signal.throwIfAborted();
    this.#stop.signal.throwIfAborted();
  }

  #notify(): void {
    this.version++;
    this.#changes.emit('change');
  }

  async #followLog(watcher: Watcher): Promise<void> {
    const { signal } = this.#stop;
    for (let resets = -1; !this.ended; ) {
      const [seen, ended] = [watcher.counts.task, watcher.ended];
      if (resets === watcher.resets) {
        await retryWhileUnavailable(() => this.#readNew(), signal);
      } else {
        resets = watcher.resets;
        this.#beginAt(await readState(this.#temporal, this.#id, signal));
      }
      this.ended = ended;
      this.#logReads++;
      this.#drafts.update(indexOf(this.end));
      this.#notify();
      await watcher.waitForChange('task', seen, signal);
    }
  }

  #beginAt({ cursor, turnId }: ConversationState): void {
    this.origin = originOf(cursor);
    this.start = this.end = cursor;
    this.recent = [];
    this.#recentBytes = this.#settledAt = 0;
    this.#turnId = turnId;
    // A piece that came before the first read of the state is still good. One from before a reset is not.
    if (this.#logReads > 0) this.#drafts = new Drafts();
    this.#retries = [];
    this.#modelRetries.clear();
    this.#openCalls.clear();
  }

  async #readNew(): Promise<void> {
    const origin = originOf(this.end);
    for await (const entry of markRejected(readEntries(this.#temporal, this.#id, { from: indexOf(this.end) }))) {
      const event = toEvent(await resolveEntry(this.#temporal, entry), origin);
      if (entry.type === 'call_finished') await this.#subAgents.catchUp();
      this.end = origin + entry.seq + 1;
      if (entry.type === 'reply' || entry.type === 'turn_finished') {
        this.#settledAt = entry.seq + 1;
        this.#modelRetries.clear();
      }
      if (event) this.#add(event);
    }
  }

  #add(event: DurableEvent): void {
    if (event.type === 'turn_started') this.#turnId = event.turnId;
    if (event.type === 'turn_finished') this.#turnId = undefined;
    if (event.type === 'call_requested') this.#openCalls.add(event.callId);
    if (event.type === 'call_finished' || event.type === 'call_deferred') this.#openCalls.delete(event.callId);
    if (event.type === 'call_finished') this.#retries = this.#retries.filter(({ callId }) => callId !== event.callId);
    this.recent.push(event);
    this.#recentBytes += jsonBytes(event);
    while (this.#recentBytes > RECENT_BYTES && this.recent.length > 1) {
      const oldest = this.recent.shift() as DurableEvent;
      this.#recentBytes -= jsonBytes(oldest);
      this.start = oldest.cursor;
    }
  }

  async #followDrafts(): Promise<void> {
    const { signal } = this.#stop;
    let quietSince = Date.now();
    signal.addEventListener('abort', () => this.#draftPause.abort());
    while (!this.ended) {
      signal.throwIfAborted();
      const [logReads, drafts, settledAt] = [this.#logReads, this.#drafts, this.#settledAt];
      const mayBePending = this.#turnId !== undefined && this.#openCalls.size === 0;
      this.#draftPause = new AbortController();
      const call =
        mayBePending && (await retryWhileUnavailable(() => pendingModelCall(this.#temporal, this.#id), signal));
      if (call) {
        if (call.isBroadcast && !this.#temporal.broadcast) warnOfNoBroadcast(this.#temporal);
        // A model call can wait out an outage for an hour, so the poll slows down while nothing comes.
        if (drafts.takeCall(call)) quietSince = Date.now();
        if (drafts.update(indexOf(this.end))) this.#notify();
        const turnId = settledAt === this.#settledAt ? this.#turnId : undefined;
        const isWriting = !!(this.draft?.text || this.draft?.thinking);
        if (turnId !== undefined && this.#modelRetries.take({ turnId, attempt: call.attempt, isWriting }, Date.now()))
          this.#notify();
        const { least, most } = DRAFT_POLL_MS;
        const waitMs = drafts.comesByHeartbeat ? Math.min(most, Math.max(least, (Date.now() - quietSince) / 40)) : most;
        await sleep(waitMs, undefined, { signal: this.#draftPause.signal }).catch(() => {});
        if (this.#logReads !== logReads) quietSince = Date.now();
      } else {
        while (this.#logReads === logReads) await this.waitForChange(this.version, signal);
        quietSince = Date.now();
      }
    }
  }

  #takeBroadcast(message: DraftMessage): void {
    if (this.#drafts.takeMessage(message)) this.#draftPause.abort();
    if (this.#drafts.update(indexOf(this.end))) this.#notify();
  }

  /** Looks a moment after the workflow has run, and goes on looking only while a tool does. */
  async #followCalls(): Promise<void> {
    const { signal } = this.#stop;
    while (!this.ended) {
      await sleep(CALL_POLL_MS, undefined, { signal });
      const [logReads, end] = [this.#logReads, this.end];
      const { running, retries, subAgents } = await retryWhileUnavailable(
        () => pendingCalls(this.#temporal, this.#id),
        signal,
      );
      this.#subAgents.follow(subAgents);
      // If the log has moved on meanwhile, one of these calls may have finished.
      if (retries.length > 0 && end === this.end) {
        this.#retries = retries;
        this.#notify();
      }
      while (!running && this.#logReads === logReads) await this.waitForChange(this.version, signal);
    }
  }
}

/** For each client, the feeds of the conversations that have viewers. */
const feedsOf = perClient(() => new Map<string, Feed>());

/** Joins the conversation's feed until `leave` is called or the signal aborts. */
export function joinFeed(temporal: ClientAccess, id: string, signal: AbortSignal): { feed: Feed; leave(): void } {
  const feeds = feedsOf(temporal);
  const running = feeds.get(id);
  const feed = running && !running.stopped ? running : new Feed(temporal, id);
  feeds.set(id, feed);
  feed.viewers++;
  let joined = true;
  const leave = () => {
    signal.removeEventListener('abort', leave);
    if (!joined) return;
    joined = false;
    if (--feed.viewers > 0) return;
    if (feeds.get(id) === feed) feeds.delete(id);
    feed.stop(new Error('Nobody is watching.'));
  };
  signal.addEventListener('abort', leave);
  return { feed, leave };
}
