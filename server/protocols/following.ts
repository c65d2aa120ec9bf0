// Follows a conversation until it comes to rest: nothing more will happen soon unless the user acts.
import { originOf } from '../../client/events/cursors.ts';
import { retryWhileUnavailable } from '../../client/transport/retry.ts';
import type { ConversationState } from '../../contract/conversations.ts';
import type { Caller } from '../http/route.ts';
import { type FrontEndEvent, forFrontEnd } from '../streaming/front-end-view.ts';
import type { Chat } from './messages.ts';
import { asksIn, countOf, type Waits, waitsOf } from './standing.ts';

/** How far a request looks back, so that it costs the same however long the conversation is. */
const RECENT_ENTRIES = 2_000;

export interface Past {
  state: ConversationState;
  /** The latest events, up to the state's cursor. */
  events: FrontEndEvent[];
}

/** How things stand. The last one has `asks`: what the user must answer, if anything, for the turn to go on. */
export interface Standing {
  type: 'standing';
  state: ConversationState;
  waits: Waits;
  asks?: Waits;
}

async function readEvents(caller: Caller, chat: Chat, range: { after: number; until: number }) {
  const events: FrontEndEvent[] = [];
  if (range.after === range.until) return events;
  const logged = caller.client.conversations.get(chat.id).events({ ...range, signal: caller.context.req.raw.signal });
  for await (const event of forFrontEnd(caller, chat.agent, logged)) events.push(event);
  return events;
}

/** A stream that has begun outlasts a restart of the workers. */
export const stateInStream = ({ client }: Caller, id: string, signal: AbortSignal): Promise<ConversationState> =>
  retryWhileUnavailable(() => client.conversations.get(id).state(), signal);

export async function readPast(caller: Caller, chat: Chat): Promise<Past> {
  const state = await caller.client.conversations.get(chat.id).state();
  const after = Math.max(originOf(state.cursor), state.cursor - RECENT_ENTRIES);
  return { state, events: await readEvents(caller, chat, { after, until: state.cursor }) };
}

/** Keeps the set of calls that are being worked on, and wait for nobody. */
export function trackRunning(running: Set<string>, event: FrontEndEvent): Set<string> {
  switch (event.type) {
    case 'approval_settled':
      return event.outcome === 'approved' ? running.add(event.callId) : running;
    case 'call_started':
      return running.add(event.callId);
    // A call that has started can be sent back for approval.
    case 'approval_requested':
      running.delete(event.approval.callId);
      return running;
    case 'call_waiting':
    case 'call_deferred':
    case 'call_finished':
      running.delete(event.callId);
      return running;
    case 'start_over':
      return new Set();
    default:
      return running;
  }
}

/** Each look at the state is a query, so only these prompt one. */
const CHANGES_STANDING = /^(approval_|sub_agent_|handed_|call_waiting|turn_finished|start_over|closed)/;

class Follower {
  readonly #caller: Caller;
  readonly #chat: Chat;
  #cursor: number;
  #running: Set<string>;
  /** The sub-agents that have been seen to wait, and may still do. */
  readonly #subAgents = new Set<string>();
  #latest: Standing | undefined;

  constructor(caller: Caller, chat: Chat, { state, events }: Past) {
    [this.#caller, this.#chat, this.#cursor] = [caller, chat, state.cursor];
    this.#running = events.reduce(trackRunning, new Set<string>());
  }

  async *follow(signal: AbortSignal): AsyncGenerator<FrontEndEvent | Standing> {
    if (yield* this.#look(signal)) return;
    const live = this.#caller.client.conversations.get(this.#chat.id).events({ after: this.#cursor, signal });
    for await (const event of forFrontEnd(this.#caller, this.#chat.agent, live)) {
      yield event;
      this.#running = trackRunning(this.#running, event);
      if ('cursor' in event) this.#cursor = event.cursor ?? this.#cursor;
      if (event.type === 'sub_agent_approval') this.#subAgents.add(event.approval.conversationId);
      if (event.type === 'sub_agent_waiting') this.#subAgents.add(event.call.conversationId);
      if (this.#isWorthALook(event) && (yield* this.#look(signal))) return;
    }
    yield* this.#look(signal);
  }

  #isWorthALook(event: FrontEndEvent): boolean {
    const { state, waits } = this.#latest as Standing;
    const wasSeen =
      'cursor' in event && originOf(this.#cursor) === originOf(state.cursor) && this.#cursor <= state.cursor;
    const endsCall = event.type === 'call_finished' || event.type === 'call_deferred';
    return !wasSeen && (CHANGES_STANDING.test(event.type) || (endsCall && (countOf(waits) > 0 || !state.turnId)));
  }

  /** Returns whether it is at rest. The state can be ahead of the events, and then those between are given first. */
  async *#look(signal: AbortSignal): AsyncGenerator<FrontEndEvent | Standing, boolean> {
    const read = (id: string) => stateInStream(this.#caller, id, signal);
    const [state, below] = await Promise.all([read(this.#chat.id), Promise.all([...this.#subAgents].map(read))]);
    const waiting = below.filter((one) => countOf(one) > 0);
    for (const one of below) if (!waiting.includes(one)) this.#subAgents.delete(one.id);
    const waits = waitsOf(this.#caller, state, waiting);
    this.#latest = { type: 'standing', state, waits };
    // A sub-agent whose call is not running has moved to the background.
    const asks = asksIn(this.#running.size > 0 ? waits : waitsOf(this.#caller, state));
    if (state.turnId === undefined || countOf(asks) > 0) {
      const missed = await readEvents(this.#caller, this.#chat, { after: this.#cursor, until: state.cursor });
      const running = missed.reduce(trackRunning, new Set(this.#running));
      if (running.size === 0 || waiting.length > 0 || state.status === 'closed') {
        // Those events repeat a reply from its first word.
        yield* [{ type: 'reset' } as const, ...missed, { ...this.#latest, asks }];
        return true;
      }
    }
    yield this.#latest;
    return false;
  }
}

/** The events after `past`, and how things stand whenever that may have changed. */
export const followUntilRest = (caller: Caller, chat: Chat, past: Past, signal: AbortSignal) =>
  new Follower(caller, chat, past).follow(signal);
