import type { Approval } from '../../../../contract/approvals.ts';
import type { EditPreview } from '../../../../contract/inquiries.ts';
import { Action } from '../../submission.tsx';
import { Confirmation } from '../confirmation.tsx';
import { Changes, changesOf } from './changes.tsx';
import { Preview } from './grounds.tsx';
import { stillNeeded } from './progress.ts';

interface Props {
  approval: Approval;
  review: EditPreview;
  off: boolean;
  submit(): void;
}

function consequence({ held, requester }: Approval, { effect, needs }: EditPreview): string {
  if (effect === 'asks_again')
    return `Nothing runs yet. The edited request replaces this one, and needs ${stillNeeded({ needs, votes: [], requester })}.`;
  return `Your approval is enough, so the edited call runs ${held ? 'once the agent has answered the user' : 'at once'}.`;
}

export const EditReview = ({ approval, review, off, submit }: Props) => (
  <Confirmation title="Your edit">
    {review.preview !== undefined && <Preview text={review.preview} />}
    <Changes
      changes={[
        ...changesOf(approval.input, review.input),
        ...(review.terms === undefined ? [] : changesOf(approval.terms, review.terms, 'terms')),
      ]}
    />
    <p>{consequence(approval, review)}</p>
    <div class="actions">
      <Action class="primary" off={off} run={submit}>
        {review.effect === 'runs' ? 'Approve and run as edited' : 'Send for approval'}
      </Action>
    </div>
  </Confirmation>
);
