import type { FrontEndEvent } from '../../streaming/front-end-view.ts';
import { messageIdOf } from '../messages.ts';
import { type HeldMessage, pageResultsIn, type RunInput, resultIdOf } from './input.ts';

export interface AgUiEvent {
  type: string;
  [field: string]: unknown;
}

type EventOf<Type> = Extract<FrontEndEvent, { type: Type }>;
type OfCall = { turnId: string; callId: string; tool: string; input?: unknown };

interface Message {
  id: string;
  role: 'user' | 'assistant' | 'reasoning' | 'tool';
  content: unknown;
  name?: string;
  toolCallId?: string;
  metadata?: object;
}

interface Call {
  id: string;
  tool: string;
  parentId: string;
  args: string;
  /** Whether it is among the messages, and the arguments that the page has for it. */
  isShown?: boolean;
  sentArgs?: string;
  result?: Message;
}

/**
 * A conversation as AG-UI's messages, and the events that keep a page's copy of them the same. A page takes a call
 * without a result as its own to run, so a call is shown only once it starts, ends or asks the user.
 */
export class Thread {
  readonly #messages = new Map<string, Message>();
  readonly #calls = new Map<string, Call>();
  /** For each turn. A reply's id must be known before it is stored, and be the same in every run. */
  readonly #replyCounts = new Map<string, number>();
  readonly #open = new Map<'assistant' | 'reasoning', Message>();
  readonly #callsOfWrites = new Map<string, string>();
  readonly #heldIds: Set<string>;
  readonly #pageResults: Map<unknown, HeldMessage>;
  readonly #pageTools: Set<string>;

  constructor(input: RunInput, past: FrontEndEvent[], askingTools: string[] = []) {
    this.#heldIds = new Set(input.messages.map(({ id }) => id));
    this.#pageResults = pageResultsIn(input);
    this.#pageTools = new Set([...askingTools, ...(input.tools ?? []).map(({ name }) => name)]);
    for (const event of past) for (const _ of this.take(event, true));
    // A client keeps its reasoning unless a snapshot has some, so what was never stored is emptied.
    for (const { id, role, content } of input.messages) {
      if (role === 'reasoning' && content) this.#add({ id, role, content: '' });
    }
  }

  /** Keeps the message that this run has sent, as the page has it. */
  expect(turnId: string, { content }: HeldMessage): void {
    this.#add({ id: messageIdOf(turnId), role: 'user', content });
  }

  /** A client puts what it lacks at the end, so it must first drop what belongs after that. */
  *catchUp(): Generator<AgUiEvent> {
    const snapshot = this.#snapshot();
    const held = snapshot.messages.map(({ id }) => this.#heldIds.has(id));
    const gap = held.indexOf(false, Math.max(0, held.indexOf(true)));
    if (gap >= 0 && held.includes(true, gap)) yield { ...snapshot, messages: snapshot.messages.slice(0, gap) };
    yield snapshot;
  }

  *take(event: FrontEndEvent, isPast = false): Generator<AgUiEvent> {
    // Each snapshot costs as much as the whole thread.
    const rewrite = () => (isPast ? [] : [this.#snapshot()]);
    switch (event.type) {
      case 'text':
        return yield* this.#write('assistant', this.#replyId(event.turnId), event.delta);
      case 'thinking':
        return yield* this.#write('reasoning', `thinking:${this.#replyId(event.turnId)}`, event.delta);
      case 'reset': {
        if (this.#open.size === 0) return;
        for (const message of this.#open.values()) message.content = '';
        return yield* [...this.#endReply(), ...rewrite()];
      }
      case 'reply':
        this.#add({ id: this.#replyId(event.turnId), role: 'assistant', content: '' });
        this.#replyCounts.set(event.turnId, (this.#replyCounts.get(event.turnId) ?? 0) + 1);
        return yield* this.#endReply(event.citations && { citations: event.citations });
      case 'message': {
        const { turnId, text, attachments } = event;
        const metadata = attachments && { attachments };
        return yield* this.#say({ id: messageIdOf(turnId), role: 'user', content: text, metadata });
      }
      case 'staff_message':
        return yield* this.#say({ id: `staff:${event.turnId}`, role: 'assistant', name: 'staff', content: event.text });
      case 'message_guarded': {
        const metadata = { guarded: event.text === undefined ? 'blocked' : 'replaced', rule: event.rule };
        Object.assign(this.#messages.get(messageIdOf(event.turnId)) ?? {}, { content: event.text ?? '', metadata });
        return yield* rewrite();
      }
      case 'turn_finished': {
        // What a guard says in place of an answer is in no reply.
        const { reason, rule, text: content, turnId } = event.result;
        if (reason !== 'guard') return;
        const metadata = { guarded: 'blocked', rule };
        return yield* this.#say({ id: `guard:${turnId}`, role: 'assistant', content, metadata });
      }
      case 'start_over':
        for (const map of [this.#messages, this.#calls, this.#replyCounts]) map.clear();
        return yield* rewrite();
      default:
        return yield* this.#takeOfCall(event);
    }
  }

  /** Shows a call that waits for the page or its user, also if an earlier run has done so. */
  *ask(asking: OfCall): Generator<AgUiEvent> {
    const call = this.#note(asking);
    call.sentArgs = undefined;
    yield* this.#show(call);
  }

  *#takeOfCall(event: FrontEndEvent): Generator<AgUiEvent> {
    switch (event.type) {
      case 'call_requested':
        return void this.#note(event);
      case 'call_waiting':
        this.#note(event.call).isShown = true;
        return;
      case 'approval_requested':
        this.#note(event.approval).isShown ||= event.approval.needs.includes('user');
        return;
      case 'call_started': {
        const call = this.#note(event);
        // A page would run its tool now, before the arguments are known.
        if (!this.#pageTools.has(call.tool)) yield* this.#show(call);
        return;
      }
      case 'call_deferred':
        return yield* this.#answer(this.#note(event), { outcome: 'deferred' });
      case 'call_finished':
        return yield* this.#answer(this.#note(event), event);
      case 'write_unknown':
        return void this.#callsOfWrites.set(event.write.id, event.write.callId);
      case 'write_settled': {
        const call = this.#calls.get(this.#callsOfWrites.get(event.writeId) ?? '');
        if (call) yield* this.#answer(call, { outcome: event.outcome });
      }
    }
  }

  #replyId(turnId: string, offset = 0): string {
    return `reply:${turnId}:${(this.#replyCounts.get(turnId) ?? 0) + offset}`;
  }

  #add(message: Message): Message {
    if (!this.#messages.has(message.id)) this.#messages.set(message.id, message);
    return this.#messages.get(message.id) as Message;
  }

  #snapshot() {
    const callsByParent = new Map<string, Call[]>();
    for (const call of this.#calls.values()) {
      if (!call.isShown) continue;
      call.sentArgs = call.args;
      callsByParent.set(call.parentId, [...(callsByParent.get(call.parentId) ?? []), call]);
    }
    const messages = [...this.#messages.values()].flatMap((message): Message[] => {
      const calls = callsByParent.get(message.id);
      if (!calls) return message.role === 'assistant' && message.content === '' ? [] : [{ ...message }];
      const toolCalls = calls.map(({ id, tool, args }) => ({
        id,
        type: 'function',
        function: { name: tool, arguments: args },
      }));
      const parent = { ...message, content: message.content || undefined, toolCalls };
      return [parent, ...calls.flatMap((call) => call.result ?? this.#pageResult(call) ?? [])];
    });
    return { type: 'MESSAGES_SNAPSHOT', messages };
  }

  *#say(message: Message): Generator<AgUiEvent> {
    if (this.#add(message) !== message) return;
    const { id: messageId, role, name, content: delta, metadata } = message;
    yield { type: 'TEXT_MESSAGE_START', messageId, role, name, metadata };
    yield { type: 'TEXT_MESSAGE_CONTENT', messageId, delta };
    yield { type: 'TEXT_MESSAGE_END', messageId };
  }

  *#write(role: 'assistant' | 'reasoning', messageId: string, delta: string): Generator<AgUiEvent> {
    const message = this.#add({ id: messageId, role, content: '' });
    const kind = role === 'assistant' ? 'TEXT' : 'REASONING';
    if (!this.#open.has(role)) {
      this.#open.set(role, message);
      if (role === 'reasoning') yield { type: 'REASONING_START', messageId };
      yield { type: `${kind}_MESSAGE_START`, messageId, role };
    }
    message.content += delta;
    yield { type: `${kind}_MESSAGE_CONTENT`, messageId, delta };
  }

  *#endReply(metadata?: object): Generator<AgUiEvent> {
    const [reasoning, text] = [this.#open.get('reasoning'), this.#open.get('assistant')];
    this.#open.clear();
    if (reasoning) yield* ['REASONING_MESSAGE_END', 'REASONING_END'].map((type) => ({ type, messageId: reasoning.id }));
    if (!text) return;
    text.metadata = metadata;
    yield { type: 'TEXT_MESSAGE_END', messageId: text.id, metadata };
  }

  /** Arguments that are not revealed stay as they were. */
  #note({ turnId, callId: id, tool, input }: OfCall): Call {
    const call = this.#calls.get(id) ?? { id, tool, parentId: this.#replyId(turnId, -1), args: '{}' };
    this.#calls.set(id, call);
    // Its reply can lie further back than was read.
    this.#add({ id: call.parentId, role: 'assistant', content: '' });
    if (input !== undefined) call.args = JSON.stringify(input);
    return call;
  }

  /** A client that has the call already takes the new arguments in place of the old. */
  *#show(call: Call): Generator<AgUiEvent> {
    call.isShown = true;
    if (call.sentArgs === call.args) return;
    call.sentArgs = call.args;
    yield { type: 'TOOL_CALL_START', toolCallId: call.id, toolCallName: call.tool, parentMessageId: call.parentId };
    yield { type: 'TOOL_CALL_ARGS', toolCallId: call.id, delta: call.args };
    yield { type: 'TOOL_CALL_END', toolCallId: call.id };
  }

  #pageResult({ id: toolCallId }: Call): Message | undefined {
    const held = this.#pageResults.get(toolCallId);
    return held && { id: held.id, role: 'tool', toolCallId, content: held.content };
  }

  *#answer(call: Call, ending: Pick<EventOf<'call_finished'>, 'outcome' | 'result' | 'rule'>): Generator<AgUiEvent> {
    yield* this.#show(call);
    const { outcome, result, rule } = ending;
    const own = this.#pageResult(call);
    const id = own?.id ?? resultIdOf(call.id);
    const content = result ?? (outcome === 'ok' ? own?.content : undefined) ?? JSON.stringify({ outcome });
    const metadata = { outcome, rule };
    call.result = { id, role: 'tool', toolCallId: call.id, content, metadata };
    yield { type: 'TOOL_CALL_RESULT', messageId: id, toolCallId: call.id, role: 'tool', content, metadata };
  }
}
