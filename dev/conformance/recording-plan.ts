// What the API's rules demand of a loop that gets a recording's responses. Nothing here looks at Steadyhand.
import type { Usage } from 'steadyhand';
import { type Block, blocksOf, type Call, callsIn, type Exchange, type Recording, textIn } from './data.ts';
import { type ApiMessage, type Counts, fromSse, toSse } from './sse.ts';

export interface PlannedRequest {
  /** The assistant's blocks that the request must carry. */
  echo: Block[];
  /** The container in which code waits for a result. */
  container?: string;
  /** It follows a reply that was cut off. */
  moreTokens?: boolean;
  response: { status: number; contentType: string; body: string };
}

export interface PlannedTurn {
  requests: PlannedRequest[];
  calls: Call[];
  tokens: Omit<Usage, 'dollars'>;
  ending: { status: string; text: string; reason?: string };
  /** The API's own words, which must reach the developer. */
  detail?: string;
}

type ErrorBody = { error: { type: string; message: string } };

const madeUp = (content: Block[], stop_reason = 'end_turn'): Exchange => ({
  request: null,
  status: 200,
  response: {
    id: 'msg_1',
    type: 'message',
    role: 'assistant',
    model: 'claude-sonnet-5-6',
    content,
    stop_reason,
    usage: {},
  },
});
const ANSWER = { type: 'text', text: 'Noted.' };

const messageOf = ({ sse, response }: Exchange): ApiMessage => (sse ? fromSse(sse) : (response as ApiMessage));

const unbindsThinking = ({ status, response }: Exchange): boolean =>
  status === 400 && (response as ErrorBody).error.message.includes('bound to a different conversation');

/** A recording that starts in mid-conversation gets the reply that it presupposes. */
function leadIn(first: Exchange): Exchange[] {
  if (unbindsThinking(first)) return [madeUp([{ type: 'thinking', thinking: '', signature: 'c2lnbmVk' }, ANSWER])];
  const earlier = first.request?.messages.findLast(({ role }) => role === 'assistant');
  if (first.status !== 200 || !earlier) return [];
  const continues = messageOf(first).content.some(
    ({ tool_use_id: id }) => id && blocksOf(earlier).some((block) => block.id === id),
  );
  return continues ? [madeUp(blocksOf(earlier), 'tool_use')] : [];
}

function responseOf({ status, sse, response }: Exchange): PlannedRequest['response'] {
  if (status !== 200) return { status, contentType: 'application/json', body: JSON.stringify(response) };
  return { status, contentType: 'text/event-stream', body: sse ?? toSse(response as ApiMessage) };
}

function count({ tokens }: PlannedTurn, usage: Counts): void {
  for (const part of usage.iterations?.length ? usage.iterations : [usage]) {
    tokens.inputTokens += part.input_tokens ?? 0;
    tokens.outputTokens += part.output_tokens ?? 0;
    tokens.cacheReadTokens += part.cache_read_input_tokens ?? 0;
    tokens.cacheWriteTokens += part.cache_creation_input_tokens ?? 0;
  }
}

/** Takes one turn's exchanges off the queue. A turn that the recording leaves open gets a made-up answer. */
function planTurn(queue: Exchange[], history: { echo: Block[] }): PlannedTurn {
  const tokens = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 };
  const turn: PlannedTurn = { requests: [], calls: [], tokens, ending: { status: 'answered', text: '' } };
  let demands: Pick<PlannedRequest, 'container' | 'moreTokens'> = {};
  for (;;) {
    const exchange = queue.shift() ?? madeUp([ANSWER]);
    turn.requests.push({ echo: history.echo, ...demands, response: responseOf(exchange) });
    demands = {};
    if (unbindsThinking(exchange)) {
      history.echo = history.echo.filter(({ type }) => !type.endsWith('thinking'));
      continue;
    }
    if (exchange.status !== 200) {
      const { type, message } = (exchange.response as ErrorBody).error;
      return { ...turn, ending: { status: 'failed', text: '', reason: type }, detail: message };
    }
    const { content, stop_reason: stop, usage, container } = messageOf(exchange);
    count(turn, usage);
    if (stop === 'refusal') return { ...turn, ending: { status: 'refused', text: '', reason: 'refusal' } };
    if (stop === 'max_tokens') {
      demands = { moreTokens: true };
      continue;
    }
    // The API emits blank text, but refuses to take it back.
    history.echo = [...history.echo, ...content.filter(({ type, text }) => type !== 'text' || String(text).trim())];
    turn.ending.text = stop === 'tool_use' ? '' : turn.ending.text + textIn(content);
    if (stop === 'end_turn' || stop === 'stop_sequence') return turn;
    if (stop !== 'tool_use' && stop !== 'pause_turn') throw new Error(`No rule covers the stop reason ${stop}.`);
    if (stop === 'tool_use') turn.calls.push(...callsIn([{ role: 'assistant', content }]));
    demands = { container: container?.id };
  }
}

/** The recording as one conversation, with one more turn at its end in which the last response is echoed. */
export function planOf({ exchanges }: Recording): PlannedTurn[] {
  const queue = [...exchanges.slice(0, 1).flatMap(leadIn), ...exchanges];
  const history = { echo: [] };
  const turns: PlannedTurn[] = [];
  while (queue.length > 0) turns.push(planTurn(queue, history));
  return [...turns, planTurn(queue, history)];
}

/** Every tool that the recording calls, whether or not the call may run. */
export function toolNamesOf(recording: Recording): string[] {
  const exchanges = [...recording.exchanges.slice(0, 1).flatMap(leadIn), ...recording.exchanges];
  const replies = exchanges.filter(({ status }) => status === 200).map(messageOf);
  return [...new Set(callsIn(replies.map(({ content }) => ({ role: 'assistant', content }))).map(({ name }) => name))];
}
