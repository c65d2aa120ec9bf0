import type { Approver } from './user.ts';

/**
 * A 32-bit FNV-1a hash. Search attributes are never encrypted, so they hold tags instead of names. Tags can collide:
 * they only narrow a search, and whoever searches then compares the real values.
 */
export function tag(text: string): string {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return (hash >>> 0).toString(16).padStart(8, '0');
}

export const userTag = (user: Approver): string => tag(JSON.stringify([user.tenant ?? null, user.id]));

const shown = (role: string): string => (/^[\w.-]{1,64}$/.test(role) ? role : tag(role));

/** Values of `SteadyhandWaitingFor`. */
export const WAITING_FOR = {
  turn: 'turn',
  approval: 'approval',
  user: 'approval:user',
  role: (role: string) => `approval:role:${shown(role)}`,
  /** A role whose holders in one tenant, or in none, decide for every tenant. */
  central: (role: string, tenant: string | null) => `approval:central:${tag(JSON.stringify([tenant, role]))}`,
  settlement: 'settlement',
  /** A waiting call: `completion` from the backend, or an `answer` from the user or the user's browser. */
  completion: 'completion',
  answer: 'answer',
  schedule: 'schedule',
  staff: 'staff',
  /** Staff of this role. `tenant` is given only for central staff. */
  staffOf: (role: string, tenant?: string | null) =>
    tenant === undefined ? `staff:role:${shown(role)}` : `staff:central:${tag(JSON.stringify([tenant, role]))}`,
} as const;
