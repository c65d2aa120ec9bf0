/** How the bank's tools differ between deploys. Each deploy brings the next release, and the first follows the last. */
export const RELEASES = [
  { clerksAbove: 5000, confirmBillsAbove: Infinity, speed: 'standard', notes: 'idempotent-write', hasCards: true },
  { clerksAbove: 2000, confirmBillsAbove: 2000, speed: 'instant', notes: 'write', hasCards: false },
  { clerksAbove: 4000, confirmBillsAbove: 6000, speed: 'instant', notes: 'idempotent-write', hasCards: true },
] as const;

export type Release = (typeof RELEASES)[number];
