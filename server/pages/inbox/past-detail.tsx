import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { get, hasStatus, type Me, route } from '../api.ts';
import { usePolling } from '../polling.ts';
import { Failed, Loading } from '../states.tsx';
import { Arguments, Exact, Prose } from '../text.tsx';
import { dateOf } from '../time.tsx';
import { Grounds } from './approval-grounds.tsx';
import { requesterName } from './approval-progress.ts';
import { DetailHead, Facts } from './detail-head.tsx';
import { endingOfApproval, endingOfWrite, type PastApproval, type PastWrite } from './endings.ts';
import { factsOf } from './write-detail.tsx';

interface Props {
  id: string;
  me: Me;
  /** Shown if the record has no such thing for this user. */
  children: ComponentChildren;
}

function Loaded<Item>(props: { path: string; missing: ComponentChildren; show(item: Item): ComponentChildren }) {
  const [loaded, setLoaded] = useState<{ item?: Item } | undefined>(undefined);
  const { error, refresh } = usePolling({
    key: props.path,
    everyMs: 3000,
    load: () =>
      get<Item>(props.path).catch((failure) => (hasStatus(failure, 403, 404) ? undefined : Promise.reject(failure))),
    use: (item) => setLoaded({ item }),
  });
  if (!loaded) return error ? <Failed error={error} retry={refresh} /> : <Loading />;
  return <>{loaded.item ? props.show(loaded.item) : props.missing}</>;
}

const Act = (props: { who: string; did: string; at: string; words?: string }) => (
  <li>
    <strong>
      <Exact text={props.who} />
    </strong>{' '}
    {props.did} on {dateOf(props.at)}
    {props.words && (
      <blockquote>
        <Prose text={props.words} />
      </blockquote>
    )}
  </li>
);

/** A vote that came with an edit is among the votes, and not the decisions, of the approval that the edit made. */
const actsOn = ({ votes, decisions }: PastApproval) => [
  ...votes
    .filter(({ approver, at }) => !decisions.some((one) => one.approver.id === approver.id && one.at === at))
    .map((vote) => ({ ...vote, verdict: 'approve' })),
  ...decisions,
];

export function PastApprovalDetail({ id, me, children }: Props) {
  function show(approval: PastApproval) {
    const { tool, conversationId, agent, requestedAt, settledAt, expiresAt, preview, input, abandoned } = approval;
    const [{ tone, text }, acts] = [endingOfApproval(approval), actsOn(approval)];
    return (
      <article class="detail" aria-label="Past approval">
        <DetailHead tool={tool} me={me} conversationId={conversationId} />
        <Facts
          facts={{
            'Asked by': requesterName(approval, me.user),
            Agent: agent,
            Requested: dateOf(requestedAt),
            ...(!abandoned && { Ended: dateOf(settledAt ?? expiresAt) }),
          }}
        />
        <p class={`report ${tone}`}>
          {text} {abandoned && 'The conversation was later reset to a point before this.'}
        </p>
        <div class="columns">
          <section>
            <h3>What was asked</h3>
            <p class={preview ? 'preview' : 'preview muted'}>
              <Prose text={preview ?? 'This tool gave no preview.'} />
            </p>
          </section>
          <section>
            <h3>Arguments</h3>
            <Arguments input={input} />
          </section>
          <Grounds approval={approval} />
        </div>
        {acts.length > 0 && (
          <section aria-label="Decisions">
            <h3>Decisions</h3>
            <ul class="votes">
              {acts.map(({ approver, verdict, at, reason }, index) => (
                <Act
                  key={index}
                  who={approver.id}
                  did={verdict === 'deny' ? 'denied' : 'approved'}
                  at={at}
                  words={reason}
                />
              ))}
            </ul>
          </section>
        )}
      </article>
    );
  }
  return <Loaded path={route`v1/history/approvals/${id}`} show={show} missing={children} />;
}

export function PastWriteDetail({ id, me, children }: Props) {
  function show(write: PastWrite) {
    const [{ tone, text }, { tool, conversationId, input, settlement }] = [endingOfWrite(write), write];
    return (
      <article class="detail" aria-label="Past unknown write">
        <DetailHead tool={tool} me={me} conversationId={conversationId} />
        <Facts wide facts={factsOf(write)} />
        <p class={`report ${tone}`}>{text}</p>
        <section>
          <h3>Arguments</h3>
          <Arguments input={input} />
        </section>
        {settlement && (
          <ul class="votes">
            <Act who={settlement.operator.id} did="settled it" at={settlement.at} words={settlement.note} />
          </ul>
        )}
      </article>
    );
  }
  return <Loaded path={route`v1/history/unknown-writes/${id}`} show={show} missing={children} />;
}
