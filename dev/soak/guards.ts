/** Each is one edit to a temporary copy of the workflow's code. The product has no such switch. */
const EDITS: Record<string, [from: RegExp, to: string]> = {
  'single-attempt': [/retry: \{ maximumAttempts: 1 \}/, 'retry: { maximumAttempts: 3 }'],
  doubt: [/call\.doubt = \{ cause, settledAt \};/, ''],
  denial: [/decision\.verdict === .deny./, 'false'],
  'message-ids': [/state\.messageIds\.includes\(turnId\)/, 'false'],
};

export const WORKFLOW_GUARDS = Object.keys(EDITS);

/** `sources` is broken in the soak's own tool definitions. */
export const GUARDS = [...WORKFLOW_GUARDS, 'sources'];

export function breakGuard(code: string, guard = ''): string {
  const edit = EDITS[guard];
  if (!edit) return code;
  if (!edit[0].test(code)) throw new Error(`The workflow no longer holds ${edit[0]}. Update dev/soak/guards.ts.`);
  return code.replace(...edit);
}
