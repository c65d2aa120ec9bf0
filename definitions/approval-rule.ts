import type { Duration } from '@temporalio/common';
import type { Need } from '../contract/approvals.ts';
import type { Editable } from '../contract/policy.ts';
import type { User } from '../contract/user.ts';
import type { Checks } from './checks.ts';
import type { ToolContext, WithTerms } from './tool-context.ts';

/** Who must approve a call, and when. */
export interface ApprovalRule<Input = Record<string, unknown>, Terms = unknown> {
  /**
   * The conversation's own user, or `count` (default 1) distinct holders of a role, the requester excluded. They are of
   * the user's tenant. For central staff, give theirs as `tenant`, or null if they have none.
   */
  by: 'user' | { role: string; count?: number; tenant?: string | null };
  /** Default: always. Anything but `false` gates the call, as does a throw or a wait of over 5 seconds. */
  when?(input: Input, context: { user: User } & WithTerms<Terms>): boolean | Promise<boolean>;
  /** Whether these approvers may change the arguments, or a list of the paths that they may. Default: true. */
  editable?: boolean | readonly string[];
  /** The model is then told that nobody approved in time. Default: 7 days. */
  expiresIn?: Duration;
  /** Sends `approval_reminder` to the notifier at this interval. */
  remindEvery?: Duration;
  /**
   * Answer the call at once with "waiting for approval", and report its outcome in a later turn. In `ask()` and in a
   * sub-agent, the call waits instead.
   */
  background?: boolean;
  /**
   * The preview, shown beside the exact arguments. It may look things up, and must change nothing. Approvers read a
   * `ToolError` that it throws; after any other failure there is no preview.
   */
  describe?(input: Input, context: ToolContext & WithTerms<Terms>): string | Promise<string>;
}

export interface Rule extends Pick<ApprovalRule<unknown>, 'when' | 'describe' | 'background'> {
  need: Need;
  editable: Editable;
  expiresInMs: number;
  remindEveryMs?: number;
}

export const DEFAULT_EXPIRY_MS = 7 * 24 * 60 * 60_000;

export function toNeed(by: ApprovalRule['by'], checks: Checks, option = 'approval.by'): Need {
  if (by === 'user') return by;
  if (typeof by?.role !== 'string' || by.role.trim() === '') {
    checks.fail(`does not say who approves. Set ${option} to "user" or to { role: "finance" }.`);
  }
  checks.keys(by, ['role', 'count', 'tenant'], option);
  const tenant = typeof by.tenant === 'string' ? by.tenant.trim() : by.tenant;
  // An unset variable must not hand a central decision to each tenant's own staff.
  if ('tenant' in by && tenant !== null && (typeof tenant !== 'string' || tenant === '')) {
    checks.fail(`has an invalid ${option}.tenant. Give the central staff's tenant, or null if they have none.`);
  }
  // A directory's name for one group, such as CN=Finance,OU=Groups, has commas too.
  if (/[,;|]|\s(?:or|OR|&&)\s/.test(by.role) && !by.role.includes('=')) {
    checks.warn(
      'several-roles',
      `needs the role ${JSON.stringify(by.role)}, which is read as one name, so probably nobody can approve.`,
      'To need each role, write a rule for each. To accept either, give those people one role in common.',
    );
  }
  return {
    role: by.role.trim(),
    count: checks.count(`${option}.count`, by.count ?? 1),
    ...(tenant !== undefined && { tenant }),
  };
}

export function toRules(approval: ApprovalRule<never> | ApprovalRule<never>[] | undefined, checks: Checks): Rule[] {
  return (approval === undefined ? [] : [approval].flat()).map((rule) => {
    checks.keys(rule, ['by', 'when', 'expiresIn', 'remindEvery', 'background', 'describe', 'editable'], 'approval');
    const {
      by,
      when,
      describe,
      background,
      expiresIn = DEFAULT_EXPIRY_MS,
      remindEvery,
      editable = true,
    } = rule as ApprovalRule<unknown>;
    checks.functions({ 'approval.when': when, 'approval.describe': describe });
    if (
      typeof editable !== 'boolean' &&
      !(Array.isArray(editable) && editable.every((path) => typeof path === 'string'))
    ) {
      checks.fail('has an invalid approval.editable. Use true, false or a list of argument names.');
    }
    return {
      editable: typeof editable === 'boolean' ? editable : [...editable],
      need: toNeed(by, checks),
      when,
      describe,
      background,
      expiresInMs: checks.duration('approval.expiresIn', expiresIn),
      remindEveryMs: remindEvery === undefined ? undefined : checks.duration('approval.remindEvery', remindEvery),
    };
  });
}
