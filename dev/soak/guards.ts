/** Each is one edit to the run's temporary copy of the workflow bundle. The product has no such switch. */
const PATCHES: Record<string, [from: string, to: string]> = {
  'single-attempt': ['retry: { maximumAttempts: 1 }', 'retry: { maximumAttempts: 3 }'],
  doubt: ['call.doubt = { cause, settledAt };', ''],
  denial: ["decision.verdict === 'deny'", 'false'],
  'message-ids': ['state.messageIds.includes(turnId)', 'false'],
};

/** `sources` is broken in the soak's own tool definitions. */
export const GUARDS = [...Object.keys(PATCHES), 'sources'];

export function breakGuard(bundle: string, guard = ''): string {
  const patch = PATCHES[guard];
  if (!patch) return bundle;
  if (!bundle.includes(patch[0]))
    throw new Error(`The bundle no longer holds "${patch[0]}". Update dev/soak/guards.ts.`);
  return bundle.replaceAll(...patch);
}
