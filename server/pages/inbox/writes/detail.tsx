import { useEffect, useState } from 'preact/hooks';
import type { DoubtCause } from '../../../../contract/writes.ts';
import { getIfThere, type Me, route } from '../../api.ts';
import { toolLabel } from '../../branding.ts';
import { useLoaded } from '../../polling.ts';
import { Empty, Stale } from '../../states.tsx';
import { Arguments } from '../../text.tsx';
import { dateOf } from '../../time.tsx';
import { DetailHead, Facts } from '../detail-head.tsx';
import { Act, type Ending, Outcome } from '../outcome.tsx';
import { NotLoaded } from '../waiting-states.tsx';
import { endingOfWrite, FOUND, type ShownWrite } from './findings.ts';
import { SettlementForm } from './settlement-form.tsx';

const CAUSES: Record<DoubtCause, string> = {
  error: 'The tool failed without saying whether it took effect.',
  timeout: 'The tool timed out.',
  worker_lost: 'The worker stopped while the tool ran.',
  reset: 'The conversation was reset to a point before this write.',
  not_completed: 'The job was started, and never said how it ended.',
  terminated: 'The conversation was terminated while this write was under way.',
};

const SETTLED: Ending = { label: 'Settled', text: 'Someone else has settled this write.', tone: 'neutral' };

interface Standing {
  write?: ShownWrite;
  ending?: Ending;
}

async function readWrite(id: string, me: Me, last: Standing | undefined): Promise<Standing> {
  const open = await getIfThere<ShownWrite>(route`v1/unknown-writes/${id}`);
  if (open) return { write: open };
  const past = me.hasRecord && (await getIfThere<ShownWrite>(route`v1/history/unknown-writes/${id}`));
  return past ? { write: past, ending: endingOfWrite(past) } : { write: last?.write, ending: SETTLED };
}

const factsOf = ({ user, agent, since, conversationId, idempotencyKey, key, holds }: ShownWrite) => ({
  Customer: user.id,
  Agent: agent,
  Since: dateOf(since),
  Conversation: conversationId,
  'Idempotency key': idempotencyKey,
  ...(key !== undefined && { 'Business key': key }),
  ...(!!holds?.length && { 'Held in budgets': holds.map(({ name, amount }) => `${name} ${amount ?? ''}`).join(', ') }),
});

export function WriteDetail({ id, me, onEnded }: { id: string; me: Me; onEnded(ending: Ending): void }) {
  const pause = (standing?: Standing) => (standing?.ending ? 30_000 : 3000);
  const { value: standing, ...polling } = useLoaded<Standing>(id, pause, (last) => readWrite(id, me, last));
  const [own, setOwn] = useState<Ending | undefined>(undefined);
  const { write } = standing ?? {};
  const ending = own ?? standing?.ending;
  useEffect(() => ending && onEnded(ending), [ending?.label]);

  if (!standing) return <NotLoaded {...polling} />;
  if (!write) {
    return (
      <Empty title="This write is not waiting">
        <p>It has been settled, or it is another tenant’s.</p>
      </Empty>
    );
  }
  const { tool, conversationId, cause, input, settlement } = write;
  return (
    <article class="detail" aria-label="Unknown write">
      <DetailHead title={toolLabel(tool)} code={tool} me={me} conversationId={conversationId} />
      <Outcome ending={ending} attention={!ending} />
      <Facts wide facts={factsOf(write)} />
      <div class="columns">
        <section>
          <h3>{ending ? 'Why it was unknown' : 'Nobody knows whether this happened'}</h3>
          <p class={ending ? 'preview' : 'preview doubt'}>
            {CAUSES[cause]} {!ending && 'Look for it in the backend’s records, then say what you found.'}
          </p>
        </section>
        <section>
          <h3>Arguments</h3>
          <Arguments input={input} />
        </section>
      </div>
      {!ending && (
        <SettlementForm
          write={write}
          onSettled={(finding) => {
            if (finding) setOwn({ ...FOUND[finding], text: `Settled: it ${FOUND[finding].label.toLowerCase()}.` });
            polling.refresh();
          }}
        />
      )}
      {settlement && (
        <ul class="votes">
          <Act who={settlement.operator.id} did="settled it" at={settlement.at} words={settlement.note} />
        </ul>
      )}
      <Stale error={polling.error} />
    </article>
  );
}
