// The rules that hold across calls, in words for the table of `steadyhand tools`.
import { describeTenant, type Need } from '../../contract/approvals.ts';
import type { Rule } from '../../definitions/approval-rule.ts';
import type { Budget } from '../../definitions/budget.ts';
import type { LoadedAgent } from '../../definitions/catalog.ts';
import { GUARD_POINTS } from '../../definitions/guard.ts';
import type { Source } from '../../definitions/sources.ts';
import type { Tool } from '../../definitions/tool.ts';

const UNITS = Object.entries({ day: 86_400_000, hour: 3_600_000, minute: 60_000, second: 1000 });

function lengthOf(ms: number): string {
  const [unit, size] = UNITS.find(([, each]) => ms % each === 0) ?? ['millisecond', 1];
  return `${ms / size} ${unit}${ms === size ? '' : 's'}`;
}

const whom = (need: Need): string =>
  need === 'user'
    ? 'the user'
    : `${need.count > 1 ? `${need.count} people with ` : ''}role ${need.role}${describeTenant(need)}`;

export function approverOf({ need, when, editable }: Rule): string {
  const edits = editable !== true && (editable && editable.length > 0 ? `may edit ${editable.join(', ')}` : 'no edits');
  const notes = [when && 'some calls', edits].filter(Boolean).join(', ');
  return notes ? `${whom(need)} (${notes})` : whom(need);
}

function limitOf({ limit, per, windowMs }: Budget): string {
  const amount = typeof limit === 'function' ? 'a computed limit' : String(limit);
  return `${amount} per ${per} ${windowMs === undefined ? 'in all' : `in ${lengthOf(windowMs)}`}`;
}

const sourceOf = (source: Source): string =>
  typeof source === 'string' ? source : 'tool' in source ? `${source.path} of ${source.tool}` : "the user's own words";

function afterUntrustedOf({ afterUntrusted: rule, effect, subAgent }: Tool): string | undefined {
  if (rule === 'allow') return effect === 'read' || subAgent ? undefined : 'Allowed after untrusted content.';
  return rule === 'refuse'
    ? 'Refused after untrusted content.'
    : `After untrusted content it needs ${approverOf(rule)}.`;
}

export const UNTRUSTED_RESULTS = 'Its results are untrusted.';

/** `afterUntrusted` is told only of an agent that untrusted content can reach. */
export function rulesOfTool(tool: Tool, { isExposed }: { isExposed: boolean }): string {
  const sentences = [
    ...tool.spends.map(
      ({ budget }) =>
        `Spends from ${budget.name}: ${limitOf(budget)}, then ${budget.over ? `needs ${whom(budget.over)}` : 'refused'}.`,
    ),
    tool.terms && 'Its terms are checked again before it runs.',
    ...Object.entries(tool.sources).map(([path, from]) => `Takes ${path} from ${from.map(sourceOf).join(' or ')}.`),
    tool.untrusted && UNTRUSTED_RESULTS,
    isExposed && afterUntrustedOf(tool),
  ];
  return sentences.filter(Boolean).join(' ');
}

export const rulesOfAgent = ({ writes, guards = [], dollarBudgets }: LoadedAgent): string[] => [
  ...(writes === 'in-order' ? ["A reply's writes run in order, and stop at the first that does not succeed."] : []),
  ...guards.map((guard) => {
    const points = GUARD_POINTS.filter((point) => guard[point]).map((point) => `${point}s`);
    return `The guard ${guard.name} checks ${new Intl.ListFormat('en-GB').format(points)}.`;
  }),
  ...dollarBudgets.map((budget) => `Model dollars: ${limitOf(budget)}.`),
];
