// Where one approval stands: as it waits, and as its call's trail has it.
import type { Approval } from '../../../../contract/approvals.ts';
import type { CallTrail } from '../../../../contract/call-trail.ts';
import { getIfThere, route } from '../../api.ts';
import type { PastApproval } from './endings.ts';

export interface Standing {
  /** Given while it waits and the user may decide it. Only this has the exact arguments, so decisions rest on it. */
  live?: Approval;
  trail?: CallTrail;
}

export function approvalIn({ live, trail }: Standing, id: string): PastApproval | undefined {
  const { approvals = [], ...ending } = trail ?? {};
  const own = approvals.find((one) => one.id === id);
  return live ? { ...live, outcome: 'pending', decisions: own?.decisions ?? [] } : own && { ...own, ...ending };
}

const hasEnded = (standing: Standing, id: string): boolean =>
  (approvalIn(standing, id)?.outcome ?? 'pending') !== 'pending';

/** Nothing more can become of the call. */
export const isFinal = ({ live, trail }: Standing): boolean =>
  !live && trail?.callOutcome !== undefined && (trail.callOutcome !== 'unknown' || trail.callSettled !== undefined);

export const readTrail = (id: string) => getIfThere<CallTrail>(route`v1/approvals/${id}/call`);

/** One that has ended is not asked for as waiting, which would take a worker. */
export async function readStanding(id: string, last: Standing | undefined, isPast: boolean): Promise<Standing> {
  const known = isPast || (last && hasEnded(last, id)) ? { trail: await readTrail(id) } : undefined;
  if (known && hasEnded(known, id)) return known;
  const live = await getIfThere<Approval>(route`v1/approvals/${id}`);
  if (!live) return { trail: await readTrail(id) };
  // What it replaced does not change.
  return { live, trail: live.replaces ? (last?.trail ?? (await readTrail(id))) : undefined };
}

export function pauseAfter(standing: Standing | undefined): number {
  if (!standing || standing.live) return 3000;
  const { trail } = standing;
  if (!trail || isFinal(standing)) return 30_000;
  const { outcome, settledAt = '' } = trail.approvals.at(-1) ?? {};
  const isAboutToChange = outcome !== 'pending' && !trail.callOutcome && Date.now() - Date.parse(settledAt) < 15_000;
  return isAboutToChange ? 700 : 3000;
}
