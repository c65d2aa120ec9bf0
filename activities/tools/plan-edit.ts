import type { EditInput } from '../../contract/activities.ts';
import { editLimits } from '../../contract/approvals.ts';
import { describeInexact, findUnsafeNumber } from '../../contract/numbers.ts';
import { pathSteps, without } from '../../contract/paths.ts';
import type { CallPlan } from '../../contract/plans.ts';
import { cut } from '../../contract/sizes.ts';
import { findUnknownKey } from '../../definitions/schema/unknown-keys.ts';
import type { Tool } from '../../definitions/tool.ts';
import { withHookTimeout } from '../hook-timeout.ts';
import type { Host } from '../host.ts';
import { digest } from '../json.ts';
import { rulesFor } from './gate.ts';
import { findTool } from './plan-call.ts';
import { planAgain } from './recheck.ts';

/** Why an edit would not run as its author meant it, although it may pass the schema. */
export async function problemWithEdit(tool: Tool, given: unknown, before: unknown): Promise<string | undefined> {
  const unsafe = findUnsafeNumber(given, before);
  if (unsafe) return describeInexact(unsafe);
  const result = await withHookTimeout(() => tool.schema.parse(given)).catch(() => undefined);
  const parsed = result && 'value' in result ? result.value : undefined;
  const unknown = findUnknownKey(tool.schema.json, { given, parsed, before });
  if (!unknown) return undefined;
  const choices = unknown.known.length > 0 ? `, or use one of: ${cut(unknown.known.join(', '), 500)}` : '';
  return `${tool.name} would ignore ${JSON.stringify(cut(unknown.path, 200))}, which is not one of its arguments. Remove it${choices}.`;
}

const refusal = (problem: string): CallPlan => ({ kind: 'rejected', fingerprint: '', text: problem, problem });

/** A deploy may have locked arguments since the approval was asked for. */
async function limitsOnEditor(tool: Tool | undefined, call: EditInput): Promise<(false | string[])[]> {
  const { editLimits: asked = [], editor, user, plan } = call;
  if (!editor || !tool?.rules.some(({ editable }) => editable !== true)) return asked;
  const rules = await rulesFor(tool, call.before, user, plan.terms?.value);
  const [needs, editable] = [rules.map((rule) => rule.need), rules.map((rule) => rule.editable)];
  return [...asked, ...editLimits(editor, { needs, editable, requester: user })];
}

function problemWithLimits(limits: (false | string[])[], call: EditInput, parsed: unknown): string | undefined {
  const broken = limits.find((paths) => {
    const steps = (paths || []).map(pathSteps);
    const agree = (a: unknown, b: unknown) => digest(without(a, steps)) === digest(without(b, steps));
    // Paths name arguments as given, and a transform may rename one or derive others from it.
    return !agree(call.before, parsed) && !(steps.length > 0 && agree(call.givenBefore, call.input));
  });
  if (broken === undefined) return undefined;
  return broken && broken.length > 0
    ? `Only ${broken.join(', ')} can be edited. Leave the other arguments as they are.`
    : 'The arguments of this call cannot be edited. Approve or deny it as it is.';
}

/** Plans a call for a person's edit. Every edit comes through here, by whichever route it was sent. */
export async function planEdit(host: Host, call: EditInput): Promise<CallPlan> {
  const tool = findTool(host.catalog.agents.get(call.agent), call.tool, call.user);
  const rounded = call.inexactAt !== undefined && describeInexact({ path: call.inexactAt });
  const problem = rounded || (tool && (await problemWithEdit(tool, call.input, call.before ?? call.plan.parsed)));
  if (problem) return refusal(problem);
  const plan = await planAgain(host, call);
  const locked =
    plan.kind === 'run' && problemWithLimits(await limitsOnEditor(tool, call), call, plan.parsed ?? call.input);
  return locked ? refusal(locked) : plan;
}
