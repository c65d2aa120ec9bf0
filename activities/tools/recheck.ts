import type { AttemptInput, CallInput, Subject } from '../../contract/activities.ts';
import { unmetNeeds } from '../../contract/approvals.ts';
import type { CallPlan } from '../../contract/plans.ts';
import type { Tool } from '../../definitions/tool.ts';
import { withHookTimeout } from '../hook-timeout.ts';
import { currentRun, type Host, temporalOf } from '../host.ts';
import { digest } from '../json.ts';
import { ledgerOf, type Spender } from '../policy/allowances.ts';
import { amountOf } from '../policy/amounts.ts';
import { guardsOf } from '../policy/guards.ts';
import { lookUpTerms } from '../policy/terms.ts';
import { addedRules, rulesFor } from './gate.ts';
import { originsOf } from './origins.ts';
import { Past } from './past.ts';
import { findTool, planCall, showsOrigins, sourcesTag } from './plan-call.ts';

export interface Prepared {
  tool: Tool;
  value: unknown;
  /** The arguments parse to exactly what was planned, and so to what approvers saw. */
  asPlanned: boolean;
}

/** Parses a call's arguments with the tool as it is defined now. */
export async function prepare(
  host: Host,
  { agent, tool: name, user, input, plan }: CallInput,
): Promise<Prepared | undefined> {
  const tool = findTool(host.catalog.agents.get(agent), name, user);
  if (!tool) return undefined;
  let first: Prepared | undefined;
  // A default such as "now" differs each time, so the planned arguments, which hold its value, are tried as well.
  for (const candidate of plan.parsed === undefined ? [input] : [input, plan.parsed]) {
    const parsed = await withHookTimeout(() => tool.schema.parse(candidate)).catch(() => undefined);
    if (!parsed || 'problem' in parsed) continue;
    const prepared = { tool, value: parsed.value, asPlanned: digest(name, parsed.value) === plan.fingerprint };
    if (prepared.asPlanned) return prepared;
    if (candidate === input) first = prepared;
  }
  return first;
}

export const spenderOf = ({ settings }: Host, { user, rootId }: Subject): Spender => ({
  taskQueue: settings.taskQueue,
  user,
  rootId: rootId ?? currentRun().id,
});

export const spendsAsPlanned = (host: Host, tool: Tool, call: CallInput): boolean =>
  tool.spends.map(({ budget }) => ledgerOf(budget, spenderOf(host, call)).id).join() ===
  (call.plan.spends ?? []).map(({ id }) => id).join();

async function isCoveredByHolds({ tool, value }: Prepared, call: AttemptInput): Promise<boolean> {
  for (const [index, spending] of tool.spends.entries()) {
    const held = call.holds?.find(({ id }) => id === call.plan.spends?.[index]?.id)?.amount;
    const amount = await amountOf(spending, value, call).catch(() => undefined);
    if (held === undefined || amount === undefined || (call.inDoubt ? held < amount : held !== amount)) return false;
  }
  return true;
}

/** Whether the plan, with the approvals and reservations that came with it, still satisfies the running definition. */
export async function stillHolds(host: Host, prepared: Prepared, call: AttemptInput): Promise<boolean> {
  const { tool, value, asPlanned } = prepared;
  const { plan, user, approvers = [] } = call;
  const isSameKind =
    tool.effect === plan.effect &&
    tool.subAgent?.name === plan.subAgent &&
    tool.answering?.kind === plan.waitsFor &&
    sourcesTag(tool) === plan.sources &&
    !tool.untrusted === !plan.untrusted &&
    !tool.terms === !plan.terms;
  if (!isSameKind || (!asPlanned && (plan.gate || plan.sources || plan.terms))) return false;
  if (!spendsAsPlanned(host, tool, call) || !(await isCoveredByHolds(prepared, call))) return false;
  const added = await addedRules(tool, value, {
    user,
    guards: guardsOf(host.catalog, call),
    untrusted: plan.afterUntrusted,
  });
  if (!Array.isArray(added)) return false;
  const needs = [...(await rulesFor(tool, value, user, plan.terms?.value)), ...added].map((rule) => rule.need);
  if (unmetNeeds(needs, [...approvers, ...(plan.overBudget?.approvedBy ?? [])], user).length > 0) return false;
  // Last, so that as little time as possible passes between this look and the call.
  if (!plan.terms || call.inDoubt) return true;
  const terms = await lookUpTerms(host, tool, call, value);
  return 'digest' in terms && terms.digest === plan.terms.digest;
}

/** For a call that was planned with no approval, and turns out to need one. */
export async function originsOfCall(host: Host, tool: Tool, { agent: name, input, plan, rootId }: CallInput) {
  const agent = host.catalog.agents.get(name);
  if (!agent || !showsOrigins(agent, tool, plan.afterUntrusted)) return undefined;
  const past = new Past(temporalOf(host), currentRun(), { rootId });
  return originsOf(plan.secret ? input : (plan.parsed ?? input), tool.secret, agent, past);
}

/**
 * With `keepTerms` the plan has the terms that it had, or none. That is for a worker that may not be the tool's own, and
 * for a call in doubt, whose own attempt may have changed them.
 */
export function planAgain(host: Host, call: CallInput, { keepTerms = false } = {}): Promise<CallPlan> {
  const { terms } = call.plan;
  const { agent, user, seed, callId, tool, input, rootId, plan } = call;
  return planCall(
    { id: callId, tool, input },
    {
      agent: host.catalog.agents.get(agent),
      user,
      seed: `${seed}/${callId}`,
      past: new Past(temporalOf(host), currentRun(), { rootId }),
      spender: spenderOf(host, call),
      guards: guardsOf(host.catalog, call),
      untrusted: plan.afterUntrusted,
      lookUpTerms: keepTerms ? terms && (async () => terms) : (found, value) => lookUpTerms(host, found, call, value),
    },
  );
}
