import { activityInfo, log } from '@temporalio/activity';
import type { Activities, AttemptInput, Reservation } from '../../contract/activities.ts';
import { type Need, unmetNeeds } from '../../contract/approvals.ts';
import type { Allowance, BudgetOverrun } from '../../contract/budgets.ts';
import type { CallPlan } from '../../contract/plans.ts';
import { say } from '../../contract/sentences.ts';
import { DEFAULT_EXPIRY_MS } from '../../definitions/approval-rule.ts';
import type { Tool } from '../../definitions/tool.ts';
import { reserve, settle } from '../../temporal/ledgers.ts';
import { withHeartbeat } from '../heartbeat.ts';
import { type Host, temporalOf } from '../host.ts';
import { Scrubber } from '../scrubbing.ts';
import { isByUser } from '../tools/gate.ts';
import { originsOfCall, planAgain, prepare, spenderOf, spendsAsPlanned } from '../tools/recheck.ts';
import { allowanceOf } from './allowances.ts';
import { amountOf } from './amounts.ts';

interface Claim {
  allowance: Allowance;
  per: BudgetOverrun['per'];
  amount: number;
  over?: Need;
}

const refusal = (name: string, text: string): CallPlan => ({
  kind: 'rejected',
  fingerprint: '',
  text,
  outcome: 'not_run',
  rule: { kind: 'budget', name },
});

async function claimsOf(host: Host, call: AttemptInput, tool: Tool, input: unknown): Promise<Claim[] | CallPlan> {
  const claims: Claim[] = [];
  for (const spending of tool.spends) {
    const { budget } = spending;
    try {
      const amount = await amountOf(spending, input, call);
      if (amount === undefined) return refusal(budget.name, say.badAmount(tool.name));
      const allowance = await allowanceOf(budget, spenderOf(host, call));
      // An attempt that is in doubt may have taken what it held.
      const taken = (call.inDoubt && call.holds?.find(({ id }) => id === allowance.id)?.amount) || 0;
      claims.push({ allowance, per: budget.per, amount: Math.max(amount, taken), over: budget.over });
    } catch (error) {
      const cause = Scrubber.for(tool, call.input).error(error);
      log.error("A budget's amount or limit failed", { tool: tool.name, budget: budget.name, error: cause });
      return refusal(budget.name, say.uncheckable(tool.name));
    }
  }
  return claims;
}

/** Only the budgets' own approvers are asked. Those who have approved the call itself are kept in the plan. */
async function planPastLimit(
  host: Host,
  call: AttemptInput,
  tool: Tool,
  budgets: BudgetOverrun[],
  needs: Need[],
): Promise<CallPlan> {
  const { plan, approvers = [] } = call;
  const editable = !plan.gate?.editable && tool.rules.every((rule) => rule.editable === true);
  const gate = {
    expiresInMs: DEFAULT_EXPIRY_MS,
    ...(plan.gate ?? { origins: await originsOfCall(host, tool, call) }),
    needs,
    editable: editable ? undefined : needs.map(() => false),
  };
  const approvedBy = [...(plan.overBudget?.approvedBy ?? []), ...approvers];
  const hasPreview = tool.rules.some((rule) => rule.describe) || undefined;
  const userReads = plan.gate?.hasStaffPreview || [...(plan.gate?.needs ?? []), ...needs].includes('user');
  const hasStaffText = tool.rules.some((rule) => rule.describe && !isByUser(rule));
  const hasStaffPreview = (userReads && hasStaffText) || undefined;
  return { ...plan, gate: { ...gate, hasPreview, hasStaffPreview }, overBudget: { budgets, approvedBy } };
}

/** Reserves from all of a call's budgets, or from none. */
async function reserveAll(host: Host, call: AttemptInput, tool: Tool, claims: Claim[]): Promise<Reservation> {
  const temporal = temporalOf(host);
  const [key = '', holder] = [call.holds?.[0]?.key, spenderOf(host, call).rootId];
  const askedAt = activityInfo().currentAttemptScheduledTimestampMs;
  const wasPutToPeople = ({ allowance, amount }: Claim) =>
    call.plan.overBudget?.budgets.some((one) => one.name === allowance.name && one.amount >= amount);
  // A deploy may have changed who can give that leave.
  const isLetPast = (claim: Claim) =>
    claim.over && wasPutToPeople(claim) && unmetNeeds([claim.over], call.approvers ?? [], call.user).length === 0;
  const replies = await Promise.all(
    claims.map(async (claim) => {
      const { allowance, per, amount } = claim;
      const grant = isLetPast(claim) ? 'always' : 'within_limit';
      const { granted, ...standing } = await reserve(temporal, allowance, { key, amount, holder, grant, askedAt });
      return { ...claim, granted, overrun: { name: allowance.name, per, amount, ...standing } };
    }),
  );
  if (replies.every(({ granted }) => granted)) {
    return {
      kind: 'reserved',
      amounts: Object.fromEntries(claims.map(({ allowance, amount }) => [allowance.id, amount])),
    };
  }
  // An attempt that is in doubt keeps what it holds.
  if (!call.inDoubt)
    await Promise.all(replies.map(({ allowance }) => settle(temporal, allowance.id, { key, askedAt })));
  const final = replies.find(({ granted, over }) => !granted && !over)?.overrun;
  if (final)
    return {
      kind: 'replan',
      plan: refusal(final.name, say.overBudget(tool.name, final.name, final.amount, final.left)),
    };
  const past = replies.filter((reply) => !reply.granted || isLetPast(reply));
  const needs = new Map(past.flatMap(({ over }) => (over ? [[JSON.stringify(over), over]] : [])));
  const overruns = past.map(({ overrun }) => overrun);
  return { kind: 'replan', plan: await planPastLimit(host, call, tool, overruns, [...needs.values()]) };
}

export const reserveActivity =
  (host: Host): Activities['steadyhand.reserve'] =>
  (call) =>
    withHeartbeat(async () => {
      const prepared = await prepare(host, call);
      if (!prepared || !spendsAsPlanned(host, prepared.tool, call)) {
        return { kind: 'replan', plan: await planAgain(host, call, { keepTerms: true }) };
      }
      const claims = await claimsOf(host, call, prepared.tool, prepared.value);
      return Array.isArray(claims) ? reserveAll(host, call, prepared.tool, claims) : { kind: 'replan', plan: claims };
    });
