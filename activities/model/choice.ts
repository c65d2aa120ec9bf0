// The model and the client that serve one request. Either can depend on the user, and neither choice is stored.
import { setTimeout as sleep } from 'node:timers/promises';
import { cancellationSignal, log } from '@temporalio/activity';
import type { ModelInput } from '../../contract/activities.ts';
import type { Problem } from '../../contract/conversations.ts';
import { cut } from '../../contract/sizes.ts';
import type { User } from '../../contract/user.ts';
import { unpricedModel } from '../../definitions/agent.ts';
import type { AgentWithModel, LoadedAgent } from '../../definitions/catalog.ts';
import { defaultCompactAt } from '../../definitions/models.ts';
import { withHookTimeout } from '../hook-timeout.ts';
import { type Host, type ModelClient, unknownAgent } from '../host.ts';
import { Scrubber } from '../scrubbing.ts';
import { nearestSettings } from './settings.ts';

export interface Choice {
  agent: AgentWithModel;
  client: ModelClient;
}

type Asking = Pick<ModelInput, 'agent' | 'user' | 'budget' | 'dollarLimits'>;

/** A lookup gets three tries. The agent's `retry` would make a tenant without a key wait for an hour. */
const WAITS_MS = [200, 1_000];
/** Bedrock's ARNs are the longest ids. */
const MODEL_ID = /^[!-~]{1,2048}$/;

async function lookUp(option: string, choose: (user: User) => unknown, user: User): Promise<unknown> {
  for (let tries = 0; ; tries++) {
    try {
      return await withHookTimeout(() => choose(user));
    } catch (error) {
      log.error(`The ${option} function failed`, { error: new Scrubber().error(error) });
      if (tries === WAITS_MS.length) return undefined;
      const signal = cancellationSignal();
      await sleep(WAITS_MS[tries], undefined, { signal }).catch(() => signal.throwIfAborted());
    }
  }
}

async function chooseModel(agent: LoadedAgent, asking: Asking): Promise<AgentWithModel | Problem> {
  const { name, model: choose } = agent;
  if (typeof choose === 'string') return { ...agent, model: choose };
  const given = await lookUp('model', choose, asking.user);
  const model = typeof given === 'string' ? given.trim() : '';
  if (!MODEL_ID.test(model)) {
    const detail = `The model function of "${name}" gave no model id for this user. If it threw, the worker's log says why.`;
    return { reason: 'no_model', detail };
  }
  const hasDollarCap = asking.budget?.dollars !== undefined || asking.dollarLimits !== undefined;
  const unpriced = hasDollarCap && unpricedModel([model], agent.prices);
  if (unpriced) return { reason: 'unpriced_model', detail: cut(`Agent "${name}" ${unpriced}`, 2_000) };
  const compactAt = Math.min(agent.compactAt, defaultCompactAt([model]));
  // The fallback's settings come from those that were written, and not from what this model takes of them.
  const fallbackSettings = agent.fallbackModel
    ? { ...pickSettings(nearestSettings(agent, agent.fallbackModel)), ...agent.fallbackSettings }
    : undefined;
  return { ...agent, ...nearestSettings(agent, model), model, compactAt, fallbackSettings };
}

const pickSettings = ({ thinking, effort, maxTokens }: ReturnType<typeof nearestSettings>) => ({
  thinking,
  effort,
  maxTokens,
});

/** A user for whom there is no client is never served with another's key. */
async function chooseClient({ anthropic }: Host, user: User): Promise<ModelClient | undefined> {
  if (typeof anthropic !== 'function') return anthropic;
  const client = (await lookUp('anthropic', anthropic, user)) as Partial<ModelClient> | undefined;
  return typeof client?.beta?.messages?.stream === 'function' ? (client as ModelClient) : undefined;
}

export async function chooseFor(host: Host, asking: Asking): Promise<Choice | Problem> {
  const defined = host.catalog.agents.get(asking.agent);
  if (!defined) return unknownAgent(host, asking.agent);
  const [agent, client] = await Promise.all([chooseModel(defined, asking), chooseClient(host, asking.user)]);
  if ('reason' in agent) return agent;
  if (client) return { agent, client };
  const detail = "The anthropic function gave no client for this user. If it threw, the worker's log says why.";
  return { reason: 'no_model_client', detail };
}
