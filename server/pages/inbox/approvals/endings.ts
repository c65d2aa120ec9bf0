// What the inbox says became of an approval and its call.
import type { CallEnding, DecidedApproval } from '../../../../contract/call-trail.ts';
import type { CallOutcome } from '../../../../contract/log.ts';
import type { PolicyRule } from '../../../../contract/policy.ts';
import { type Approver, sameUser } from '../../../../contract/user.ts';
import type { Ending } from '../outcome.tsx';
import { nameOf } from '../people.ts';
import { FOUND } from '../writes/findings.ts';
import { changesOf, editOf, valueText } from './changes.tsx';
import { hasVoted, stillNeeded } from './progress.ts';

export type PastApproval = DecidedApproval & CallEnding;

const NOT_RUN = 'The call did not run.';

const CALL_ENDINGS: Partial<Record<CallOutcome, Ending>> = {
  ok: { label: 'Done', text: 'The call succeeded.', tone: 'good' },
  repeat: { label: 'Done', text: 'The same write had already been made, and was not made again.', tone: 'good' },
  error: { label: 'Failed', text: 'The call failed: the tool or its backend refused it.', tone: 'bad' },
  unavailable: { label: 'Failed', text: 'The call failed: its backend could not be reached.', tone: 'bad' },
  unknown: {
    label: 'Unknown',
    text: 'Nobody knows whether the call took effect. An operator must check.',
    tone: 'warn',
  },
};

const STOPPED_BY: Record<PolicyRule['kind'], string> = {
  pause: 'an operator had paused it',
  budget: 'it was over a budget',
  guard: 'a guard blocked it',
  terms: 'its terms no longer held',
  order: 'an earlier write had not succeeded',
  sources: 'a value came from no allowed source',
  untrusted: 'the agent had read untrusted text',
};

function endingOfCall({ callOutcome, callSettled, stoppedBy }: CallEnding): Ending {
  if (callSettled) return { ...FOUND[callSettled], text: `The call gave no answer. ${FOUND[callSettled].text}` };
  if (!callOutcome) return { label: 'Approved', text: 'The call has not ended yet.', tone: 'neutral' };
  const text = stoppedBy ? `The call did not run, as ${STOPPED_BY[stoppedBy]}.` : NOT_RUN;
  return CALL_ENDINGS[callOutcome] ?? { label: 'Not run', text, tone: 'warn' };
}

const mayHaveRun = ({ callOutcome }: CallEnding) => ['ok', 'repeat', 'unknown'].includes(callOutcome ?? '');

/** Empty if the reader may not know who. */
function by(people: { approver: Approver }[], reader: Approver): string {
  const names = people.map(({ approver }) => (sameUser(approver, reader) ? 'you' : nameOf(approver, reader)));
  return names.length > 0 ? ` by ${new Intl.ListFormat('en').format(new Set(names))}` : '';
}

function whileWaiting(approval: PastApproval, reader: Approver): Ending {
  const missing = stillNeeded(approval);
  const rest = missing ? `It still needs ${missing}.` : 'It runs once the agent has answered the user.';
  return hasVoted(approval, reader)
    ? { label: 'You approved', text: `Your approval is recorded. ${rest}`, tone: 'neutral' }
    : { label: 'Waiting', text: `This is for someone else to decide. ${rest}`, tone: 'neutral' };
}

export function endingOf(approval: PastApproval, reader: Approver): Ending {
  const { outcome, decisions, votes, closeReason } = approval;
  const edit = editOf(approval);
  const neutral = (label: string, text: string): Ending => ({ label, text, tone: 'neutral' });
  const turnedDown = (label: string, text: string): Ending => {
    if (!mayHaveRun(approval)) return neutral(label, `${text} ${NOT_RUN}`);
    const call = endingOfCall(approval);
    return { ...call, text: `${text} But an attempt had been made before. ${call.text}` };
  };
  switch (outcome) {
    case 'pending':
      return whileWaiting(approval, reader);
    case 'denied': {
      const denials = decisions.filter(({ verdict }) => verdict === 'deny');
      return turnedDown('Denied', `Denied${by(denials, reader)}.`);
    }
    case 'expired':
      return turnedDown('Expired', 'Nobody approved it in time.');
    case 'withdrawn':
      if (!closeReason) return turnedDown('Withdrawn', 'The request was withdrawn.');
      return turnedDown(
        'Ended',
        `The conversation was ${closeReason === 'terminated' ? 'terminated' : 'closed'}, so there is nothing to decide.`,
      );
    case 'replaced':
      return edit
        ? neutral('Replaced', `Edited${by([edit], reader)}, so a new request takes its place.`)
        : neutral('Replaced', 'The terms or the arguments changed, so it did not run as shown here.');
    case 'approved': {
      const call = endingOfCall(approval);
      const who = edit ? `Edited and approved${by([edit], reader)}` : `Approved${by(votes, reader)}`;
      if (approval.editedLater)
        return neutral('Edited later', `${who}. It was edited afterwards, and did not run as shown here.`);
      return { ...call, text: `${who}. ${call.text}` };
    }
  }
}

/** One line on the call. After an edit that was approved, that is the edited call. */
export function summaryOf(approval: Pick<PastApproval, 'preview' | 'input'> & Partial<PastApproval>): string {
  const edit = approval.outcome === 'approved' ? editOf(approval as PastApproval) : undefined;
  if (!edit) return approval.preview ?? JSON.stringify(approval.input ?? null);
  const changes = changesOf(approval.input, edit.input).map(({ path, after }) => `${path} ${valueText(after)}`);
  return `Edited: ${edit.preview ?? changes.join(', ')}`;
}
