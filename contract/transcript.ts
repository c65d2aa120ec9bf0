import {
  amend,
  type Line,
  trackServerCalls,
  withoutLostReferences,
  withoutServerCalls,
  withoutThinking,
} from './amendments.ts';
import { type Block, blocksOf, type Content, type Message } from './content.ts';
import {
  type Amendment,
  type Compaction,
  type Container,
  type EntryOf,
  type LogEntry,
  type Setup,
  succeeded,
} from './log.ts';
import { resultsMessage } from './result-blocks.ts';
import { say } from './sentences.ts';

function withNote(content: Content, note: string | undefined): Content {
  if (note === undefined) return content;
  return typeof content === 'string' ? `${content}\n\n${note}` : [...content, { type: 'text', text: note }];
}

/** These amendments change only what the model reads. The record keeps what was there. */
const MODEL_ONLY: ReadonlySet<Amendment['change']> = new Set(['thinking', 'images', 'imitations']);

function summaryText({ summary, leftOut, request, writes }: Compaction): string {
  const opening = leftOut ? say.olderLeftOut(summary, request) : say.summary(summary);
  const lines = writes ? [...writes.counted.map(say.olderWrites), ...writes.listed.map(say.write)] : [];
  return lines.length > 0 ? `${opening}\n\n${say.writesSoFar(lines)}` : opening;
}

/**
 * Builds messages from log entries. A reply opens one slot for each of its calls, and the results become a message
 * only when every slot is filled, so they pair up in request order by construction.
 */
export class Transcript {
  lines: Line[] = [];
  setup: Setup | undefined;
  container: Container | undefined;
  compaction: Compaction | undefined;
  /** The latest reply that the context still ends with or extends. Nothing from here on has been accepted yet. */
  lastReply: { seq: number; contextTokens: number } | undefined;
  readonly openServerCalls = new Set<unknown>();
  /** Messages whose turn has not begun. */
  readonly queued = new Map<string, Pick<Line, 'content' | 'since' | 'fromRuntime'>>();
  readonly #turnStarts = new Map<string, number>();
  #slots = new Map<unknown, Block | undefined>();
  readonly #view: 'model' | 'record';

  /** The model's view is compacted. The record keeps everything. */
  constructor(view: 'model' | 'record') {
    this.#view = view;
  }

  get messages(): Message[] {
    return this.lines.map(({ role, content }) => ({ role, content }));
  }

  add(entry: LogEntry<Content>): void {
    switch (entry.type) {
      case 'setup':
        this.setup = entry.setup;
        if (this.#view === 'model') this.lines = withoutLostReferences(withoutThinking(this.lines), entry.setup.tools);
        break;
      case 'message_accepted':
        this.queued.set(entry.turnId, { content: entry.content, since: entry.seq });
        break;
      case 'turn_started': {
        const message = this.queued.get(entry.turnId);
        this.queued.delete(entry.turnId);
        if (message) this.#addUserText({ role: 'user', seq: entry.seq, ...message });
        this.#turnStarts.set(entry.turnId, entry.seq);
        break;
      }
      case 'message_guarded':
        this.#replaceMessage(entry);
        break;
      case 'remark':
        this.#addNotice(entry.text, entry.seq);
        break;
      case 'reply':
        this.#addReply(entry);
        break;
      case 'call_deferred':
        this.#fillSlot(entry, { content: say.waitingForApproval(entry.tool) });
        break;
      case 'call_finished':
        this.#addResult(entry);
        break;
      case 'amended':
        this.amend(entry.amendment, entry.seq);
        break;
      case 'compacted':
        if (this.#view === 'model') this.#compact(entry);
        break;
    }
  }

  amend(amendment: Amendment, seq: number): void {
    if (amendment.change === 'container') {
      this.container = undefined;
      this.#addNotice(say.containerExpired, seq);
    } else if (this.#view === 'model' || !MODEL_ONLY.has(amendment.change)) {
      this.lines = amend(this.lines, amendment);
    }
  }

  #addNotice(content: string, seq: number): void {
    this.#addUserText({ role: 'user', content, seq, since: seq, fromRuntime: true });
  }

  #addUserText(line: Line): void {
    if (this.openServerCalls.size > 0) {
      this.lines = withoutServerCalls(this.lines, this.openServerCalls);
      this.openServerCalls.clear();
      this.#dropThinking();
    }
    this.lines.push(line);
  }

  #replaceMessage({ turnId, content }: EntryOf<'message_guarded', Content>): void {
    const seq = this.#turnStarts.get(turnId);
    this.lines = this.lines.flatMap((line) =>
      line.seq !== seq ? [line] : content === undefined ? [] : [{ ...line, content }],
    );
  }

  #addReply({ content, seq, contextTokens, container }: EntryOf<'reply', Content>): void {
    this.lines.push({ role: 'assistant', content, seq, since: seq });
    this.lastReply = { seq, contextTokens };
    this.container = container ?? this.container;
    trackServerCalls(this.openServerCalls, content);
    const calls = blocksOf(content).filter((block) => block.type === 'tool_use');
    this.#slots = new Map(calls.map((call) => [call.id, undefined]));
  }

  #addResult(entry: EntryOf<'call_finished', Content>): void {
    const content = withNote(entry.content, entry.note);
    if (entry.reportTurnId === undefined) {
      this.#fillSlot(entry, succeeded(entry.outcome) ? { content } : { content, is_error: true });
      return;
    }
    const lead = { type: 'text', text: say.backgroundOutcome(entry.tool, entry.callId) };
    this.queued.set(entry.reportTurnId, { content: [lead, ...blocksOf(content)], since: entry.seq, fromRuntime: true });
  }

  #fillSlot({ callId, seq }: { callId: string; seq: number }, result: { content: Content; is_error?: true }): void {
    // A context that starts in mid-round sees results whose reply was compacted away.
    if (!this.#slots.has(callId)) return;
    this.#slots.set(callId, { type: 'tool_result', tool_use_id: callId, ...result });
    const results = [...this.#slots.values()];
    if (!results.every((block) => block !== undefined)) return;
    const content = resultsMessage(results, { serverCallOpen: this.openServerCalls.size > 0 });
    this.lines.push({ role: 'user', content, seq, since: seq });
    this.#slots.clear();
  }

  #compact(entry: EntryOf<'compacted', Content>): void {
    const { setup, keepFrom, seq } = entry;
    const kept = withoutThinking(this.lines.filter((line) => line.seq >= keepFrom));
    this.lines = [{ role: 'user', content: summaryText(entry), seq: -1, since: seq, fromRuntime: true }, ...kept];
    this.compaction = entry;
    this.setup = setup;
    if (this.lastReply) this.lastReply.contextTokens = 0;
  }

  #dropThinking(): void {
    if (this.#view === 'model') this.lines = withoutThinking(this.lines);
  }
}
