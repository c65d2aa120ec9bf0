import { digest } from '../../activities/json.ts';
import { connect } from '../../client/connect.ts';
import type { ConversationSummary } from '../../client/listing.ts';
import type { Agent } from '../../definitions/agent.ts';
import { hasCode } from '../../temporal/failures.ts';
import { messageOf } from '../failure.ts';
import type { GlobalOptions } from '../options.ts';
import { warn } from '../output.ts';
import type { Assignment, Fingerprints } from './messages.ts';

/** A refresh costs the conversation its thinking and its prompt cache, so an edit to a tool's code should cause none. */
function fingerprintOf({ system, tools, serverTools }: Agent): string | undefined {
  const isComputed = typeof system === 'function' || tools.some((tool) => tool.kind === 'toolset' || tool.availableTo);
  return isComputed ? undefined : digest(system, tools, serverTools);
}

async function refreshAll(agents: string[], temporal: Assignment['temporal']): Promise<number> {
  const client = await connect({ temporal, record: false });
  try {
    const open: ConversationSummary[] = [];
    for await (const conversation of client.conversations.list()) {
      // The open ones come first.
      if (conversation.status === 'closed') break;
      if (agents.includes(conversation.agent)) open.push(conversation);
    }
    // A refresh counts as activity, and this order keeps the lists of recent conversations as they were.
    for (const { id } of open.toSorted((one, other) => one.updatedAt.localeCompare(other.updatedAt))) {
      const refreshed = client.conversations.get(id).refresh();
      await refreshed.catch((error: unknown) => hasCode(error, 'closed') || Promise.reject(error));
    }
    return open.length;
  } finally {
    await client.close();
  }
}

/** Moves open conversations to their agent's prompt and tools, unless `known` shows that they have them. */
export async function refreshConversations(
  agents: readonly Agent[],
  known: Fingerprints,
  temporal: Assignment['temporal'],
  options: GlobalOptions,
): Promise<{ conversations: number; fingerprints: Fingerprints }> {
  const fingerprints = Object.fromEntries(agents.map((agent) => [agent.name, fingerprintOf(agent)]));
  const changed = Object.keys(fingerprints).filter((name) => !fingerprints[name] || fingerprints[name] !== known[name]);
  try {
    return { conversations: changed.length > 0 ? await refreshAll(changed, temporal) : 0, fingerprints };
  } catch (error) {
    const fix = 'Save again, or run `steadyhand refresh <id>`.';
    warn(
      'not_refreshed',
      `Open conversations may keep their old prompt and tools. ${fix} ${messageOf(error)}`,
      options,
    );
    return { conversations: 0, fingerprints: {} };
  }
}
