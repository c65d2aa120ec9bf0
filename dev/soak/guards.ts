type Edits = Record<string, [from: RegExp, to: string]>;

/** Each is one edit to a temporary copy of the workflow's code. The product has no such switch. */
const EDITS: Edits = {
  'single-attempt': [/retry: \{ maximumAttempts: 1 \}/, 'retry: { maximumAttempts: 3 }'],
  doubt: [/call\.doubt = \{ cause, settledAt \};/, ''],
  denial: [/decision\.verdict === .deny./, 'false'],
  'message-ids': [/state\.messageIds\.includes\(turnId\)/, 'false'],
};

/** These guard against what only a real server does: resets, deliveries to the record, and histories that grow. */
const SERVER_EDITS: Edits = {
  recall: [/(?<=function takeForgottenWrites\(.*\) \{)/, 'forgotten = [];'],
  'sub-agent-reset': [/mustCheck && /, 'false && '],
  'last-delivery': [/(?<=function deliverLast\(.*\) \{)/, 'return;'],
  'full-run': [/\bbytes: 20 \* MB\w*/, 'bytes: Infinity'],
};

/** These guard what only a tool with terms or a budget has. */
const POLICY_EDITS: Edits = {
  terms: [/(?<=function replaceApproval\(.*\) \{)/, 'return;'],
  budget: [/grant === .always./, 'true'],
};

/** These guard what only the scenes have. */
const SCENE_EDITS: Edits = {
  'early-completion': [/phase\.attemptStarted === true/, 'false'],
  'forgotten-job': [/call\.hasForgottenJob\)/, 'false)'],
  held: [/call\.held \|\| parent\?\.held/, 'false'],
  'overdue-events': [/at > 0 && schedule/, 'at > now && schedule'],
  'hand-off': [/if \((?=manner === .staff. \|\| \(?state\.handOff)/, 'if (false) if ('],
  'message-guard': [/\? unguarded\[0\]/, '? undefined'],
  'in-order': [/(?<=function putInOrder\(.*\) \{)/, 'return;'],
};

export const WORKFLOW_GUARDS = Object.keys(EDITS);
export const SERVER_GUARDS = Object.keys({ ...SERVER_EDITS, ...POLICY_EDITS, ...SCENE_EDITS });

/** The last five are broken in the soak's own agents and tools. */
export const GUARDS = [
  ...WORKFLOW_GUARDS,
  ...SERVER_GUARDS,
  'sources',
  'new-rules',
  'untrusted',
  'other-guards',
  'dollar-limit',
];

export function breakGuard(code: string, guard = ''): string {
  const edit = EDITS[guard] ?? SERVER_EDITS[guard] ?? POLICY_EDITS[guard] ?? SCENE_EDITS[guard];
  if (!edit) return code;
  if (!edit[0].test(code)) throw new Error(`The workflow no longer holds ${edit[0]}. Update dev/soak/guards.ts.`);
  return code.replace(...edit);
}
