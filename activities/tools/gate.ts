import { log } from '@temporalio/activity';
import type { Gate } from '../../contract/plans.ts';
import type { PolicyRule } from '../../contract/policy.ts';
import { say } from '../../contract/sentences.ts';
import type { User } from '../../contract/user.ts';
import type { Rule } from '../../definitions/approval-rule.ts';
import type { Guard } from '../../definitions/guard.ts';
import type { Tool } from '../../definitions/tool.ts';
import { withHookTimeout } from '../hook-timeout.ts';
import { guardCall } from '../policy/guards.ts';
import { Scrubber } from '../scrubbing.ts';

/** The tool's own rules that apply. One that throws, hangs or gives no clear "no" applies. */
export async function rulesFor(tool: Tool, input: unknown, user: User, terms?: unknown): Promise<Rule[]> {
  const verdicts = await Promise.all(
    tool.rules.map(({ when }) =>
      withHookTimeout(() => when?.(input, tool.terms ? { user, terms } : { user })).catch((error: unknown) => {
        log.warn('approval.when threw, so the call is gated', {
          tool: tool.name,
          error: Scrubber.for(tool, input).error(error),
        });
      }),
    ),
  );
  return tool.rules.filter((_, index) => verdicts[index] !== false);
}

interface Circumstances {
  user: User;
  guards?: Guard[];
  /** The untrusted tools that the model had read when it asked. */
  untrusted?: string[];
}

/** The approval rules that untrusted content and guards add to a call, or why they refuse it. */
export async function addedRules(
  tool: Tool,
  input: unknown,
  { user, guards = [], untrusted }: Circumstances,
): Promise<Rule[] | { text: string; rule: PolicyRule }> {
  const afterUntrusted = untrusted ? tool.afterUntrusted : 'allow';
  if (afterUntrusted === 'refuse')
    return { text: say.afterUntrusted(tool.name, untrusted ?? []), rule: { kind: 'untrusted' } };
  const scrubber = Scrubber.for(tool, input);
  const verdict = await guardCall(guards, { tool: tool.name, input, user }, scrubber);
  if ('blocked' in verdict)
    return { text: say.callBlocked(tool.name, scrubber.forPeople(verdict.blocked)), rule: verdict.rule };
  return afterUntrusted === 'allow' ? verdict : [afterUntrusted, ...verdict];
}

export const isByUser = ({ need }: Rule): boolean => need === 'user';

/** An added rule makes no edit possible that the tool's own rules forbid, and repeats no need that they have. */
export function gateOf(tool: Tool, own: Rule[], added: Rule[]): Gate | undefined {
  const isLocked = tool.rules.some(({ editable }) => editable !== true);
  const isNew = (rule: Rule) =>
    rule.editable !== true || !own.some(({ need }) => JSON.stringify(need) === JSON.stringify(rule.need));
  const rules = [...own, ...added.filter(isNew).map((rule) => (isLocked ? { ...rule, editable: false } : rule))];
  if (rules.length === 0) return undefined;
  const isShared = rules.some(isByUser) && !rules.every(isByUser);
  const reminders = rules.flatMap((rule) => rule.remindEveryMs ?? []);
  return {
    needs: rules.map((rule) => rule.need),
    editable: rules.some(({ editable }) => editable !== true) ? rules.map(({ editable }) => editable) : undefined,
    expiresInMs: Math.min(...rules.map((rule) => rule.expiresInMs)),
    remindEveryMs: reminders.length > 0 ? Math.min(...reminders) : undefined,
    background: rules.some((rule) => rule.background) || undefined,
    hasPreview: tool.rules.some((rule) => rule.describe) || undefined,
    hasStaffPreview: (isShared && tool.rules.some((rule) => rule.describe && !isByUser(rule))) || undefined,
  };
}
