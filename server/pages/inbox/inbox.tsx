import { useEffect } from 'preact/hooks';
import type { Me } from '../api.ts';
import { product } from '../branding.ts';
import { Link, useQuery } from '../location.tsx';
import { APPROVALS, Approvals } from './approvals/view.tsx';
import { HAND_OFFS, HandOffs } from './hand-offs/view.tsx';
import { type Count, useCount } from './lists/count.ts';
import { Budgets } from './operations/budgets.tsx';
import { Cost } from './operations/cost.tsx';
import { Pauses } from './operations/pauses.tsx';
import { UnknownWrites, WRITES } from './writes/view.tsx';

interface Section {
  /** The query's parameter that opens it, and that names the item which is open. */
  name: string;
  label: string;
  isOffered: boolean;
  count?: Count;
}

const Sections = ({ sections, current }: { sections: Section[]; current: string }) => (
  <nav class="sections" aria-label="Inbox">
    {sections.map(({ name, label, count }) => (
      <Link key={name} href={name === 'approval' ? 'inbox' : `inbox?${name}`} current={name === current}>
        {label} {count?.text && <span class={count.value ? 'count some' : 'count'}>{count.text}</span>}
      </Link>
    ))}
  </nav>
);

export function Inbox({ me }: { me: Me }) {
  const query = useQuery();
  const isStaff = !!me.user.roles?.length;
  const approvals = useCount(APPROVALS, true);
  const handOffs = useCount(HAND_OFFS, isStaff);
  const writes = useCount(WRITES, me.operator);
  const sections: Section[] = [
    { name: 'approval', label: 'Approvals', isOffered: true, count: approvals },
    { name: 'hand-off', label: 'Conversations', isOffered: isStaff, count: handOffs },
    { name: 'write', label: 'Unknown writes', isOffered: me.operator, count: writes },
    { name: 'pauses', label: 'Pauses', isOffered: me.operator },
    { name: 'budgets', label: 'Budgets', isOffered: me.operator },
    { name: 'cost', label: 'Cost', isOffered: me.operator && me.hasRecord === true },
  ].filter(({ isOffered }) => isOffered);
  const current = sections.findLast(({ name }) => query.has(name))?.name ?? 'approval';
  const selected = query.get(current)?.trim() || undefined;

  const waiting = approvals.value + handOffs.value + writes.value;
  useEffect(() => {
    document.title = `${waiting ? `(${waiting}) ` : ''}Inbox · ${product.name}`;
  }, [waiting]);

  function content() {
    const view = { me, selected, query };
    if (current === 'hand-off') return <HandOffs {...view} count={handOffs} />;
    if (current === 'write') return <UnknownWrites {...view} count={writes} />;
    if (current === 'pauses') return <Pauses me={me} />;
    if (current === 'budgets') return <Budgets me={me} />;
    return current === 'cost' ? <Cost me={me} /> : <Approvals {...view} count={approvals} />;
  }

  return (
    <main class={selected ? 'inbox has-selection' : 'inbox'}>
      {sections.length > 1 && <Sections sections={sections} current={current} />}
      {content()}
    </main>
  );
}
