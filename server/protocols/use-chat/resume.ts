// What a page may have missed since its user's last message. Each message is sent whole under its turn's id, so that a
// page which has it already replaces it.
import type { Caller } from '../../http/route.ts';
import type { FrontEndEvent } from '../../streaming/front-end-view.ts';
import { readPast } from '../following.ts';
import type { Chat } from '../messages.ts';
import { awaitsUser, waitsOf } from '../standing.ts';
import { type Chunks, confirmAgain, startOf, turnChunks } from './turn.ts';
import { type Chunk, UiMessage } from './ui-message.ts';

interface Missed {
  id: string;
  /** The outcomes of earlier turns' calls, which this turn reports. */
  opening: FrontEndEvent[];
  events: FrontEndEvent[];
  end?: FrontEndEvent;
}

/** After one of these, a turn can outlast the request that began it. */
const WAITS = ['approval_requested', 'call_waiting', 'call_deferred'];

const turnOf = (event: FrontEndEvent | undefined): string => (event && 'turnId' in event && event.turnId) || '';

/** Where the model was last given a message of the user's. */
function startOfLastMessage(events: FrontEndEvent[]): number {
  const fromUser = new Set(events.filter(({ type }) => type === 'message').map(turnOf));
  return events.findLastIndex((one) => ['turn_started', 'joined'].includes(one.type) && fromUser.has(turnOf(one)));
}

/** By turn. A steering message takes over the turn that it joins. */
function groupByTurn(events: FrontEndEvent[]): Map<string, Missed> {
  const turns = new Map<string, Missed>();
  let opening: FrontEndEvent[] = [];
  for (const event of events) {
    const id = turnOf(event);
    const turn = turns.get(id) ?? [...turns.values()].find((one) => one.id === id);
    if (event.type === 'turn_started' || event.type === 'joined') {
      turns.set(event.type === 'joined' ? event.into : id, { id, opening, events: [] });
      opening = [];
    } else if (event.type === 'staff_message')
      turns.set(`staff:${id}`, { id: `staff:${id}`, opening: [], events: [], end: event });
    else if (turn && event.type === 'turn_finished') turn.end = event;
    else if (turn) turn.events.push(event);
    else if (event.type === 'approval_settled' || event.type === 'call_finished') opening.push(event);
  }
  return turns;
}

const hasContent = ({ opening, events }: Missed): boolean =>
  opening.length > 0 || events.some(({ type }) => type === 'reply');

/** Whether the turn may have outlasted its request: it waited itself, or in the queue. */
function hasWaited({ id, events }: Missed, earlier: FrontEndEvent[]): boolean {
  const inQueue = earlier.slice(earlier.findLastIndex((one) => one.type === 'message' && one.turnId === id));
  return inQueue.some(({ type }) => type === 'turn_finished') || events.some(({ type }) => WAITS.includes(type));
}

/** Gives nothing if the page has missed nothing, unless it asks for the `last` answer in any case. */
export async function missedChunks(caller: Caller, chat: Chat, last: boolean): Promise<Chunks | undefined> {
  const { state, events } = await readPast(caller, chat);
  const start = startOfLastMessage(events);
  const [earlier, since] = [events.slice(0, Math.max(0, start)), events.slice(Math.max(0, start))];
  const turns = groupByTurn(since);
  const own = start < 0 ? undefined : [...turns.values()][0];
  const ended = [...turns.values()].filter(
    (one) => one.end && (one === own || one.end.type === 'staff_message' || hasContent(one)),
  );
  const waits = waitsOf(caller, state);
  const isNews =
    last || waits.approvals.some(awaitsUser) || ended.some((one) => one !== own) || (own && hasWaited(own, earlier));
  if (!state.turnId && (!isNews || ended.length === 0)) return undefined;

  function newMessage(): UiMessage {
    const message = new UiMessage();
    for (const event of earlier) message.recall(event);
    return message;
  }

  function* replay(turn: Missed): Generator<Chunk> {
    const message = newMessage();
    yield startOf(chat, turn.id);
    for (const event of [...turn.opening, ...turn.events]) yield* message.take(event);
    if (turn === ended.at(-1) && !state.turnId) {
      const askedHere = turn.events.flatMap((one) => (one.type === 'approval_requested' ? one.approval.id : []));
      yield* confirmAgain(message, turn.id, waits, new Set(askedHere));
    }
    // An error would end the stream, and be shown again on every load. The metadata has the status.
    yield* [...message.take(turn.end as FrontEndEvent)].filter(({ type }) => type !== 'error');
  }

  return async function* (signal) {
    for (const turn of ended) yield* replay(turn);
    if (!state.turnId) return;
    const { id: turnId = state.turnId, opening } = turns.get(state.turnId) ?? {};
    yield* turnChunks(caller, { chat, turnId, opening, message: newMessage() }, signal);
  };
}
