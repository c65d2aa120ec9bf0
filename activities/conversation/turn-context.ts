import { log } from '@temporalio/activity';
import type { Activities } from '../../contract/activities.ts';
import type { Problem } from '../../contract/conversations.ts';
import { SIZES } from '../../contract/sizes.ts';
import type { User } from '../../contract/user.ts';
import type { Agent } from '../../definitions/agent.ts';
import { withHookTimeout } from '../hook-timeout.ts';
import type { Host } from '../host.ts';
import { Scrubber } from '../scrubbing.ts';

type Open = Activities['steadyhand.open'];

async function contextOf({ name, context }: Agent, user: User): Promise<{ context?: string } | Problem> {
  const failed = (why: string) => ({ reason: 'context', detail: `The context function of "${name}" ${why}` });
  try {
    const text: unknown = (await withHookTimeout(() => context?.({ user, now: new Date() }))) ?? '';
    if (typeof text !== 'string') return failed('did not return text. Return a string, or nothing.');
    if (text.length <= SIZES.newsCharacters) return { context: text.trim() || undefined };
    return failed(`returned over ${SIZES.newsCharacters} characters. Shorten it, or let a tool fetch the rest.`);
  } catch (error) {
    log.error('The context function failed', { agent: name, error: new Scrubber().error(error) });
    return failed("failed or took too long. The worker's log says why.");
  }
}

/** Adds the agent's `context` to the opening of a turn. The model does not answer without it. */
export const withTurnContext =
  ({ catalog }: Host, open: Open): Open =>
  async (input) => {
    const [opened, agent] = [await open(input), catalog.agents.get(input.agent)];
    if ('reason' in opened || !input.needsContext || !agent?.context) return opened;
    const added = await contextOf(agent, input.user);
    return 'reason' in added ? added : { ...opened, ...added };
  };
