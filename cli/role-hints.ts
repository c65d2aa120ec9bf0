import { diffChars } from 'diff';
import type { Approval } from '../contract/approvals.ts';
import { stillNeeded } from './descriptions.ts';
import { shellWord } from './terminal-text.ts';

const letters = (role: string): string => role.toLowerCase().replace(/[\s_.-]/g, '');

function isNear(typed: string, role: string): boolean {
  const maxEditLength = typed.length > 4 ? 2 : 0;
  // A rule may name "finance, admin" as one role by mistake.
  return [role, ...role.split(',')].some(
    (one) =>
      letters(typed) === letters(one) ||
      (maxEditLength > 0 && diffChars(letters(typed), letters(one), { maxEditLength })),
  );
}

/** Roles are exact, so this names each role that approvals wait for and that is nearly one of those typed. */
export function roleHints(typed: string[], approvals: Approval[]): string[] {
  const needed = new Set(approvals.flatMap(stillNeeded).flatMap((need) => (need === 'user' ? [] : need.role)));
  return typed
    .filter((one) => !needed.has(one))
    .flatMap((one) =>
      [...needed]
        .filter((role) => !typed.includes(role) && isNear(one, role))
        .map((role) =>
          role.includes(',')
            ? `Approvals wait for the single role ${JSON.stringify(role)}. Give each role a rule of its own.`
            : `Roles are exact, and approvals wait for ${JSON.stringify(role)}, not ${JSON.stringify(one)}. Did you mean --role ${shellWord(role)}?`,
        ),
    );
}
