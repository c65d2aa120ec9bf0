/**
 * Whose conversation it is. Fixed at the start by the caller, never by the model. It is stored in Temporal, so it
 * holds no credentials. Add your own JSON fields by augmenting this interface in `declare module 'steadyhand'`.
 */
export interface User {
  id: string;
  tenant?: string;
  roles?: string[];
}

/** Someone who decides an approval. */
export interface Approver {
  id: string;
  tenant?: string;
  roles?: string[];
}

export const sameUser = (a: Approver, b: Approver): boolean => a.id === b.id && a.tenant === b.tenant;
