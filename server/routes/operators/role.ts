import { Problem } from '../../http/problem.ts';
import type { Caller } from '../../http/route.ts';

export const isOperator = ({ user, operatorRole }: Caller): boolean => user.roles?.includes(operatorRole) === true;

/** `what` completes "Only operators may …". */
export function requireOperator(caller: Caller, what: string): void {
  if (!isOperator(caller)) throw new Problem(403, 'not_allowed', `Only operators may ${what}.`);
}
