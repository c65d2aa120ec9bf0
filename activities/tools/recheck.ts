import type { AttemptInput, CallInput } from '../../contract/activities.ts';
import { unmetNeeds } from '../../contract/approvals.ts';
import type { CallPlan } from '../../contract/plans.ts';
import type { Tool } from '../../definitions/tool.ts';
import { withHookTimeout } from '../hook-timeout.ts';
import { currentRun, type Host, temporalOf } from '../host.ts';
import { digest } from '../json.ts';
import { findTool, planCall, rulesFor, sourcesTag } from './plan-call.ts';
import { resultsIn } from './provenance.ts';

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

/** Whether the plan, and the approvals that came with it, still satisfy the running definition. */
export async function stillHolds({ tool, value, asPlanned }: Prepared, { plan, user, approvers = [] }: AttemptInput) {
  if (tool.effect !== plan.effect || tool.subAgent?.name !== plan.subAgent || sourcesTag(tool) !== plan.sources)
    return false;
  if (!asPlanned && (plan.gate || plan.sources)) return false;
  const needs = (await rulesFor(tool, value, user)).map((rule) => rule.need);
  return unmetNeeds(needs, approvers, user).length === 0;
}

export function planAgain(host: Host, { agent, user, seed, callId, tool, input }: CallInput): Promise<CallPlan> {
  const results = resultsIn(temporalOf(host), currentRun());
  const planning = { agent: host.catalog.agents.get(agent), user, seed: `${seed}/${callId}`, results };
  return planCall({ id: callId, tool, input }, planning);
}
