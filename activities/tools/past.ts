import { asSaid } from '../../contract/beginning.ts';
import { type Block, blocksOf, type Content, type HeldContent, isRecord } from '../../contract/content.ts';
import type { EntryOf, LogEntry } from '../../contract/log.ts';
import { fetchContent } from '../../temporal/attachments.ts';
import { readLog } from '../../temporal/log-reader.ts';
import type { Target, TemporalAccess } from '../../temporal/queries.ts';

/** Something that the model has read: the user's words, a tool's result or error, the backend's or staff's words, or a reply with server tools' results. */
export type Reading =
  | { kind: 'message' | 'server_tools'; content: HeldContent }
  | { kind: 'result'; content: HeldContent; tool: string; untrusted: boolean };

interface Where {
  /** Set in a sub-agent. Its task was written by a model, so the user's words are those of the conversation at the top. */
  rootId?: string;
  /** The entries at hand, which are those from `before` on. */
  known?: LogEntry<Content>[];
  before?: number;
  /** The reply whose calls are being planned. The log lacks it yet, and it may hold results of server tools. */
  reply?: Block[];
}

/** Whether the tool's own code can have spoken in the result. `terms` and `reconcile` do so without an attempt. */
export const toolSpoke = ({ attempts, outcome }: EntryOf<'call_finished'>): boolean =>
  attempts > 0 || outcome === 'ok' || outcome === 'error';

/** The application vouches for its user's words as it does in `send`. Nobody vouches for an imported result. */
function importedReading({ role, content, tools, leftOut }: EntryOf<'imported_message'>): Reading[] {
  if (role !== 'user' || leftOut) return [];
  return [
    tools ? { kind: 'result', content, tool: 'the imported history', untrusted: true } : { kind: 'message', content },
  ];
}

/** A message counts from the start of its turn, and as the guards left it. */
async function readingsIn(...parts: (AsyncIterable<LogEntry> | Iterable<LogEntry>)[]): Promise<Reading[]> {
  const readings: Reading[] = [];
  const messages = new Map<string, Reading>();
  for (const part of parts) {
    for await (const given of part) {
      const entry = asSaid(given);
      const message = 'turnId' in entry ? messages.get(entry.turnId ?? '') : undefined;
      if (entry.type === 'message_accepted') messages.set(entry.turnId, { kind: 'message', content: entry.content });
      else if ((entry.type === 'turn_started' || entry.type === 'joined') && message) readings.push(message);
      else if (entry.type === 'message_guarded' && message) message.content = entry.content ?? '';
      else if (entry.type === 'told' && entry.from === 'backend')
        messages.set(entry.turnId, { kind: 'result', content: entry.text, tool: 'tell', untrusted: !!entry.untrusted });
      else if (entry.type === 'staff_message')
        messages.set(entry.turnId, { kind: 'result', content: entry.text, tool: 'say', untrusted: false });
      else if (entry.type === 'imported_message') readings.push(...importedReading(entry));
      else if (entry.type === 'reply') readings.push({ kind: 'server_tools', content: entry.content });
      else if (entry.type === 'call_finished' && entry.typedByUser)
        readings.push({ kind: 'message', content: entry.content });
      else if (entry.type === 'call_finished' && toolSpoke(entry)) {
        readings.push({ kind: 'result', content: entry.content, tool: entry.tool, untrusted: !!entry.untrusted });
      }
    }
  }
  return readings;
}

/** What a conversation has seen so far, read from its log and never from a summary. */
export class Past {
  readonly #temporal: TemporalAccess;
  readonly #run: Target;
  readonly #where: Where;
  readonly #texts = new Map<Reading, Promise<Block[]>>();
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
    for (const entry of this.#where.known?.map(asSaid).reverse() ?? []) if (isResult(entry)) yield entry;
    for await (const given of this.#older()) {
      const entry = asSaid(given);
      if (isResult(entry)) yield { tool: entry.tool, content: await fetchContent(this.#temporal, entry.content) };
    }
  }

  /** The user's messages. Here too the log is read only if the search goes on past those at hand. */
  async *messages(): AsyncGenerator<Block[]> {
    const { rootId, known = [] } = this.#where;
    for (const read of [() => readingsIn(rootId === undefined ? known : []), () => this.readings()]) {
      for (const reading of (await read()).toReversed()) {
        if (reading.kind === 'message') yield await this.textsOf(reading);
      }
    }
  }

  /** Oldest first. The log is read once for all calls of a reply. */
  readings(): Promise<Reading[]> {
    this.#readings ??= this.#read();
    return this.#readings;
  }

  /** Images and PDFs are dropped at once, or a long conversation's would all be in memory together. */
  textsOf(reading: Reading): Promise<Block[]> {
    const isText = ({ source }: Block) => !(isRecord(source) && source.type === 'base64');
    const texts =
      this.#texts.get(reading) ??
      fetchContent(this.#temporal, reading.content).then((content) => blocksOf(content).filter(isText));
    this.#texts.set(reading, texts);
    return texts;
  }

  #older(): AsyncGenerator<LogEntry> {
    return readLog(this.#temporal, this.#run, { from: 0, to: this.#where.before, onlyWhatModelReads: true });
  }

  async #read(): Promise<Reading[]> {
    const { rootId, known = [], reply = [] } = this.#where;
    const own = await readingsIn(this.#older(), known);
    own.push({ kind: 'server_tools', content: reply });
    if (rootId === undefined) return own;
    const root = await readingsIn(readLog(this.#temporal, { id: rootId }, { from: 0, onlyWhatModelReads: true }));
    return [...root, ...own.filter(({ kind }) => kind !== 'message')];
  }
}
