import type { Client } from '../client/connect.ts';
import type { Conversation } from '../client/conversation.ts';
import type { ConversationSummary } from '../client/listing.ts';
import { CommandError } from './failure.ts';

/** Refuses an unknown id, and the id of some other workflow. */
export async function findConversation(client: Client, id: string): Promise<ConversationSummary> {
  const summary = await client.conversations.find(id);
  if (summary) return summary;
  throw new CommandError(
    'not_found',
    `There is no conversation ${JSON.stringify(id)} on the task queue "${client.taskQueue}". See \`steadyhand list\`.`,
  );
}

/** Reading needs a worker. This says at once that there is none, where a query would wait out its deadline. */
export async function readableConversation(client: Client, id: string): Promise<Conversation> {
  await findConversation(client, id);
  await client.checkHealth();
  return client.conversations.get(id);
}
