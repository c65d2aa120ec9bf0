import { useEffect, useRef, useState } from 'preact/hooks';
import type { CallTrail } from '../../../../contract/call-trail.ts';
import { type Me, route } from '../../api.ts';
import { toolLabel } from '../../branding.ts';
import { Link, navigate } from '../../location.tsx';
import { useLoaded } from '../../polling.ts';
import { Empty, Stale } from '../../states.tsx';
import { Arguments } from '../../text.tsx';
import { dateOf, TimeLeft } from '../../time.tsx';
import { DetailHead, Facts } from '../detail-head.tsx';
import { Outcome } from '../outcome.tsx';
import { nameOf } from '../people.ts';
import { NotLoaded } from '../waiting-states.tsx';
import { editOf } from './changes.tsx';
import { type Decided, DecisionForm } from './decision-form.tsx';
import { Decisions, Revision } from './decisions.tsx';
import { endingOf, type PastApproval } from './endings.ts';
import { Grounds, Preview, UserSaid, Warnings } from './grounds.tsx';
import { hasVoted } from './progress.ts';
import { approvalIn, pauseAfter, readStanding, type Standing } from './standing.ts';

interface Props {
  id: string;
  me: Me;
  /** It was opened from the history, where an approval that was replaced is shown as it was. */
  isPast: boolean;
  /** Why this one is open in place of the one that was asked for. */
  arrival: 'edited' | 'moved' | undefined;
  /** The link to the next request that waits. */
  next: string | undefined;
  onNews(standing: Standing): void;
}

const ARRIVALS = {
  edited: 'Your edit is recorded, and nothing has run yet. This is the edited request.',
  moved: 'Your link was to an earlier version. This request has replaced it.',
};

const TOO_LATE = { approve: 'Your approval came too late to count.', deny: 'Your denial came too late to count.' };

/** The changes that led to this approval, oldest first, and then its own edit if that is what ran. */
function revisionsOf({ approvals }: CallTrail, own: PastApproval) {
  const earlier = approvals.slice(0, approvals.findIndex(({ id }) => id === own.id) + 1).flatMap((after) => {
    const before = approvals.find(({ id }) => id === after.replaces);
    return before ? [{ before, after }] : [];
  });
  const edit = own.outcome === 'approved' && editOf(own);
  return edit ? [...earlier, { before: own, after: { input: edit.input } }] : earlier;
}

function Call({ approval }: { approval: PastApproval }) {
  const edit = approval.outcome === 'approved' ? editOf(approval) : undefined;
  const { preview, input } = edit ?? approval;
  const titles: Partial<Record<PastApproval['outcome'], string>> = {
    pending: 'What will happen',
    approved: 'What was approved',
  };
  return (
    <div class="columns">
      <section>
        <h3>{titles[approval.outcome] ?? 'What was asked'}</h3>
        <Preview text={preview} />
      </section>
      <section>
        <h3>Exact arguments</h3>
        <Arguments input={input} />
      </section>
      {!edit && <Grounds approval={approval} />}
    </div>
  );
}

/** What can change while someone reads, such as the votes, is below the buttons, so that they stay where they are. */
export function ApprovalDetail({ id, me, isPast, arrival, next, onNews }: Props) {
  const { value: standing, ...polling } = useLoaded<Standing>(id, pauseAfter, (last) => readStanding(id, last, isPast));
  const [decided, setDecided] = useState<Decided | undefined>(undefined);
  const wasLive = useRef(false);
  const { live, trail } = standing ?? {};
  const approval = standing && approvalIn(standing, id);
  const latest = trail?.approvals.at(-1);
  const successor = approval?.outcome !== 'pending' && latest?.id !== id ? latest?.id : undefined;
  wasLive.current ||= !!live;
  // Someone who is reading is never moved on by a colleague's edit: their next click would be on another request.
  const isOwnEdit = decided?.outcome === 'replaced';
  const leadsOn = approval?.outcome === 'replaced' && (isOwnEdit || (!wasLive.current && !isPast)) && successor;

  useEffect(() => standing && onNews(standing), [standing]);
  useEffect(() => {
    if (leadsOn) navigate(route`inbox?approval=${leadsOn}&${isOwnEdit ? 'edited' : 'moved'}`, { replace: true });
  }, [leadsOn]);

  if (!standing) return <NotLoaded {...polling} />;
  if (!approval) {
    return (
      <Empty title="This request is not waiting for you">
        <p>It is for someone else to decide, or it no longer exists.</p>
      </Empty>
    );
  }

  const { tool, requester, agent, requestedAt, expiresAt, settledAt, conversationId, abandoned } = approval;
  const isOpenToUser = live && !hasVoted(live, me.user);
  const ending = isOpenToUser ? undefined : endingOf(approval, me.user);
  const sentences = [
    decided?.outcome === 'too_late' && !live && TOO_LATE[decided.verdict],
    !decided && arrival && ARRIVALS[arrival],
    ending?.text,
    abandoned && 'The conversation was later reset to a point before this.',
  ].filter(Boolean);
  return (
    <article class="detail" aria-label="Approval">
      <DetailHead title={toolLabel(tool)} code={tool} me={me} conversationId={conversationId} />
      <Outcome
        ending={sentences.length > 0 ? { text: sentences.join(' '), tone: ending?.tone ?? 'neutral' } : undefined}
        attention={`${!live} ${!ending} ${decided?.outcome}`}
      >
        {successor && <Link href={route`inbox?approval=${successor}`}>Open the new request</Link>}
        {ending && !successor && next && <Link href={next}>Next request →</Link>}
      </Outcome>
      <Facts
        facts={{
          'Asked by': nameOf(requester, me.user),
          Agent: agent,
          Requested: dateOf(requestedAt),
          ...(approval.outcome === 'pending'
            ? { Expiry: <TimeLeft until={expiresAt} /> }
            : settledAt && { Ended: dateOf(settledAt) }),
        }}
      />
      <Warnings approval={approval} />
      <UserSaid approval={approval} />
      <Call approval={approval} />
      {trail && revisionsOf(trail, approval).map((one) => <Revision key={one.before.id} {...one} reader={me.user} />)}
      {live && (
        <DecisionForm
          approval={live}
          user={me.user}
          onDecided={(what) => {
            setDecided(what);
            polling.refresh();
          }}
        />
      )}
      <Decisions approval={approval} reader={me.user} />
      <Stale error={polling.error} />
    </article>
  );
}
