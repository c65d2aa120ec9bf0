import type { DoubtCause, Settlement, SettlementResult, UnknownWrite } from '../../../contract/writes.ts';
import { type Me, post, route } from '../api.ts';
import { Action, Reported, useSubmission } from '../submission.tsx';
import { Arguments } from '../text.tsx';
import { dateOf } from '../time.tsx';
import { DetailHead, Facts } from './detail-head.tsx';
import { useDraft } from './drafts.ts';

const CAUSES: Record<DoubtCause, string> = {
  error: 'The tool failed without saying whether it took effect.',
  timeout: 'The tool timed out.',
  worker_lost: 'The worker stopped while the tool ran.',
  reset: 'The conversation was reset to a point before this write.',
  not_completed: 'The job was started, and never said how it ended.',
  terminated: 'The conversation was terminated while this write was under way.',
};

export const factsOf = (write: UnknownWrite) => ({
  Since: dateOf(write.since),
  Conversation: write.conversationId,
  'Idempotency key': write.idempotencyKey,
  ...(write.key !== undefined && { 'Business key': write.key }),
});

interface Props {
  write: UnknownWrite;
  me: Me;
  gone: boolean;
  onSettled(): void;
}

export function WriteDetail({ write, me, gone, onSettled }: Props) {
  const [note, setNote] = useDraft(`note:${write.id}`, '');
  const { busy, report, submit } = useSubmission();

  function settle(outcome: Settlement['outcome']) {
    const body = { outcome, note: note.trim() || undefined };
    void submit(body, async (headers) => {
      const { status, detail } = await post<SettlementResult>(
        route`v1/unknown-writes/${write.id}/settlement`,
        body,
        headers,
      );
      if (status === 'unconfirmed') {
        return { tone: 'neutral', text: 'Your finding is stored. It will be recorded as soon as a worker is running.' };
      }
      if (status !== 'recorded') return { tone: 'bad', text: detail ?? 'Your finding was not recorded.' };
      onSettled();
      return { tone: 'good', text: `Settled: it ${outcome === 'applied' ? 'happened' : 'did not happen'}.` };
    });
  }

  return (
    <article class="detail" aria-label="Unknown write">
      <DetailHead tool={write.tool} me={me} conversationId={write.conversationId} />
      <Facts wide facts={factsOf(write)} />
      <div class="columns">
        <section>
          <h3>Nobody knows whether this happened</h3>
          <p class="preview doubt">
            {CAUSES[write.cause]} Look for it in the backend’s records, then say what you found.
          </p>
        </section>
        <section>
          <h3>Arguments</h3>
          <Arguments input={write.input} />
        </section>
      </div>
      <section class="decision" aria-label="Your finding">
        <label>
          <span>
            Note <span class="muted">(the agent reads it; for example a reference number)</span>
          </span>
          <textarea maxLength={2000} rows={2} value={note} onInput={(event) => setNote(event.currentTarget.value)} />
        </label>
        <div class="actions">
          <Action off={busy || gone} run={() => settle('applied')}>
            It happened
          </Action>
          <Action off={busy || gone} run={() => settle('not_applied')}>
            It did not happen
          </Action>
        </div>
        <Reported report={report ?? (gone ? { tone: 'neutral', text: 'This write has been settled.' } : undefined)} />
      </section>
    </article>
  );
}
