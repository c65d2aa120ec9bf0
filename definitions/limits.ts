import type { Duration } from '@temporalio/common';
import type { Policy } from '../contract/plans.ts';
import type { Caps } from '../contract/usage.ts';
import type { Budget } from './budget.ts';
import type { Checks } from './checks.ts';

interface DollarLimit {
  dollars: number;
  /** Rolling. Default: for ever. */
  window?: Duration;
}

/**
 * `rounds`, `calls`, `tokens` and `dollars` count per turn, and the last three include sub-agents. A round is a reply
 * whose calls are run, or a paused one. Tokens are input, output and cache together. Only `rounds` has a default: 20.
 */
export interface Limits extends Caps {
  /** The same caps, over the whole conversation. */
  conversation?: Caps;
  /** Model dollars for one user, over all conversations with this agent and with its sub-agents. */
  user?: DollarLimit;
  /** The same for one tenant. */
  tenant?: DollarLimit;
  /** The model is warned when one call has given the same result this often, and stopped the next time. Default: 3. */
  repeats?: number;
  /** Calls that run at once. Default: 10. */
  concurrency?: number;
  /** Levels of sub-agents below this agent. Default: 3. */
  depth?: number;
}

export type CheckedLimits = Pick<Policy, 'turn' | 'conversation' | 'repeats' | 'concurrency' | 'depth'>;

const CAPS = ['rounds', 'calls', 'tokens', 'dollars'] as const;

function toCaps(caps: Caps, within: string, checks: Checks): Caps {
  const checked: Caps = {};
  for (const name of CAPS) {
    const [option, value] = [`${within}.${name}`, caps[name]];
    if (value === undefined) continue;
    checked[name] = name === 'dollars' ? checks.amount(option, value) : checks.count(option, value);
  }
  return checked;
}

export function toLimits(limits: Limits, checks: Checks): CheckedLimits {
  checks.keys(limits, [...CAPS, 'conversation', 'user', 'tenant', 'repeats', 'concurrency', 'depth'], 'limits');
  const { conversation = {}, repeats = 3, concurrency = 10, depth = 3 } = limits;
  checks.keys(conversation, CAPS, 'limits.conversation');
  return {
    turn: { rounds: 20, ...toCaps(limits, 'limits', checks) },
    conversation: toCaps(conversation, 'limits.conversation', checks),
    repeats: checks.count('limits.repeats', repeats, 2),
    concurrency: checks.count('limits.concurrency', concurrency),
    depth: checks.count('limits.depth', depth, 0),
  };
}

export const toDollarBudgets = (agent: string, limits: Limits, checks: Checks): Budget[] =>
  (['user', 'tenant'] as const).flatMap((per) => {
    const given = limits[per];
    if (given === undefined) return [];
    checks.keys(given, ['dollars', 'window'], `limits.${per}`);
    const limit = checks.amount(`limits.${per}.dollars`, given.dollars);
    const windowMs = given.window === undefined ? undefined : checks.duration(`limits.${per}.window`, given.window);
    return [{ kind: 'budget', name: `${agent}.${per}-dollars`, per, limit, windowMs, warnings: [] }];
  });
