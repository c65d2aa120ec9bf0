// The approval responses and tool outputs in an assistant message, and how that message goes on.
import { z } from 'zod';
import { conversationOf } from '../../../contract/names.ts';
import { findChat } from '../../auth/ownership.ts';
import { invalid, notFound } from '../../http/problem.ts';
import { type Caller, parse } from '../../http/route.ts';
import * as schemas from '../../http/schemas.ts';
import { answer, isForUser } from '../../routes/answering.ts';
import { approvalForRequester } from '../../streaming/front-end-view.ts';
import { decideAndReport, refuseForeign } from '../deciding.ts';
import { followUntilRest, type Past, readPast } from '../following.ts';
import type { Chat } from '../messages.ts';
import { countOf, type ShownApproval } from '../standing.ts';
import type { Message } from './input.ts';
import { approvalIdIn, type Chunks, turnChunks } from './turn.ts';
import { type Chunk, UiMessage } from './ui-message.ts';

const MAX_RESPONSES = 100;

const respondedPart = z.object({ approval: z.object({ id: z.string(), approved: z.boolean(), reason: schemas.note }) });
const outputPart = z.object({
  toolCallId: z.string(),
  output: z.unknown().optional(),
  errorText: z.string().optional(),
});

type Response = z.infer<typeof respondedPart>['approval'];
type Decided = { approval: ShownApproval; outcome: string };

const isPagesOutput = ({ state, providerExecuted }: Message['parts'][number]): boolean =>
  providerExecuted === false && (state === 'output-available' || state === 'output-error');

function responsesIn({ parts }: Message) {
  const decisions = parts.filter(({ state }) => state === 'approval-responded');
  const outputs = parts.filter(isPagesOutput);
  const count = decisions.length + outputs.length;
  if (count === 0 || count > MAX_RESPONSES) {
    throw invalid(
      `The last message must be the user's, or hold 1 to ${MAX_RESPONSES} approval responses and tool outputs.`,
    );
  }
  return {
    decisions: decisions.map((part) => parse(respondedPart, part, 'An approval response').approval),
    outputs: outputs.map((part) => parse(outputPart, part, "A tool's output")),
  };
}

/** If one has expired or was settled elsewhere, the stream shows what became of the call. */
async function sendDecisions(caller: Caller, chat: Chat, responses: Response[]): Promise<Decided[]> {
  const decided: Decided[] = [];
  for (const { id, approved, reason } of responses) {
    const choice = { verdict: approved ? 'approve' : 'deny', reason: reason ?? undefined } as const;
    const { approval, result } = await decideAndReport(caller, approvalIdIn(id), choice);
    const shown = schemas.approval.parse(approvalForRequester(approval, caller.agents.get(chat.agent)));
    decided.push({ approval: shown, outcome: result.outcome ?? 'pending' });
  }
  return decided;
}

/** Gives the turn that they belong to. */
async function sendOutputs(caller: Caller, chat: Chat, message: Message, outputs: z.infer<typeof outputPart>[]) {
  const conversation = caller.client.conversations.get(chat.id);
  const waiting = (await conversation.state()).waitingCalls.filter(isForUser);
  let turnId: string | undefined;
  for (const { toolCallId, output = null, errorText: error } of outputs) {
    const call = waiting.find(({ callId }) => callId === toolCallId);
    if (call) await answer(caller, call.completionId, error === undefined ? { result: output } : { error });
    turnId = call?.turnId ?? turnId;
  }
  if (turnId !== undefined) return turnId;
  // If it has expired or was answered elsewhere, the stream shows what became of the call.
  for await (const _ of conversation.turn(message.id ?? '').events({ signal: caller.context.req.raw.signal })) break;
  return message.id ?? '';
}

/** The turn of a call in the background is over, so the message goes on with the call and the turn that reports it. */
async function* backgroundChunks(
  caller: Caller,
  { chat, past, decided }: { chat: Chat; past: Past; decided: Decided[] },
  signal: AbortSignal,
): AsyncGenerator<Chunk> {
  const message = new UiMessage();
  yield { type: 'start' };
  for (const { approval, outcome } of decided) {
    yield* message.resumeAfter(approval, outcome);
    const ended = past.events.find((one) => one.type === 'call_finished' && one.callId === approval.callId);
    if (ended) yield* message.take(ended);
  }
  for await (const event of followUntilRest(caller, chat, past, signal)) {
    if (event.type !== 'standing') yield* message.take(event);
    if (event.type !== 'standing' || !event.asks) continue;
    const calls = event.asks.waitingCalls.filter(({ conversationId }) => conversationId === chat.id);
    yield* countOf(event.asks) > 0 ? message.endToAsk(calls) : message.finish('stop');
  }
}

export async function sendResponses(
  caller: Caller,
  chatId: string,
  message: Message,
  isLast: boolean,
): Promise<Chunks> {
  const { decisions, outputs } = responsesIn(message);
  const chat = await findChat(caller, chatId);
  const foreign = decisions.map(({ id }) => approvalIdIn(id)).find((id) => !chat || conversationOf(id) !== chat.id);
  if (foreign !== undefined) return refuseForeign(caller, foreign);
  if (!chat) throw notFound('call');
  const wasTypedPast = decisions.some(({ id }) => !isLast || id !== approvalIdIn(id));
  const past = wasTypedPast ? await readPast(caller, chat) : undefined;
  const decided = await sendDecisions(caller, chat, decisions);
  const ofOutputs = outputs.length > 0 ? await sendOutputs(caller, chat, message, outputs) : undefined;
  if (past) return (signal) => backgroundChunks(caller, { chat, past, decided }, signal);
  const turnId = ofOutputs ?? decided.at(-1)?.approval.turnId ?? '';
  const answered = [...decisions.map(({ id }) => id), ...outputs.map(({ toolCallId }) => toolCallId)];
  return (signal) => turnChunks(caller, { chat, turnId, answered }, signal);
}
