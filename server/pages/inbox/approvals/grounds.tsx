import type { Approval } from '../../../../contract/approvals.ts';
import { describeOrigin, describeOverrun } from '../../../../contract/grounds.ts';
import { Arguments, Exact, Prose } from '../../text.tsx';

/** What should give an approver pause, before they read the call. */
export function Warnings({ approval: { untrusted, budgets = [] } }: { approval: Approval }) {
  return (
    <>
      {untrusted && (
        <p class="report warn" role="note">
          Before it asked, the agent read text that outsiders can write (<Exact text={untrusted.join(', ')} />
          ). Check that this is really wanted.
        </p>
      )}
      {budgets.map((budget) => (
        <p key={budget.name} class="report warn" role="note">
          <strong>Over budget.</strong> <Prose text={describeOverrun(budget)} />
        </p>
      ))}
    </>
  );
}

export function UserSaid({ approval: { userSaid, held } }: { approval: Approval }) {
  if (!userSaid && !held) return null;
  return (
    <section class="report warn" aria-label="What the user has said since">
      <strong>What the user has said since</strong>
      {userSaid?.map(({ messageId, text, unread }) => (
        <blockquote key={messageId}>
          <Prose text={text} /> {unread && <span class="badge warn">Not yet read by the agent</span>}
        </blockquote>
      ))}
      {held && <p>Your decision counts, but the call runs only once the agent has answered the user.</p>}
    </section>
  );
}

export function Grounds({ approval: { terms, origins = [] } }: { approval: Approval }) {
  return (
    <>
      {terms !== undefined && (
        <section aria-label="Terms">
          <h3>Only on these terms</h3>
          <Arguments input={terms} name="terms" />
        </section>
      )}
      {origins.length > 0 && (
        <section aria-label="Origins">
          <h3>Where the values came from</h3>
          <dl class="arguments">
            {origins.map((origin) => (
              <div key={origin.path} class={origin.from === 'untrusted' ? 'warn' : undefined}>
                <dt>
                  <Exact text={origin.path} />
                </dt>
                <dd>
                  <Prose text={describeOrigin(origin)} />
                </dd>
              </div>
            ))}
          </dl>
        </section>
      )}
    </>
  );
}

export const Preview = ({ text }: { text: string | undefined }) => (
  <p class={text ? 'preview' : 'preview muted'}>
    <Prose text={text ?? 'There is no preview. Go by the arguments.'} />
  </p>
);
