// What a run ends to ask, and the answers that the next run brings.
import { z } from 'zod';
import { type ConversationState, identityOf } from '../../../contract/conversations.ts';
import { conversationOf } from '../../../contract/names.ts';
import { describeInexact, findInexactNumber } from '../../../contract/numbers.ts';
import { sameUser } from '../../../contract/user.ts';
import { questionOf, type WaitingCall } from '../../../contract/waiting.ts';
import { ownerAtTop } from '../../auth/ownership.ts';
import { Problem } from '../../http/problem.ts';
import { type Caller, parse } from '../../http/route.ts';
import { note } from '../../http/schemas.ts';
import { answer, isForUser } from '../../routes/answering.ts';
import { decideAndReport, refuseForeign } from '../deciding.ts';
import type { Chat } from '../messages.ts';
import type { ShownApproval, ShownCall } from '../standing.ts';
import { contentOf, type HeldMessage, pageResultsIn, type ResumeEntry, type RunInput } from './input.ts';

const ERROR_CHARACTERS = 2_000;
const DECLINED = 'The user chose not to answer.';

/** Strict, as a misspelt edit must not approve the arguments as they were. */
const decision = z.strictObject({
  approved: z.boolean(),
  reason: note,
  editedArgs: z.record(z.string(), z.unknown()).optional().describe('The arguments, whole.'),
});
const DECISION_SCHEMA = z.toJSONSchema(decision);

/** A sub-agent's calls are not among the thread's messages. */
const callIn = (chat: Chat, { conversationId, callId }: ShownApproval | ShownCall) =>
  conversationId === chat.id ? callId : undefined;

export const approvalInterrupt = (chat: Chat, approval: ShownApproval) => ({
  id: approval.id,
  reason: 'tool_call',
  message: approval.preview,
  toolCallId: callIn(chat, approval),
  responseSchema: DECISION_SCHEMA,
  expiresAt: approval.expiresAt,
  metadata: { approval },
});

export function callInterrupt(chat: Chat, call: ShownCall) {
  const shared = {
    id: call.completionId,
    toolCallId: callIn(chat, call),
    expiresAt: call.expiresAt,
    metadata: { call },
  };
  if (call.kind !== 'question') return { ...shared, reason: 'client_tool' };
  const { question, choices } = questionOf(call);
  return { ...shared, reason: 'input_required', message: question, responseSchema: { type: 'string', enum: choices } };
}

export type Act = () => Promise<unknown>;

/** Parsing JSON rounds such a number, and the user did not give the rounded one. */
function refuseInexact(json: string): void {
  const inexact = findInexactNumber(json);
  if (inexact) throw new Problem(422, 'invalid', describeInexact(inexact));
}

async function planDecision(caller: Caller, { interruptId: id, payload }: ResumeEntry, hasVoted: boolean) {
  const { approved, reason, editedArgs: input } = parse(decision, payload, "An approval's payload");
  if (input) refuseInexact(await caller.context.req.text());
  // A client sends its answers again until a run has finished.
  if (hasVoted && approved && !input) return undefined;
  return async () => {
    const choice = { verdict: approved ? 'approve' : 'deny', reason: reason ?? undefined, input } as const;
    const { result, refusal } = await decideAndReport(caller, id, choice);
    if (refusal && result.status !== 'already_settled') throw refusal;
  };
}

/** Gives nothing for what no longer waits: the run shows what became of it. */
async function planResume(caller: Caller, chat: Chat | undefined, entry: ResumeEntry): Promise<Act | undefined> {
  const { client, user, context } = caller;
  const { interruptId: id, status, payload } = entry;
  const conversationId = conversationOf(id) ?? '';
  if (!chat || (await ownerAtTop(caller, conversationId))?.id !== chat.id) {
    // A client cannot go on until it has answered each interrupt, even one from before an edit elsewhere.
    return status === 'cancelled' ? undefined : refuseForeign(caller, id);
  }
  const { approvals, waitingCalls } = await client.conversations.get(conversationId).state();
  const approval = approvals.find((one) => one.id === id);
  if (approval && status === 'cancelled') {
    return () => client.conversations.get(chat.id).withdraw(id, { operator: identityOf(user) });
  }
  if (approval)
    return planDecision(
      caller,
      entry,
      approval.votes.some(({ approver }) => sameUser(approver, user)),
    );
  const call = waitingCalls.find((one) => one.completionId === id && isForUser(one));
  if (!call) return undefined;
  if (call.kind === 'client_tool') refuseInexact(await context.req.text());
  return () => answer(caller, id, status === 'cancelled' ? { error: DECLINED } : { result: payload ?? null });
}

/** Checks every entry before any takes effect. */
export async function planResumes(caller: Caller, chat: Chat | undefined, entries: ResumeEntry[]) {
  const acts: Record<ResumeEntry['status'], Act[]> = { resolved: [], cancelled: [] };
  for (const entry of entries) {
    const act = await planResume(caller, chat, entry);
    if (act) acts[entry.status].push(act);
  }
  return acts;
}

const isInvalid = (error: unknown): boolean => error instanceof Problem && error.code === 'invalid';

function jsonIn(text: string): { value: unknown } | undefined {
  try {
    return { value: JSON.parse(text) };
  } catch {
    return undefined;
  }
}

/** A tool's message is text, which may or may not stand for JSON. The tool's `resultSchema` settles that. */
async function giveResult(caller: Caller, { completionId, kind }: WaitingCall, message: HeldMessage) {
  const give = (result: unknown) => answer(caller, completionId, { result });
  if (typeof message.error === 'string' && message.error.trim() !== '') {
    return answer(caller, completionId, { error: message.error.slice(0, ERROR_CHARACTERS) });
  }
  const { text } = contentOf(message);
  const json = kind === 'client_tool' && jsonIn(text);
  if (!json) return give(text);
  try {
    refuseInexact(text);
    return await give(json.value);
  } catch (error) {
    if (!isInvalid(error)) throw error;
    return give(text).catch(() => Promise.reject(error));
  }
}

/** Completes the waiting calls that the page has a tool's message for. */
export async function giveResults(caller: Caller, state: ConversationState, input: RunInput, hasMessage: boolean) {
  const results = pageResultsIn(input);
  for (const call of state.waitingCalls.filter(isForUser)) {
    const message = results.get(call.callId);
    if (!message) continue;
    // The page keeps sending a result that does not fit, which must not keep its user from writing.
    await giveResult(caller, call, message).catch((error) => (hasMessage && isInvalid(error)) || Promise.reject(error));
  }
}
