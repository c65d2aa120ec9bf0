import type { SendOptions } from '../../client/conversation.ts';
import type { MessageContent } from '../../client/input.ts';
import type { ConversationOwner } from '../../client/listing.ts';
import type { Turn } from '../../client/turn.ts';
import { SIZES } from '../../contract/sizes.ts';
import { tokenToForward } from '../auth/ownership.ts';
import { type GivenFile, withFiles } from '../http/files.ts';
import { Problem } from '../http/problem.ts';
import { type Caller, readJson } from '../http/route.ts';

type Target = Pick<ConversationOwner, 'id' | 'agent'>;

/** A failure here is the application's, whatever kind of error it is. */
async function contextOf({ messageContext, context, user }: Caller, { id, agent }: Target) {
  if (!messageContext) return undefined;
  const body = (await readJson(context)) as Record<string, unknown>;
  try {
    const text = (await messageContext({ request: context.req.raw, body, user, agent, conversationId: id })) ?? '';
    if (typeof text === 'string' && text.length <= SIZES.newsCharacters) return text;
    throw new Error(`messageContext must give nothing, or text of at most ${SIZES.newsCharacters} characters.`);
  } catch (cause) {
    throw new Problem(500, 'internal', "The message was not sent. The server's log says why.", { cause });
  }
}

/** Sends the user's words and files. Their context comes from the application, and never from the request's own fields. */
export async function sendAsUser(
  caller: Caller,
  conversation: Target,
  { text, files, ...options }: { text: string; files?: GivenFile[] } & Pick<SendOptions, 'messageId' | 'whenBusy'>,
): Promise<Turn> {
  const content = withFiles(caller, text, files) as MessageContent;
  const given = { ...options, context: await contextOf(caller, conversation), token: tokenToForward(caller) };
  return caller.client.conversations.get(conversation.id).send(content, given);
}
