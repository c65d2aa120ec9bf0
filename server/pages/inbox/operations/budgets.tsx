import { useState } from 'preact/hooks';
import type { BudgetStanding } from '../../../../contract/budgets.ts';
import type { WorkerNames } from '../../../../contract/inquiries.ts';
import { get, type Me, route } from '../../api.ts';
import { useLoaded } from '../../polling.ts';
import { Stale } from '../../states.tsx';
import { Exact } from '../../text.tsx';
import { span } from '../../time.tsx';
import { NeedsRecord, NotLoaded } from '../waiting-states.tsx';
import { LineField, Sheet } from './sheet.tsx';

type Budget = WorkerNames['budgets'][number] & { standing?: BudgetStanding };

/** Reading a budget runs a workflow. */
const REFRESH_MS = 5 * 60_000;
const LOW_SHARE = 0.1;

const amount = (value: number) => value.toLocaleString(undefined, { maximumFractionDigits: 4 });

function Standing({ standing: { limit, spent, reserved, left } }: { standing: BudgetStanding }) {
  const whole = Math.max(limit, spent + reserved) || 1;
  const percent = (value: number) => `${(100 * value) / whole}%`;
  return (
    <>
      <svg class={left <= limit * LOW_SHARE ? 'gauge low' : 'gauge'} aria-hidden="true">
        <rect class="held" width={percent(spent + reserved)} height="100%" />
        <rect width={percent(spent)} height="100%" />
      </svg>
      <p>
        <strong>
          {amount(left)} of {amount(limit)} left
        </strong>{' '}
        <span class="muted">
          · {amount(spent)} spent · {amount(reserved)} reserved
        </span>
      </p>
    </>
  );
}

function BudgetItem({ budget, owner }: { budget: Budget; owner: { user: string; conversation: string } }) {
  const { name, per, windowMs, limitVaries, standing } = budget;
  const isNamed = per === 'tenant' || owner.conversation || (per === 'user' && owner.user);
  const whose = per === 'user' ? 'customer' : per;
  return (
    <li class="entry" aria-label={name}>
      <div class="entry-head">
        <strong>
          <Exact text={name} />
        </strong>
        <span class="muted">
          For each {whose}, {windowMs ? `in any ${span(windowMs).replace(' 0 h', '')}` : 'for ever'}
        </span>
      </div>
      {standing && <Standing standing={standing} />}
      {!standing && (
        <p class="muted">
          {isNamed ? 'Its limit gave no number for this owner.' : `Look up a ${whose} to see where it stands.`}
        </p>
      )}
      {standing && limitVaries && !owner.conversation && (
        <p class="muted">The limit depends on the customer. Look up one of their conversations for the exact figure.</p>
      )}
    </li>
  );
}

export function Budgets({ me }: { me: Me }) {
  const [[user, setUser], [conversation, setConversation]] = [useState(''), useState('')];
  const [owner, setOwner] = useState({ user: '', conversation: '' });
  const path = route`v1/budgets?user=${owner.user}&conversation=${owner.conversation}`;
  const { value, ...polling } = useLoaded(path, REFRESH_MS, () => get<{ budgets: Budget[] }>(path));

  function lookUp(event: Event) {
    event.preventDefault();
    setOwner({ user: user.trim(), conversation: conversation.trim() });
    polling.refresh();
  }

  const whose = owner.conversation ? `conversation ${owner.conversation}` : owner.user;
  return (
    <Sheet title="Budgets" lead="What has been spent, and what is held by calls that have not ended.">
      <form class="panel fields" aria-label="Whose budgets" onSubmit={lookUp}>
        <LineField label="Customer" placeholder="Their id" value={user} onInput={setUser} />
        <LineField label="Conversation" placeholder="Or its id" value={conversation} onInput={setConversation} />
        <button type="submit">Look up</button>
      </form>
      <section class="panel" aria-label="Standing" aria-live="polite">
        <h2>
          <Exact text={whose ? `For ${whose}` : `For ${me.user.tenant ?? 'everyone without a tenant'}`} />
        </h2>
        {!value && <NotLoaded {...polling} />}
        {value?.budgets.length === 0 && (
          <p class="muted">No agent has a budget. Make one with defineBudget, or set an agent’s limits.</p>
        )}
        <ul>
          {value?.budgets.map((budget) => (
            <BudgetItem key={budget.name} budget={budget} owner={owner} />
          ))}
        </ul>
      </section>
      {!me.hasRecord && <NeedsRecord what="Cost over time" />}
      {value && <Stale error={polling.error} />}
    </Sheet>
  );
}
