export type Severity = 'error' | 'warning';

/** The codes that a definition may waive, with their usual severity. */
export const CODES = {
  'identity-argument': 'error',
  'unguarded-write': 'error',
  'unguarded-after-untrusted': 'error',
  'retired-model': 'error',
  'several-roles': 'error',
  'threshold-without-budget': 'warning',
  'unmarked-untrusted': 'warning',
  'untrusted-source': 'warning',
  'no-notifier': 'warning',
  'no-clock': 'warning',
  'useless-in-sub-agent': 'warning',
  'date-in-system-prompt': 'warning',
  'unitless-duration': 'warning',
  'incomplete-description': 'warning',
  'overlapping-tools': 'warning',
  'unknown-tool-reference': 'warning',
  'vague-name': 'warning',
  'undescribed-argument': 'warning',
  'missing-format': 'warning',
  'missing-time-zone': 'warning',
  'missing-unit': 'warning',
  'unsourced-id': 'warning',
  'unbounded-search': 'warning',
  'many-optional-arguments': 'warning',
  'too-many-tools': 'warning',
} as const satisfies Record<string, Severity>;

export type Code = keyof typeof CODES;

/** What a rule says about the tool or agent that it was given. */
export interface RuleFinding {
  code: Code;
  reason: string;
  fix: string;
  severity?: Severity;
}

export interface Finding {
  code: string;
  severity: Severity;
  /** Null for a finding about an agent as a whole, whose reason then names the agent. */
  tool: string | null;
  reason: string;
  fix: string;
  /** The reason that the definition gives for accepting the finding. */
  waived?: string;
}

const NAMES_SHOWN = 12;

export function quoteAll(names: readonly string[]): string {
  const distinct = [...new Set(names)];
  const shown = distinct.slice(0, NAMES_SHOWN).map((name) => JSON.stringify(name));
  return shown.join(', ') + (distinct.length > shown.length ? ` and ${distinct.length - shown.length} more` : '');
}
