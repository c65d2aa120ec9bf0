// What became of a call, for a customer: done, not done or being checked, and why.
import type { PolicyRule } from '../../../../contract/policy.ts';
import { type Asked, awaitsApproval, type CallItem, isUnderWay } from '../state/items.ts';
import type { Settlements } from '../state/timeline.ts';

export interface CallStatus {
  label: string;
  tone: 'good' | 'bad' | 'warn' | 'neutral';
  detail?: string;
}

type RoleLabel = (role: string) => string;

const HELD_BACK: Partial<Record<PolicyRule['kind'], string>> = {
  budget: 'It would go over a limit.',
  pause: 'This is paused at the moment. Please try again later.',
  order: 'An earlier step did not succeed.',
  untrusted: 'For your safety, this cannot be done in this chat. Please start a new one.',
  guard: 'This is not allowed here.',
};

const notDone = (detail: string, tone: CallStatus['tone'] = 'bad'): CallStatus => ({ label: 'Not done', tone, detail });

const EARLIER_CHAT: CallStatus = { label: 'See the earlier chat', tone: 'neutral' };

const capital = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

const staffOf = ({ approval }: Asked, roleLabel: RoleLabel): string[] => [
  ...new Set(approval.needs.flatMap((need) => (need === 'user' ? [] : [roleLabel(need.role)]))),
];

export const needsConfirmation = ({ approval, isConfirmed }: Asked): boolean =>
  approval.needs.includes('user') && !isConfirmed;

function waiting(asked: Asked, roleLabel: RoleLabel): CallStatus {
  const staff = staffOf(asked, roleLabel).join(' and ');
  if (needsConfirmation(asked)) {
    const detail = staff ? `After you, it also needs approval from ${staff}.` : undefined;
    return { label: 'Needs your confirmation', tone: 'warn', detail };
  }
  if (!staff) return { label: 'Confirmed', tone: 'neutral', detail: 'It starts once your last message is answered.' };
  return { label: `Waiting for ${staff}`, tone: 'warn', detail: 'Nothing has been done yet. You can close this page.' };
}

function turnedDown(asked: Asked, roleLabel: RoleLabel): CallStatus | undefined {
  if (asked.outcome === 'withdrawn') return notDone('It was cancelled before it started.', 'neutral');
  if (asked.outcome === 'expired')
    return notDone(`It was not ${needsConfirmation(asked) ? 'confirmed' : 'approved'} in time. You can ask again.`);
  if (asked.outcome !== 'denied') return undefined;
  if (asked.deniedBy === 'user') return notDone('You declined it.', 'neutral');
  const staff = asked.deniedBy && staffOf(asked, roleLabel).join(' or ');
  return notDone(staff ? `${capital(staff)} declined it.` : 'It was declined.');
}

function checked({ writeIds, state }: CallItem, settlements: Settlements): CallStatus | undefined {
  const findings = writeIds.map((id) => settlements[id]);
  if (findings.includes(undefined)) {
    const detail = 'We do not know yet whether this went through. Please do not ask for it again.';
    return { label: 'Being checked', tone: 'warn', detail };
  }
  if (state !== 'unknown') return undefined;
  if (findings.length === 0) return EARLIER_CHAT;
  if (!findings.includes('applied')) return notDone('We checked, and it did not go through. You can ask again.');
  if (findings.includes('not_applied')) return { label: 'Partly done', tone: 'warn' };
  return { label: 'Done', tone: 'good', detail: 'We checked, and it went through.' };
}

function ended({ state, rule, bySubAgent }: CallItem): CallStatus {
  if (state === 'ok') return { label: 'Done', tone: 'good' };
  if (state === 'repeat') return { label: 'Done', tone: 'good', detail: 'It had been done already, and only once.' };
  // A sub-agent may have done a part of its task.
  if (bySubAgent) return { label: 'Not finished', tone: 'bad' };
  const heldBack = rule && state !== 'error' && HELD_BACK[rule.kind];
  if (heldBack) return notDone(heldBack);
  if (state === 'unavailable') return notDone('The service could not be reached. Please try again later.');
  if (state === 'sign_in_required') return notDone('You need to sign in again first.');
  if (state === 'denied') return notDone('It was declined.');
  if (state === 'expired') return notDone('No answer came in time.');
  return state === 'not_run' ? notDone('It was not started.', 'neutral') : notDone('It did not go through.');
}

export function statusOf(call: CallItem, settlements: Settlements, roleLabel: RoleLabel): CallStatus {
  const { asked, state } = call;
  if (asked && awaitsApproval(call)) return waiting(asked, roleLabel);
  // An attempt that came before a denial, such as one that a reset forgot, may prove to have gone through.
  const isDone = state === 'ok' || state === 'repeat';
  if (call.isCopy && !isDone) return EARLIER_CHAT;
  const findings = isUnderWay(call) ? undefined : checked(call, settlements);
  const status = findings ?? (asked && !isDone && turnedDown(asked, roleLabel));
  if (status) return status;
  if (!isUnderWay(call)) return ended(call);
  return state === 'retrying' ? { label: 'Still trying', tone: 'warn' } : { label: 'In progress', tone: 'neutral' };
}
