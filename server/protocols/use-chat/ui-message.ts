import type { FrontEndEvent } from '../../streaming/front-end-view.ts';
import { trackRunning } from '../following.ts';
import type { ShownApproval, Waits } from '../standing.ts';
import { sourceChunks } from './sources.ts';

/** A chunk of the AI SDK's UI message stream. */
export interface Chunk {
  type: string;
  [field: string]: unknown;
}

type EventOf<Type> = Extract<FrontEndEvent, { type: Type }>;
type Call = { callId: string; tool: string };

const FINISH_REASONS = {
  answered: 'stop',
  limit_reached: 'length',
  refused: 'content-filter',
  interrupted: 'other',
  failed: 'error',
  handed_off: 'other',
};

/** `providerExecuted` keeps `useChat` from sending the part back as the page's own result. */
const settled = ({ callId }: Call) => ({ toolCallId: callId, providerExecuted: true });

/**
 * Turns one turn's events into one assistant message. `useChat` sends approval responses only once the stream has
 * ended and no tool part is unfinished, so a call gets its part only when it starts, ends or asks the user.
 */
export class UiMessage {
  #inStep = false;
  #replied = false;
  readonly #open = new Map<'text' | 'reasoning', string>();
  #parts = 0;
  readonly #inputs = new Map<string, unknown>();
  readonly #shown = new Set<string>();
  #running = new Set<string>();
  readonly #sources = new Map<string, string>();
  readonly #askedAbout = new Set<string>();
  readonly #approvals = new Map<string, object>();
  readonly #waiting = new Map<string, object>();
  readonly #jobs = new Set<string>();
  readonly #questions = new Set<string>();

  /** What the user has to answer before anything more is shown: approvals by id, and waiting calls by call. Each is given once. */
  takeQuestions(): string[] {
    if (this.#running.size > 0) return [];
    const questions = [...this.#questions];
    this.#questions.clear();
    return questions;
  }

  /** Learns what an earlier message has shown of a call, whose outcome may come in this one. */
  recall(event: FrontEndEvent): void {
    if (event.type === 'call_requested') this.#inputs.set(event.callId, event.input);
    if (event.type === 'call_waiting') this.#waiting.set(event.callId, event.call);
    if (event.type !== 'approval_requested') return;
    const { approval } = event;
    this.#approvals.set(approval.id, approval);
    if (approval.input !== undefined) this.#inputs.set(approval.callId, approval.input);
  }

  /** Goes on with a message in which the user has just answered this approval. The call is in the background. */
  *resumeAfter(approval: ShownApproval, outcome: string): Generator<Chunk> {
    this.#approvals.set(approval.id, approval);
    this.#shown.add(approval.callId);
    this.#askedAbout.add(approval.callId);
    yield { type: 'data-approval', id: approval.id, data: { ...approval, outcome } };
    yield { type: 'tool-output-available', ...settled(approval), output: { outcome: 'deferred' } };
  }

  *take(event: FrontEndEvent): Generator<Chunk> {
    this.#running = trackRunning(this.#running, event);
    switch (event.type) {
      case 'text':
      case 'thinking':
        return yield* this.#write(event.type === 'text' ? 'text' : 'reasoning', event.delta);
      case 'reset':
        // The protocol cannot take text back, so it is marked for the page to hide.
        return yield* this.#endParts({ providerMetadata: { steadyhand: { discarded: true } } });
      case 'reply':
        yield* this.#enterStep();
        this.#replied = true;
        yield* this.#endParts();
        return yield* sourceChunks(event, this.#sources);
      case 'staff_message':
        yield* this.#write('text', event.text);
        yield* this.#endParts();
        return yield* this.finish('stop', { from: 'staff' });
      case 'message_guarded': {
        const { turnId, rule, text } = event;
        return yield { type: 'data-guarded-message', id: turnId, data: { rule, text } };
      }
      case 'call_requested':
        return this.recall(event);
      case 'call_started':
        return yield* this.#show(event);
      case 'call_progress':
        return yield { type: 'data-progress', id: event.callId, data: { toolCallId: event.callId, text: event.text } };
      case 'call_waiting':
        this.#waiting.set(event.callId, event.call);
        if (event.call.kind === 'job') this.#jobs.add(event.callId);
        else {
          this.#inputs.set(event.callId, event.call.input);
          this.#questions.add(event.callId);
        }
        return yield { type: 'data-waiting', id: event.callId, data: { ...event.call, outcome: 'pending' } };
      case 'call_deferred':
        this.#questions.delete(event.callId);
        this.#jobs.delete(event.callId);
        yield* this.#show(event);
        return yield { type: 'tool-output-available', ...settled(event), output: { outcome: 'deferred' } };
      case 'call_finished':
        return yield* this.#finishCall(event);
      case 'approval_requested':
        return yield* this.#request(event);
      case 'approval_settled': {
        const { approvalId: id, outcome, rule } = event;
        this.#questions.delete(id);
        return yield { type: 'data-approval', id, data: { ...this.#approvals.get(id), outcome, rule } };
      }
      case 'sub_agent_approval': {
        const { approval, outcome } = event;
        return yield { type: 'data-approval', id: approval.id, data: { ...approval, outcome } };
      }
      case 'sub_agent_waiting': {
        const { call, outcome } = event;
        return yield { type: 'data-waiting', id: call.callId, data: { ...call, outcome } };
      }
      case 'turn_finished': {
        const { status, reason, rule, text, signInRequired } = event.result;
        // What a guard says in place of an answer is in no reply.
        if (reason === 'guard') {
          yield* this.#write('text', text);
          yield* this.#endParts();
        }
        yield* this.finish(FINISH_REASONS[status], { status, reason, rule, signInRequired });
        if (status === 'failed') yield { type: 'error', errorText: `The turn failed: ${reason}.` };
      }
    }
  }

  /** Ends the stream, for the page to answer these calls and any confirmations. `onToolCall` runs for each of them. */
  *endToAsk(calls: Call[]): Generator<Chunk> {
    // A job can take days, and its unfinished part would keep the page from sending.
    for (const toolCallId of this.#jobs) {
      yield { type: 'tool-output-available', toolCallId, providerExecuted: true, output: { outcome: 'waiting' } };
    }
    for (const { callId, tool } of calls) {
      const input = this.#inputs.get(callId);
      yield { type: 'tool-input-available', toolCallId: callId, toolName: tool, input, providerExecuted: false };
    }
    yield* this.finish('tool-calls');
  }

  /** Asks the user to confirm a call. The page answers under `approvalId`. */
  *confirm(approval: ShownApproval, approvalId: string): Generator<Chunk> {
    const { callId } = approval;
    this.#inputs.set(callId, approval.input);
    this.#shown.delete(callId);
    this.#askedAbout.add(callId);
    yield* this.#show(approval);
    yield { type: 'tool-approval-request', approvalId, toolCallId: callId };
  }

  *showWaits({ approvals, waitingCalls }: Waits): Generator<Chunk> {
    for (const one of approvals) yield { type: 'data-approval', id: one.id, data: { ...one, outcome: 'pending' } };
    for (const one of waitingCalls)
      yield { type: 'data-waiting', id: one.callId, data: { ...one, outcome: 'pending' } };
  }

  *finish(finishReason: string, messageMetadata?: object): Generator<Chunk> {
    if (this.#inStep) yield { type: 'finish-step' };
    this.#inStep = false;
    yield { type: 'finish', finishReason, messageMetadata };
  }

  *#enterStep(): Generator<Chunk> {
    if (this.#inStep && !this.#replied) return;
    if (this.#inStep) yield { type: 'finish-step' };
    [this.#inStep, this.#replied] = [true, false];
    yield { type: 'start-step' };
  }

  *#write(type: 'text' | 'reasoning', delta: string): Generator<Chunk> {
    yield* this.#enterStep();
    let id = this.#open.get(type);
    if (id === undefined) {
      id = String(this.#parts++);
      this.#open.set(type, id);
      yield { type: `${type}-start`, id };
    }
    yield { type: `${type}-delta`, id, delta };
  }

  *#endParts(fields: object = {}): Generator<Chunk> {
    for (const [type, id] of this.#open) yield { type: `${type}-end`, id, ...fields };
    this.#open.clear();
  }

  *#show({ callId, tool }: Call): Generator<Chunk> {
    if (this.#shown.has(callId)) return;
    this.#shown.add(callId);
    const input = this.#inputs.get(callId) ?? {};
    yield { type: 'tool-input-available', toolCallId: callId, toolName: tool, input, providerExecuted: true };
  }

  *#request({ approval }: EventOf<'approval_requested'>): Generator<Chunk> {
    const { id, needs, background } = approval;
    this.#approvals.set(id, approval);
    yield { type: 'data-approval', id, data: { ...approval, outcome: 'pending' } };
    if (background || !needs.includes('user')) return;
    this.#questions.add(id);
    yield* this.confirm(approval, id);
  }

  *#finishCall(event: EventOf<'call_finished'>): Generator<Chunk> {
    const { callId: toolCallId, outcome, result, rule } = event;
    this.#questions.delete(toolCallId);
    this.#jobs.delete(toolCallId);
    yield* this.#show(event);
    const waiting = this.#waiting.get(toolCallId);
    if (waiting) yield { type: 'data-waiting', id: toolCallId, data: { ...waiting, outcome } };
    if (rule) yield { type: 'data-rule', id: toolCallId, data: { toolCallId, rule } };
    if (outcome === 'ok' || outcome === 'repeat') {
      yield { type: 'tool-output-available', ...settled(event), output: result ?? { outcome } };
    } else if (outcome === 'denied' && this.#askedAbout.has(toolCallId)) {
      yield { type: 'tool-output-denied', toolCallId };
    } else {
      yield { type: 'tool-output-error', ...settled(event), errorText: result ?? outcome };
    }
  }
}
