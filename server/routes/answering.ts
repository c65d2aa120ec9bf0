// Every signal stays in history for good, so one is sent only once it is known to be the caller's to send.
import { conversationOf } from '../../contract/names.ts';
import type { Completion, CompletionResult, WaitingCall } from '../../contract/waiting.ts';
import { ownerAtTop, renewToken } from '../auth/ownership.ts';
import { notFound, Problem } from '../http/problem.ts';
import type { Caller } from '../http/route.ts';

const ENDED = { status: 'already_settled', detail: 'The call has been answered, or has ended.' } as const;

export const isForUser = ({ kind }: WaitingCall): boolean => kind !== 'job';

/** Completes one of the caller's questions or client tools. Throws unless that counts, or the call has ended. */
export async function answer(
  caller: Caller,
  completionId: string,
  given: Pick<Completion, 'result' | 'error'>,
): Promise<CompletionResult> {
  const conversationId = conversationOf(completionId) ?? '';
  const top = await ownerAtTop(caller, conversationId);
  if (!top) throw notFound('call');
  const { client, user } = caller;
  const chat = client.conversations.get(conversationId);
  const isIt = (call: WaitingCall) => call.completionId === completionId && isForUser(call);
  const { waitingCalls, cursor } = await chat.state();
  if (!waitingCalls.some(isIt)) {
    for await (const event of chat.events({ until: cursor })) {
      if (event.type === 'call_waiting' && isIt(event.call)) return ENDED;
    }
    throw notFound('call');
  }
  await renewToken(caller, top.id);
  const outcome = await client.calls.complete(completionId, { ...given, by: { id: user.id, tenant: user.tenant } });
  if (outcome.status === 'invalid') throw new Problem(422, 'invalid', outcome.detail ?? 'The answer is invalid.');
  return outcome.status === 'not_found' ? ENDED : outcome;
}
