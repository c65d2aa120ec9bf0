import { useState } from 'preact/hooks';
import { post, route } from '../../api.ts';
import { Action, type Report, Reported, useSubmission } from '../../submission.tsx';
import { Confirmation } from '../confirmation.tsx';
import { useDraft } from '../drafts.ts';
import { TextField } from '../text-field.tsx';

const UNCONFIRMED: Report = {
  tone: 'neutral',
  text: 'That is stored, and takes effect as soon as a worker is running.',
};

export function ReplyForm({ id, onSent, onHandedBack }: { id: string; onSent(): void; onHandedBack(): void }) {
  const [text, setText] = useDraft(`reply:${id}`, '');
  const [note, setNote] = useDraft(`hand-back:${id}`, '');
  const [isLeaving, setLeaving] = useState(false);
  const [reply, setReply] = useState(false);
  const { busy, report, submit } = useSubmission();

  function send() {
    if (!text.trim()) return;
    const body = { text: text.trim() };
    void submit(body, async (headers) => {
      const { status } = await post<{ status: string }>(route`v1/hand-offs/${id}/messages`, body, headers);
      setText('');
      onSent();
      return status === 'recorded' ? undefined : UNCONFIRMED;
    });
  }

  function handBack() {
    const body = { note: note.trim() || undefined, reply };
    void submit(body, async () => {
      const { status } = await post<{ status: string }>(route`v1/hand-offs/${id}/hand-back`, body);
      if (status !== 'recorded') return UNCONFIRMED;
      setNote('');
      onHandedBack();
      return undefined;
    });
  }

  return (
    <section class="decision" aria-label="Your reply">
      <label>
        <span>
          Message <span class="muted">(the customer reads it; Ctrl+Enter sends)</span>
        </span>
        <textarea
          rows={2}
          value={text}
          readOnly={busy}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={({ key, ctrlKey, metaKey }) => key === 'Enter' && (ctrlKey || metaKey) && send()}
        />
      </label>
      <div class="actions">
        <Action class={isLeaving ? undefined : 'primary'} off={busy || !text.trim()} run={send}>
          Send
        </Action>
        <Action off={busy} run={() => setLeaving(!isLeaving)}>
          {isLeaving ? 'Keep it' : 'Hand back…'}
        </Action>
      </div>
      {isLeaving && (
        <Confirmation title="Hand back to the agent">
          <TextField label="Note" hint="for the agent; the customer is not shown it" value={note} onInput={setNote} />
          <label class="check">
            <input type="checkbox" checked={reply} onChange={(event) => setReply(event.currentTarget.checked)} />
            Let the agent answer now
          </label>
          <div class="actions">
            <Action class="primary" off={busy} run={handBack}>
              Hand back
            </Action>
          </div>
        </Confirmation>
      )}
      <Reported report={report} />
    </section>
  );
}
