import { randomUUID } from 'node:crypto';
import { log } from '@temporalio/activity';
import type { ModelInput } from '../../contract/activities.ts';
import type { Allowance } from '../../contract/budgets.ts';
import type { LoadedAgent } from '../../definitions/catalog.ts';
import { priceOf } from '../../definitions/models.ts';
import { reserve, settle } from '../../temporal/ledgers.ts';
import { currentRun, type Host, temporalOf } from '../host.ts';
import type { SpendMeter } from '../model/spend.ts';

const NEW_TOKENS = 1_000;

interface Purchase {
  input: Pick<ModelInput, 'dollarLimits' | 'rootId'>;
  agent: LoadedAgent | undefined;
  meter: SpendMeter;
  /** The size of the context at the last reply. */
  tokens: number;
  /** A summary is never refused: the request that needs it is. */
  grant: 'any_left' | 'always';
}

/** Buys tokens from the dollar limits of a user or tenant. If one has nothing left it is returned, and nothing is bought. */
export async function withinDollarLimits<T>(
  host: Host,
  { input: { dollarLimits, rootId }, agent, meter, tokens, grant }: Purchase,
  buy: () => Promise<T>,
): Promise<T | { usedUp: Allowance }> {
  if (!dollarLimits) return buy();
  // This much is held while the request runs, so that requests side by side cannot all take the last cent.
  const { input = 0, output = 0 } = (agent && priceOf(agent.model, agent.prices)) ?? {};
  const estimate = ((tokens + NEW_TOKENS) * input + NEW_TOKENS * output) / 1e6;
  const temporal = temporalOf(host);
  const asked = { key: randomUUID(), amount: estimate, holder: rootId ?? currentRun().id, grant };
  const before = meter.total.dollars ?? 0;
  try {
    for (const allowance of dollarLimits) {
      if (!(await reserve(temporal, allowance, asked)).granted) return { usedUp: allowance };
    }
    return await buy();
  } finally {
    // A model without a known price costs the estimate.
    const spent = meter.total.dollars === null ? estimate : Math.max(0, meter.total.dollars - before);
    // Failing here would buy the reply again. The estimate stays reserved instead.
    const tell = ({ id, name }: Allowance) =>
      settle(temporal, id, { key: asked.key, spent }).catch((error: unknown) =>
        log.warn('A dollar limit could not be told what was spent', { budget: name, error: String(error) }),
      );
    await Promise.all(dollarLimits.map(tell));
  }
}
