import { route } from '../../api.ts';
import { roleLabel, toolLabel } from '../../branding.ts';
import { Action, Reported } from '../../submission.tsx';
import { Arguments, Exact, Prose } from '../../text.tsx';
import { dateOf } from '../../time.tsx';
import { useChat } from '../context.ts';
import { type Asked, awaitsApproval, type CallItem, type ShownApproval } from '../state/items.ts';
import { type CallStatus, needsConfirmation, statusOf } from '../words/call-status.ts';
import { useAnswering } from './answering.ts';

const Badge = ({ label, tone }: CallStatus) => <span class={`badge ${tone}`}>{label}</span>;

function Details({ call, shown, open }: { call: CallItem; shown?: ShownApproval; open?: boolean }) {
  const input = shown?.input ?? call.input;
  if (input === undefined && call.result === undefined) return null;
  return (
    <details class="details" open={open}>
      <summary>Details</summary>
      {input !== undefined && <Arguments input={input} />}
      {shown?.terms !== undefined && (
        <section aria-label="Terms">
          <p class="muted">Only on these terms:</p>
          <Arguments input={shown.terms} name="terms" />
        </section>
      )}
      {call.result !== undefined && (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard can scroll only what it can reach
        <section class="result" aria-label="Result" tabIndex={0}>
          <Prose text={call.result} />
        </section>
      )}
    </details>
  );
}

/** What should give the user pause before they confirm. */
function Warnings({ approval: { untrusted, origins = [], budgets }, isChanged }: Asked) {
  const fromOutside = origins.filter(({ from }) => from === 'untrusted').map(({ path }) => path);
  return (
    <>
      {isChanged && <p class="report warn">The details have changed. Please check them again.</p>}
      {untrusted && (
        <p class="report warn">
          The assistant has read text that someone else wrote. Check that this is what you want.
          {fromOutside.length > 0 && (
            <>
              {' '}
              Taken from that text: <Exact text={fromOutside.join(', ')} />.
            </>
          )}
        </p>
      )}
      {budgets && <p class="report warn">This goes over your usual limit.</p>}
    </>
  );
}

function ApprovalCard({ call, asked, status }: { call: CallItem; asked: Asked; status: CallStatus }) {
  const { isDevelopment } = useChat();
  const { card, busy, report, answer, isTooLate } = useAnswering();
  const { approval, shown, isChanged } = asked;
  const isOpen = awaitsApproval(call);
  const asks = isOpen && needsConfirmation(asked);
  const decide = (verdict: string) => answer(route`v1/approvals/${approval.id}/decision`, { verdict });
  const label = toolLabel(call.tool);
  return (
    <section class={`card${isOpen ? ' open' : ''}${asks ? ' asks' : ''}`} aria-label={label} tabIndex={-1} ref={card}>
      <header>
        <h2>{label}</h2>
        <Badge {...status} />
      </header>
      {asks && <Warnings {...asked} />}
      {shown?.preview && (
        <p class="preview">
          <Prose text={shown.preview} />
        </p>
      )}
      {isChanged && !shown && <p class="muted">The details were changed after it was requested.</p>}
      {(call.progress ?? status.detail) && <p class="muted">{call.progress ?? status.detail}</p>}
      {/* Nobody can confirm what they cannot see. */}
      <Details call={call} shown={shown} open={asks && (!shown?.preview || isChanged)} />
      {isOpen && (
        <footer>
          {asks ? (
            <div key="decide" class="actions">
              <Action class="primary" off={busy} run={() => decide('approve')}>
                Confirm
              </Action>
              <Action off={busy} run={() => decide('deny')}>
                Decline
              </Action>
            </div>
          ) : (
            <Action class="quiet" off={busy} run={() => answer(route`v1/approvals/${approval.id}/withdrawal`)}>
              Cancel this request
            </Action>
          )}
          {isDevelopment && approval.needs.some((need) => need !== 'user') && (
            <a href={route`inbox?approval=${approval.id}`} target="_blank" rel="noreferrer">
              Open in the inbox
            </a>
          )}
          <span class="muted">
            Open until <time dateTime={approval.expiresAt}>{dateOf(approval.expiresAt)}</time>
          </span>
        </footer>
      )}
      {report && (isOpen || isTooLate) && <Reported report={report} />}
    </section>
  );
}

export function Call({ call }: { call: CallItem }) {
  const status = statusOf(call, useChat().settlements, roleLabel);
  const { asked, tool, state, progress } = call;
  if (asked) return <ApprovalCard key={asked.approval.id} call={call} asked={asked} status={status} />;
  // In a moment, either will be a card.
  if (state === 'requested' || (tool === 'ask_user' && state === 'running')) return null;
  return (
    <div class="call">
      <p>
        <bdi>{toolLabel(tool)}</bdi> <Badge {...status} /> <bdi>{progress ?? status.detail}</bdi>
      </p>
      <Details call={call} />
    </div>
  );
}
