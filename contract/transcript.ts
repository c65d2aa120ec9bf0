import {
  amend,
  type Line,
  trackServerCalls,
  withoutLostReferences,
  withoutServerCalls,
  withoutThinking,
} from './amendments.ts';
import { asSaid } from './beginning.ts';
import { type Block, blocksOf, type Content, type Message } from './content.ts';
import { sayOfImport } from './fork-sentences.ts';
import {
  type Amendment,
  type Compaction,
  type Container,
  type EntryOf,
  type LogEntry,
  type Setup,
  type Statement,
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

/** What the model reads of an entry in which the backend or staff speak. */
function newsText(entry: EntryOf<'told' | 'handed_off' | 'staff_message' | 'handed_back'>): string {
  switch (entry.type) {
    case 'told':
      return entry.from === 'backend' ? say.backendEvent(entry.text) : say.followUpDue(entry.text);
    case 'handed_off':
      return say.handedOff(entry.handOff.to.role, entry.handOff.reason);
    case 'staff_message':
      return say.staffSaid(entry.by.id, entry.text);
    case 'handed_back':
      return entry.by ? say.handedBack(entry.note) : say.handOffExpired;
  }
}

function statementIn(entry: Parameters<typeof newsText>[0]): Statement | undefined {
  if (entry.type === 'staff_message') return { from: 'staff', by: entry.by.id, text: entry.text };
  if (entry.type === 'handed_back' && entry.note) return { from: 'staff_note', by: entry.by?.id, text: entry.note };
  return entry.type === 'told' && entry.from === 'backend' ? { from: 'backend', text: entry.text } : undefined;
}

const contextLine = (text: string, seq: number, since: number): Line => ({
  role: 'user',
  content: say.context(text),
  seq,
  since,
  fromRuntime: true,
  statement: { from: 'context', text },
});

function deferralText({ why, tool, callId }: EntryOf<'call_deferred'>): string {
  if (why === undefined) return say.waitingForApproval(tool);
  return why === 'steered' ? say.steeredAway(tool, callId) : say.goesOn(tool, callId);
}

function summaryText({ summary, leftOut, request, writes, said, outstanding }: Compaction): string {
  const opening = leftOut ? say.olderLeftOut(summary, request) : say.summary(summary);
  const lines = writes ? [...writes.counted.map(say.olderWrites), ...writes.listed.map(say.write)] : [];
  const parts = [
    opening,
    said && say.saidSoFar(said.listed.map(say.statement), said.older),
    outstanding && say.stillToCome(outstanding.map(say.outstanding)),
    lines.length > 0 && say.writesSoFar(lines),
  ];
  return parts.filter(Boolean).join('\n\n');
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
  readonly queued = new Map<
    string,
    Pick<Line, 'content' | 'since' | 'fromRuntime' | 'statement'> & { context?: string }
  >();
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
        this.queued.set(entry.turnId, { content: entry.content, since: entry.seq, context: entry.context });
        break;
      case 'told':
      case 'handed_off':
      case 'staff_message':
      case 'handed_back':
        this.queued.set(entry.turnId, {
          content: newsText(entry),
          since: entry.seq,
          fromRuntime: true,
          statement: statementIn(entry),
        });
        break;
      case 'turn_started':
      case 'joined':
        this.#addQueued(entry);
        break;
      case 'context':
        this.#addContext(entry);
        break;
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
        this.#fillSlot(entry, { content: deferralText(entry) });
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
      case 'copied':
        this.add(asSaid(entry));
        break;
      case 'imported_message':
        if (this.#view === 'model' && entry.leftOut) break;
        this.lines.push({ role: entry.role, content: entry.content, seq: entry.seq, since: entry.seq });
        break;
      case 'imported':
        if (this.#view === 'record' || !entry.leftOut) break;
        this.lines.unshift({
          role: 'user',
          content: sayOfImport.leftOut,
          seq: -1,
          since: entry.seq,
          fromRuntime: true,
        });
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

  #addQueued({ turnId, seq }: { turnId: string; seq: number }): void {
    const queued = this.queued.get(turnId);
    this.queued.delete(turnId);
    this.#turnStarts.set(turnId, seq);
    if (!queued) return;
    const { context, ...message } = queued;
    if (context !== undefined) this.#addUserText(contextLine(context, seq, message.since));
    this.#addUserText({ role: 'user', seq, ...message });
  }

  /** Goes ahead of the turn's message, which no request has held yet, so that the model reads that last. */
  #addContext({ turnId, text }: EntryOf<'context'>): void {
    const index = this.lines.findIndex(({ seq }) => seq === this.#turnStarts.get(turnId));
    const { seq, since } = this.lines[index] ?? {};
    if (seq === undefined || since === undefined) return;
    this.lines.splice(index, 0, contextLine(text, seq, since));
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
      line.seq !== seq || line.fromRuntime ? [line] : content === undefined ? [] : [{ ...line, content }],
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
    const lead = {
      type: 'text',
      text: (entry.deferred ? say.backgroundEnded : say.backgroundOutcome)(entry.tool, entry.callId),
    };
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
