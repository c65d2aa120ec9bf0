// Who has decided an approval, and how its arguments came to be what they are.
import { describeTenant } from '../../../../contract/approvals.ts';
import type { DecidedApproval } from '../../../../contract/call-trail.ts';
import { type Approver, sameUser } from '../../../../contract/user.ts';
import { Prose } from '../../text.tsx';
import { Act } from '../outcome.tsx';
import { nameOf } from '../people.ts';
import { Changes, changesOf, editOf } from './changes.tsx';
import { progressOf, stillNeeded } from './progress.ts';

/** An approval that waits has votes but no decisions. */
function actsOn(approval: DecidedApproval) {
  const [{ votes, decisions }, edit] = [approval, editOf(approval)];
  const isListed = (voter: Approver) => decisions.some(({ approver }) => sameUser(approver, voter));
  return [
    ...votes.filter(({ approver }) => !isListed(approver)).map((vote) => ({ ...vote, did: 'approved' })),
    ...decisions.map((one) => ({
      ...one,
      did: one.verdict === 'deny' ? 'denied' : one === edit ? 'edited' : 'approved',
    })),
  ].sort((a, b) => a.at.localeCompare(b.at));
}

export function Decisions({ approval, reader }: { approval: DecidedApproval; reader: Approver }) {
  const [acts, isWaiting, missing] = [actsOn(approval), approval.outcome === 'pending', stillNeeded(approval)];
  if (!isWaiting && acts.length === 0) return null;
  return (
    <section aria-label="Approvers">
      <h3>Approvers</h3>
      {isWaiting && missing && <p>Still needs {missing}.</p>}
      {isWaiting && (
        <ul class="needs">
          {progressOf(approval).map(({ need, given, needed }, index) => (
            <li key={index} class={given >= needed ? 'badge good' : 'badge'}>
              {need === 'user' ? 'Requester' : need.role + describeTenant(need)} · {given} of {needed}
            </li>
          ))}
        </ul>
      )}
      <ul class="votes">
        {acts.map(({ approver, did, at, reason }, index) => (
          <Act key={index} who={nameOf(approver, reader)} did={did} at={at} words={reason} />
        ))}
      </ul>
    </section>
  );
}

interface RevisionProps {
  before: DecidedApproval;
  after: Pick<DecidedApproval, 'input' | 'terms'>;
  reader: Approver;
}

/** One edit or change of terms: who made it, why, and what it changed. */
export function Revision({ before, after, reader }: RevisionProps) {
  const edit = editOf(before);
  // A requester is not shown the arguments of what they were not asked to confirm.
  const isComparable = before.input !== undefined && after.input !== undefined;
  const hasTerms = before.terms !== undefined && after.terms !== undefined;
  return (
    <section class="revision" aria-label="What changed">
      <ul class="votes">
        {edit ? (
          <Act who={nameOf(edit.approver, reader)} did="edited this" at={edit.at} words={edit.reason} />
        ) : (
          <li>The terms or the arguments changed, so this needs approval afresh.</li>
        )}
      </ul>
      {before.preview && (
        <p class="muted">
          Before: <Prose text={before.preview} />
        </p>
      )}
      <Changes
        changes={[
          ...(isComparable ? changesOf(before.input, after.input) : []),
          ...(hasTerms ? changesOf(before.terms, after.terms, 'terms') : []),
        ]}
      />
    </section>
  );
}
