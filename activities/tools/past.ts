import { blocksOf, type Content, isAttachment } from '../../contract/content.ts';
import type { LogEntry } from '../../contract/log.ts';
import { fetchContent } from '../../temporal/attachments.ts';
import { readLog } from '../../temporal/log-reader.ts';
import type { Target, TemporalAccess } from '../../temporal/queries.ts';

/** Something that the model has read: the user's words, a tool's result or error, or a reply with server tools' results. */
export type Reading =
  | { kind: 'message' | 'server_tools'; content: Content }
  | { kind: 'result'; content: Content; tool: string; untrusted: boolean };

interface Where {
  /** Set in a sub-agent. Its task was written by a model, so the user's words are those of the conversation at the top. */
  rootId?: string;
  /** The entries at hand, which are those from `before` on. */
  known?: LogEntry<Content>[];
  before?: number;
}

/** What a conversation has seen so far, read from its log and never from a summary. */
export class Past {
  readonly #temporal: TemporalAccess;
  readonly #run: Target;
  readonly #where: Where;
  #readings: Promise<Reading[]> | undefined;

  constructor(temporal: TemporalAccess, run: Target, where: Where = {}) {
    this.#temporal = temporal;
    this.#run = run;
    this.#where = where;
  }

  /** Successful results of these tools. Those at hand come first, and the log is read only if the search goes on. */
  async *results(tools: readonly string[]): AsyncGenerator<{ tool: string; content: Content }> {
    const isResult = <C>(entry: LogEntry<C>): entry is Extract<LogEntry<C>, { type: 'call_finished' }> =>
      entry.type === 'call_finished' && entry.outcome === 'ok' && tools.includes(entry.tool);
    for (const entry of this.#where.known?.toReversed() ?? []) if (isResult(entry)) yield entry;
    for await (const entry of this.#older()) {
      if (isResult(entry)) yield { tool: entry.tool, content: await fetchContent(this.#temporal, entry.content) };
    }
  }

  /** Oldest first. The log is read once for all calls of a reply. */
  readings(): Promise<Reading[]> {
    this.#readings ??= this.#read();
    return this.#readings;
  }

  #older(): AsyncGenerator<LogEntry> {
    return readLog(this.#temporal, this.#run, { from: 0, to: this.#where.before, onlyWhatModelReads: true });
  }

  async #read(): Promise<Reading[]> {
    const { rootId, known = [] } = this.#where;
    const own = await this.#readingsIn(this.#older(), known);
    if (rootId === undefined) return own;
    const root = await this.#readingsIn(readLog(this.#temporal, { id: rootId }, { from: 0, onlyWhatModelReads: true }));
    return [...root, ...own.filter(({ kind }) => kind !== 'message')];
  }

  async #readingsIn(...parts: (AsyncIterable<LogEntry> | Iterable<LogEntry>)[]): Promise<Reading[]> {
    const readings: Reading[] = [];
    const messages = new Map<string, Reading>();
    for (const part of parts) {
      for await (const entry of part) {
        const held = 'content' in entry ? entry.content : undefined;
        const content = held === undefined ? '' : isAttachment(held) ? await this.#textsOf(held) : held;
        const message = 'turnId' in entry ? messages.get(entry.turnId ?? '') : undefined;
        if (entry.type === 'message_accepted') messages.set(entry.turnId, { kind: 'message', content });
        else if (entry.type === 'turn_started' && message) readings.push(message);
        else if (entry.type === 'message_guarded' && message) message.content = content;
        else if (entry.type === 'reply') readings.push({ kind: 'server_tools', content });
        else if (entry.type === 'call_finished' && entry.attempts > 0) {
          readings.push({ kind: 'result', content, tool: entry.tool, untrusted: entry.untrusted === true });
        }
      }
    }
    return readings;
  }

  /** Images and PDFs are dropped at once, or a long conversation's would all be in memory together. */
  async #textsOf(held: Parameters<typeof fetchContent>[1]): Promise<Content> {
    const blocks = blocksOf(await fetchContent(this.#temporal, held));
    return blocks.filter(({ source }) => (source as { type?: string } | undefined)?.type !== 'base64');
  }
}
