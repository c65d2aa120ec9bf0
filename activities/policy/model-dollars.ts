import { randomUUID } from 'node:crypto';
import { ApplicationFailure, activityInfo, log } from '@temporalio/activity';
import type { ModelInput, NoDollarsLeft } from '../../contract/activities.ts';
import type { Allowance } from '../../contract/budgets.ts';
import type { AgentWithModel } from '../../definitions/catalog.ts';
import { priceOf } from '../../definitions/models.ts';
import { reserve, settle } from '../../temporal/ledgers.ts';
import { currentRun, type Host, temporalOf } from '../host.ts';
import type { SpendMeter } from '../model/spend.ts';

const NEW_TOKENS = 1_000;

interface Purchase {
  input: Pick<ModelInput, 'dollarLimits' | 'rootId'>;
  agent: AgentWithModel;
  meter: SpendMeter;
  /** The size of the context at the last reply. */
  tokens: number;
}

function unreachable({ name }: Allowance, cause: unknown): never {
  const message = `The budget "${name}" could not be checked: ${cause instanceof Error ? cause.message : cause}`;
  throw ApplicationFailure.create({ type: 'budget_unavailable', message });
}

/** Buys tokens from the dollar limits of a user or tenant. If one has nothing left, nothing is bought. */
export async function withinDollarLimits<T>(
  host: Host,
  { input: { dollarLimits, rootId }, agent, meter, tokens }: Purchase,
  buy: () => Promise<T>,
): Promise<T | NoDollarsLeft> {
  if (!dollarLimits) return buy();
  // This much is held while the request runs, so that requests side by side cannot all take the last cent.
  const { input = 0, output = 0 } = priceOf(agent.model, agent.prices) ?? {};
  const estimate = ((tokens + NEW_TOKENS) * input + NEW_TOKENS * output) / 1e6;
  const temporal = temporalOf(host);
  const [holder, askedAt] = [rootId ?? currentRun().id, activityInfo().currentAttemptScheduledTimestampMs];
  const asked = { key: randomUUID(), amount: estimate, holder, askedAt, grant: 'any_left' } as const;
  const before = meter.total.dollars ?? 0;
  let isGranted = false;
  try {
    for (const allowance of dollarLimits) {
      const { granted } = await reserve(temporal, allowance, asked).catch((error) => unreachable(allowance, error));
      if (!granted) return { kind: 'no_dollars_left', name: allowance.name };
    }
    isGranted = true;
    return await buy();
  } finally {
    // A model without a known price costs the estimate.
    const spent = meter.total.dollars === null ? estimate : Math.max(0, meter.total.dollars - before);
    const news = isGranted ? { key: asked.key, spent } : { key: asked.key, abandonedAt: askedAt };
    // Failing here would buy the reply again. The estimate stays reserved instead.
    const tell = ({ id, name }: Allowance) =>
      settle(temporal, id, news).catch((error: unknown) =>
        log.warn('A dollar limit could not be told what was spent', { budget: name, error: String(error) }),
      );
    await Promise.all(dollarLimits.map(tell));
  }
}
