import { useState } from 'preact/hooks';
import type { Settlement, SettlementResult } from '../../../../contract/writes.ts';
import { hasStatus, post, route } from '../../api.ts';
import { toolLabel } from '../../branding.ts';
import { Action, Reported, useSubmission } from '../../submission.tsx';
import { Exact } from '../../text.tsx';
import { Confirmation } from '../confirmation.tsx';
import { useDraft } from '../drafts.ts';
import { TextField } from '../text-field.tsx';
import type { ShownWrite } from './findings.ts';

type Finding = Settlement['outcome'];

const WORDS: Record<Finding, { verb: string; effect: string }> = {
  applied: { verb: 'happened', effect: 'The agent is told that it is done.' },
  not_applied: { verb: 'did not happen', effect: 'The agent is told so, and may do it again.' },
};

/** `onSettled` gets nothing if someone else was first. */
export function SettlementForm({ write, onSettled }: { write: ShownWrite; onSettled(finding?: Finding): void }) {
  const [note, setNote] = useDraft(`note:${write.id}`, '');
  const [chosen, setChosen] = useState<Finding | undefined>(undefined);
  const { busy, report, submit } = useSubmission();

  function settle(outcome: Finding) {
    const body = { outcome, note: note.trim() || undefined };
    void submit(body, async (headers) => {
      const result = await post<SettlementResult>(route`v1/unknown-writes/${write.id}/settlement`, body, headers).catch(
        (error) => (hasStatus(error, 409) && error.code === 'already_settled' ? undefined : Promise.reject(error)),
      );
      if (result?.status === 'unconfirmed')
        return { tone: 'neutral', text: 'Your finding is stored. It will be recorded as soon as a worker is running.' };
      onSettled(result && outcome);
      return undefined;
    });
  }

  return (
    <section class="decision" aria-label="Your finding">
      <TextField
        label="Note"
        hint="the agent reads it; for example a reference number"
        value={note}
        onInput={setNote}
      />
      <div class="actions">
        {(['applied', 'not_applied'] as const).map((finding) => (
          <Action key={finding} off={busy} run={() => setChosen(finding)}>
            It {WORDS[finding].verb}
          </Action>
        ))}
      </div>
      {chosen && (
        <Confirmation key={chosen} title="This cannot be undone">
          <p>
            You found that <strong>{toolLabel(write.tool)}</strong> for{' '}
            <strong>
              <Exact text={write.user.id} />
            </strong>{' '}
            {WORDS[chosen].verb}. {WORDS[chosen].effect}
          </p>
          <div class="actions">
            <Action class="primary" off={busy} run={() => settle(chosen)}>
              Record that it {WORDS[chosen].verb}
            </Action>
            <Action off={busy} run={() => setChosen(undefined)}>
              Cancel
            </Action>
          </div>
        </Confirmation>
      )}
      <Reported report={report} />
    </section>
  );
}
