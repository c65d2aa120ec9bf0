import type { Approver } from '../../contract/user.ts';

/** A page names the person whom it shows. Its cookie can become someone else's in another tab. */
export const SHOWN_USER_HEADER = 'steadyhand-user';

export const shownUser = ({ id, tenant }: Approver): string => encodeURIComponent(JSON.stringify([id, tenant]));
