import { useState } from 'preact/hooks';
import { type Approval, type DecisionResult, describeTenant, editLimits } from '../../../contract/approvals.ts';
import { get, hasStatus, type Me, route } from '../api.ts';
import { usePolling } from '../polling.ts';
import { Empty, Failed, Loading } from '../states.tsx';
import { Arguments, Exact, Prose } from '../text.tsx';
import { dateOf, TimeAgo, TimeLeft } from '../time.tsx';
import { Grounds, UserSaid, Warnings } from './approval-grounds.tsx';
import { canDecide, hasVoted, progressOf, requesterName, stillNeeded } from './approval-progress.ts';
import { DecisionForm } from './decision-form.tsx';
import { DetailHead } from './detail-head.tsx';
import { PastApprovalDetail } from './past-detail.tsx';

interface Props {
  id: string;
  me: Me;
  /** As the list last saw it, to show at once. */
  known?: Approval;
  /** The approval replaces one that was just edited, and opens only once its preview has been written. */
  expected: boolean;
  onDecided(result: DecisionResult): void;
}

const GONE = 'This request is no longer waiting. It was decided, edited or withdrawn, or it expired.';
const EDITED = 'These arguments were edited, so they need approval afresh.';
const CHANGED = 'The terms or the arguments have changed, so this needs approval afresh.';

function Approvers({ approval }: { approval: Approval }) {
  return (
    <section aria-label="Approvers">
      <h3>Approvers</h3>
      <p>Still needs {stillNeeded(approval)}.</p>
      <ul class="needs">
        {approval.needs.map((need, index) => {
          const { given, needed } = progressOf(approval, need);
          return (
            <li key={index} class={given >= needed ? 'badge good' : 'badge'}>
              {need === 'user' ? 'Requester' : need.role + describeTenant(need)} · {Math.min(given, needed)} of {needed}
            </li>
          );
        })}
      </ul>
      <ul class="votes">
        {approval.votes.map(({ approver, at, reason }) => (
          <li key={approver.id}>
            <strong>
              <Exact text={approver.id} />
            </strong>{' '}
            approved <TimeAgo at={at} />
            {reason && (
              <blockquote>
                <Prose text={reason} />
              </blockquote>
            )}
          </li>
        ))}
      </ul>
    </section>
  );
}

/** What can change while someone reads, such as the votes, is below the buttons, so that they stay where they are. */
export function ApprovalDetail({ id, me, known, expected, onDecided }: Props) {
  const [loaded, setLoaded] = useState<Approval | undefined>(undefined);
  const [gone, setGone] = useState(false);
  const [misses, setMisses] = useState(0);
  const awaited = expected && !loaded && misses < 10;
  const { error, refresh } = usePolling({
    key: id,
    everyMs: awaited ? 500 : 3000,
    load: async () =>
      get<Approval>(route`v1/approvals/${id}`).catch((failure) => {
        if (!hasStatus(failure, 403, 404)) throw failure;
      }),
    use(found) {
      setGone(!found && !awaited);
      if (found) setLoaded(found);
      else if (awaited) setMisses(misses + 1);
    },
  });

  const approval = loaded ?? known;
  if (!approval) {
    if (!gone) return error ? <Failed error={error} retry={refresh} /> : <Loading />;
    const notWaiting = (
      <Empty title={expected ? 'Your edit is recorded' : 'This request is not waiting for you'}>
        <p>{expected ? 'The edited request' : 'It'} has been settled, or it is for someone else to decide.</p>
      </Empty>
    );
    return me.hasRecord ? (
      <PastApprovalDetail id={id} me={me}>
        {notWaiting}
      </PastApprovalDetail>
    ) : (
      notWaiting
    );
  }
  const { tool, requestedAt, expiresAt, agent, preview, input, replaces, conversationId } = approval;
  return (
    <article class="detail" aria-label="Approval">
      <DetailHead tool={tool} me={me} conversationId={conversationId} />
      <dl class="facts">
        <div>
          <dt>Asked by</dt>
          <dd>
            <Exact text={requesterName(approval, me.user)} />
          </dd>
        </div>
        <div>
          <dt>Agent</dt>
          <dd>{agent}</dd>
        </div>
        <div>
          <dt>Requested</dt>
          <dd>{dateOf(requestedAt)}</dd>
        </div>
        <div>
          <dt>Expiry</dt>
          <dd class="one-line">{gone ? 'Not waiting' : <TimeLeft until={expiresAt} />}</dd>
        </div>
      </dl>
      {replaces && <p class="report neutral">{approval.terms === undefined ? EDITED : CHANGED}</p>}
      <Warnings approval={approval} />
      <UserSaid approval={approval} />
      <div class="columns">
        <section>
          <h3>What will happen</h3>
          <p class={preview ? 'preview' : 'preview muted'}>
            <Prose text={preview ?? 'This tool gives no preview. Go by the arguments.'} />
          </p>
        </section>
        <section>
          <h3>Exact arguments</h3>
          <Arguments input={input} />
        </section>
        <Grounds approval={approval} />
      </div>
      {canDecide(approval, me.user) ? (
        <DecisionForm
          approval={approval}
          closed={gone ? GONE : undefined}
          limits={editLimits(me.user, approval)}
          voted={hasVoted(approval, me.user)}
          onDecided={(result) => {
            if (result.outcome && result.outcome !== 'pending') setGone(true);
            refresh();
            onDecided(result);
          }}
        />
      ) : (
        <p class="report neutral">{gone ? GONE : 'This is for someone else to decide.'}</p>
      )}
      {!gone && <Approvers approval={approval} />}
    </article>
  );
}
