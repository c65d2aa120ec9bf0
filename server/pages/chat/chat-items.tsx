import { useState } from 'preact/hooks';
import type { Approval, Decision, DecisionResult } from '../../../contract/approvals.ts';
import type { PolicyRule } from '../../../contract/policy.ts';
import { get, post, route } from '../api.ts';
import { Grounds, Warnings } from '../inbox/approval-grounds.tsx';
import { hasVoted } from '../inbox/approval-progress.ts';
import { reportOf } from '../inbox/decision-form.tsx';
import { usePolling } from '../polling.ts';
import { Action, Reported, useSubmission } from '../submission.tsx';
import { Arguments, Prose, titleOf } from '../text.tsx';
import { TimeLeft } from '../time.tsx';
import { QuestionCard } from './question-card.tsx';
import { type ApprovalItem, type CallItem, type Item, isSubAgents } from './timeline.ts';

const CALL_STATES: Record<CallItem['state'], [label: string, tone?: string]> = {
  requested: ['Checking'],
  waiting: ['Waiting for approval', 'warn'],
  running: ['Running'],
  pending: ['Waiting'],
  retrying: ['Trying again', 'warn'],
  ok: ['Done', 'good'],
  repeat: ['Already done', 'good'],
  error: ['Refused by the tool', 'bad'],
  unavailable: ['Unavailable', 'bad'],
  unknown: ['Outcome unknown', 'warn'],
  rejected: ['Rejected', 'bad'],
  denied: ['Denied', 'bad'],
  expired: ['Expired'],
  sign_in_required: ['Needs a sign-in', 'warn'],
  not_run: ['Not run'],
};

const STOPPED_BY: Partial<Record<PolicyRule['kind'], string>> = {
  budget: 'Stopped by a limit',
  untrusted: 'Not allowed in this chat',
  guard: 'Blocked',
  pause: 'Paused',
};

function Call({ tool, state, input, result, rule, progress }: CallItem) {
  const [usual, tone = ''] = CALL_STATES[state];
  const label = (rule && (state === 'not_run' || state === 'rejected') && STOPPED_BY[rule.kind]) || usual;
  return (
    <details class="call">
      <summary>
        <code>
          <Prose text={tool} />
        </code>
        <span class={`badge ${tone}`}>{label}</span> {progress && <Prose text={progress} />}
      </summary>
      {input !== undefined && <Arguments input={input} />}
      {result !== undefined && (
        <p class="result">
          <Prose text={result} />
        </p>
      )}
      {input === undefined && result === undefined && (
        <p class="muted">The agent does not show this tool’s arguments or result to front ends.</p>
      )}
    </details>
  );
}

const OUTCOMES = {
  approved: 'Approved',
  denied: 'Denied',
  expired: 'Expired',
  withdrawn: 'Withdrawn',
  replaced: 'Edited',
};

function ApprovalCard({ approval, outcome, votes, rule }: ApprovalItem) {
  const { busy, report, submit } = useSubmission();
  const [answered, setAnswered] = useState(false);
  const mine = approval.needs.includes('user');
  const roles = approval.needs.flatMap((need) => (need === 'user' ? [] : [need.role]));
  const asking = mine && !answered && !outcome;
  // Any of the votes may be the user's own, from before a reload or from the inbox. A sub-agent's earlier ones are not counted.
  usePolling({
    key: votes,
    everyMs: 60_000,
    load: async () =>
      asking && (votes > 0 || isSubAgents(approval)) ? get<Approval>(route`v1/approvals/${approval.id}`) : undefined,
    use: (found) => found && hasVoted(found, found.requester) && setAnswered(true),
  });

  const decide = (verdict: Decision['verdict']) =>
    submit({ verdict }, async (headers) => {
      const result = await post<DecisionResult>(route`v1/approvals/${approval.id}/decision`, { verdict }, headers);
      setAnswered(result.status === 'recorded');
      return result.status === 'recorded' ? undefined : reportOf(result);
    });

  return (
    <section class={outcome ? 'card' : 'card open'} aria-label={mine ? 'Confirmation' : 'Approval'}>
      <header>
        <h2>{titleOf(approval.tool)}</h2>
        <span class={`badge ${outcome ? (outcome === 'approved' ? 'good' : '') : 'warn'}`}>
          {outcome
            ? rule?.kind === 'terms'
              ? 'The details changed'
              : OUTCOMES[outcome]
            : asking
              ? 'Needs your confirmation'
              : `Waiting for ${roles.join(' and ') || 'the agent'}`}
        </span>
      </header>
      {!outcome && <Warnings approval={approval} />}
      {approval.preview && (
        <p>
          <Prose text={approval.preview} />
        </p>
      )}
      {mine && approval.input !== undefined && <Arguments input={approval.input} />}
      {mine && <Grounds approval={approval} />}
      {!outcome && (
        <footer>
          {mine && (
            <div class="actions">
              <Action class="primary" off={busy || !asking} run={() => decide('approve')}>
                Confirm
              </Action>
              <Action off={busy} run={() => decide('deny')}>
                Decline
              </Action>
            </div>
          )}
          {roles.length > 0 && (
            <a href={route`inbox?approval=${approval.id}`} target="_blank" rel="noreferrer">
              Open in the inbox
            </a>
          )}
          <span class="muted">
            <TimeLeft until={approval.expiresAt} />
          </span>
        </footer>
      )}
      {report && !outcome && <Reported report={report} />}
    </section>
  );
}

export function Reply({ text, thinking }: { text: string; thinking: string }) {
  return (
    <>
      {thinking && (
        <details class="thinking">
          <summary>Thinking</summary>
          <Prose text={thinking} />
        </details>
      )}
      {text && (
        <p class="reply" dir="auto">
          <Prose text={text} />
        </p>
      )}
    </>
  );
}

export function ChatItem({ item }: { item: Item }) {
  switch (item.kind) {
    case 'call':
      return <Call {...item} />;
    case 'approval':
      return <ApprovalCard {...item} />;
    case 'question':
      return <QuestionCard {...item} />;
    case 'staff':
      return (
        <p class="reply" dir="auto">
          <span class="badge">Staff</span> <Prose text={item.text} />
        </p>
      );
    case 'reply':
      return <Reply text={item.text} thinking={item.thinking} />;
    default:
      return (
        <p class={item.kind}>
          <Prose text={item.text} />
        </p>
      );
  }
}
