import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { type Approval, type Decision, type DecisionResult, editLimits } from '../../../../contract/approvals.ts';
import type { EditPreview } from '../../../../contract/inquiries.ts';
import type { Approver } from '../../../../contract/user.ts';
import { ApiError, messageOf, post, route } from '../../api.ts';
import { Action, type Report, Reported, useSubmission } from '../../submission.tsx';
import { useDraft } from '../drafts.ts';
import { TextField } from '../text-field.tsx';
import { ArgumentEditor, type Edit, editedInput, inPlainWords, mayEdit } from './argument-editor.tsx';
import { EditReview } from './edit-review.tsx';
import { hasVoted } from './progress.ts';

/** What came of the user's decision: where it left the approval, or that the approval had ended first. */
export type Decided = { verdict: Decision['verdict']; outcome: DecisionResult['outcome'] | 'too_late' };

interface Props {
  approval: Approval;
  user: Approver;
  onDecided(decided: Decided): void;
}

const UNCONFIRMED: Report = {
  tone: 'neutral',
  text: 'Your decision is stored. It will be checked as soon as a worker is running.',
};

const hasCode = (error: unknown, ...codes: string[]) => error instanceof ApiError && codes.includes(error.code ?? '');

export function DecisionForm({ approval, user, onDecided }: Props) {
  const [reason, setReason] = useDraft(`reason:${approval.id}`, '');
  const [edit, setEdit] = useDraft<Edit | undefined>(`edit:${approval.id}`, undefined);
  const [reviewed, setReviewed] = useState<{ edit: Edit; input: unknown; review: EditPreview } | undefined>(undefined);
  const [isOver, setOver] = useState(false);
  const { busy, report, setReport, submit } = useSubmission();
  const form = useRef<HTMLElement>(null);
  const reasonField = useRef<HTMLTextAreaElement>(null);
  const [off, limits] = [busy || isOver, editLimits(user, approval)];
  // Any further typing makes another edit, which has not been reviewed.
  const current = reviewed?.edit === edit ? reviewed : undefined;

  const mode = edit && ('json' in edit ? 'json' : 'fields');
  useLayoutEffect(() => {
    if (mode) form.current?.querySelector<HTMLElement>('.editor textarea')?.focus();
  }, [mode]);

  function explain(verdict: Decision['verdict'], error: unknown): Report | undefined {
    if (hasCode(error, 'invalid')) return { tone: 'bad', text: inPlainWords(messageOf(error)) };
    if (!hasCode(error, 'already_settled', 'not_found')) throw error;
    onDecided({ verdict, outcome: 'too_late' });
    return undefined;
  }

  function decide(verdict: Decision['verdict'], input?: unknown) {
    const body = { verdict, reason: reason.trim() || undefined, input };
    void submit(body, async (headers) => {
      try {
        const { status, outcome } = await post<DecisionResult>(
          route`v1/approvals/${approval.id}/decision`,
          body,
          headers,
        );
        if (status === 'unconfirmed') return UNCONFIRMED;
        if (outcome === 'pending') {
          setReason('');
          setEdit(undefined);
        } else setOver(true);
        onDecided({ verdict, outcome });
        return outcome === 'pending' ? undefined : { tone: 'neutral', text: 'Your decision is recorded.' };
      } catch (error) {
        return explain(verdict, error);
      }
    });
  }

  function review(input: unknown, of: Edit) {
    void submit({ input }, async () => {
      try {
        const answer = await post<EditPreview>(route`v1/approvals/${approval.id}/preview`, { input });
        if (answer.effect === 'unchanged') return { tone: 'neutral', text: 'You have changed nothing yet.' };
        setReviewed({ edit: of, input, review: answer });
        return undefined;
      } catch (error) {
        return explain('approve', error);
      }
    });
  }

  function deny() {
    if (reason.trim()) return decide('deny');
    setReport({ tone: 'bad', text: 'Give a reason to deny. The agent is told, and may pass it on.' });
    reasonField.current?.focus();
  }

  const withEdit = (next: (input: unknown, of: Edit) => void) => () => {
    try {
      if (edit) next(editedInput(approval.input, edit), edit);
    } catch (error) {
      setReport({ tone: 'bad', text: messageOf(error) });
    }
  };

  return (
    <section class="decision" aria-label="Your decision" ref={form}>
      {edit && <ArgumentEditor input={approval.input} limits={limits} edit={edit} onEdit={setEdit} />}
      {edit && (
        <p class="muted">
          Changing the arguments discards earlier approvals.{' '}
          {mode === 'fields' && (
            <Action class="link" run={withEdit((input) => setEdit({ json: JSON.stringify(input, null, 2) }))}>
              Edit as JSON
            </Action>
          )}
        </p>
      )}
      <TextField label="Reason" hint="needed to deny" value={reason} onInput={setReason} field={reasonField} />
      <div class="actions">
        <Action
          class={current ? undefined : 'primary'}
          off={off || (edit ? !!current : hasVoted(approval, user))}
          run={edit ? withEdit(review) : () => decide('approve')}
        >
          {edit ? 'Review edit' : 'Approve'}
        </Action>
        <Action class="danger" off={off} run={deny}>
          Deny
        </Action>
        {mayEdit(limits) && (
          <Action off={off} run={() => setEdit(edit ? undefined : { fields: {} })}>
            {edit ? 'Cancel edit' : 'Edit'}
          </Action>
        )}
      </div>
      {current && (
        <EditReview
          approval={approval}
          review={current.review}
          off={off}
          submit={() => decide('approve', current.input)}
        />
      )}
      <Reported report={report} />
    </section>
  );
}
