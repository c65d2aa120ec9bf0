import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Approval, Decision, DecisionResult } from '../../../contract/approvals.ts';
import { messageOf, post, route } from '../api.ts';
import { Action, type Report, Reported, useSubmission } from '../submission.tsx';
import { ArgumentEditor, type Edit, type EditLimits, editedInput, mayEdit } from './argument-editor.tsx';
import { useDraft } from './drafts.ts';

interface Props {
  approval: Approval;
  /** Why nothing can be decided any more. */
  closed?: string;
  /** On this approver's edits. */
  limits: EditLimits;
  /** The user has approved already, and can still deny or edit. */
  voted: boolean;
  onDecided(result: DecisionResult): void;
}

export function reportOf({ status, outcome, detail }: DecisionResult): Report {
  if (status === 'unconfirmed') {
    return { tone: 'neutral', text: 'Your decision is stored. It will be checked as soon as a worker is running.' };
  }
  if (status !== 'recorded') return { tone: 'bad', text: detail ?? 'Your decision was not recorded.' };
  if (outcome === 'denied') return { tone: 'neutral', text: 'Denied. The call will not run.' };
  if (outcome === 'replaced') return { tone: 'neutral', text: 'Your edit replaced this request with a new one.' };
  if (outcome === 'approved') return { tone: 'good', text: 'Approved. The agent goes ahead.' };
  return { tone: 'good', text: 'Your approval is recorded. It still needs others.' };
}

export function DecisionForm({ approval, closed, limits, voted, onDecided }: Props) {
  const [reason, setReason] = useDraft(`reason:${approval.id}`, '');
  const [edit, setEdit] = useDraft<Edit | undefined>(`edit:${approval.id}`, undefined);
  const { busy, report, setReport, submit } = useSubmission();
  const form = useRef<HTMLElement>(null);
  const reasonField = useRef<HTMLTextAreaElement>(null);
  const off = busy || closed !== undefined;

  const mode = edit && ('json' in edit ? 'json' : 'fields');
  useLayoutEffect(() => {
    if (mode) form.current?.querySelector<HTMLElement>('.editor textarea')?.focus();
  }, [mode]);

  function decide(verdict: Decision['verdict'], input?: unknown) {
    const body = { verdict, reason: reason.trim() || undefined, input };
    void submit(body, async (headers) => {
      const result = await post<DecisionResult>(route`v1/approvals/${approval.id}/decision`, body, headers);
      onDecided(result);
      return reportOf(result);
    });
  }

  function deny() {
    if (reason.trim()) return decide('deny');
    setReport({ tone: 'bad', text: 'Give a reason to deny. The agent is told, and may pass it on.' });
    reasonField.current?.focus();
  }

  const withEdit = (next: (input: unknown) => void) => () => {
    try {
      if (edit) next(editedInput(approval.input, edit));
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
      <label>
        <span>
          Reason <span class="muted">(needed to deny)</span>
        </span>
        <textarea
          maxLength={2000}
          ref={reasonField}
          rows={2}
          value={reason}
          onInput={(event) => setReason(event.currentTarget.value)}
        />
      </label>
      <div class="actions">
        <Action
          class="primary"
          off={off || (voted && !edit)}
          run={edit ? withEdit((input) => decide('approve', input)) : () => decide('approve')}
        >
          {edit ? 'Submit edit' : 'Approve'}
        </Action>
        <Action class="danger" off={off} run={deny}>
          Deny
        </Action>
        {mayEdit(limits) && (
          <Action off={off && !edit} run={() => setEdit(edit ? undefined : { fields: {} })}>
            {edit ? 'Cancel edit' : 'Edit'}
          </Action>
        )}
      </div>
      <Reported report={closed && (!report || report.tone === 'bad') ? { tone: 'neutral', text: closed } : report} />
    </section>
  );
}
