import { useState } from 'preact/hooks';
import { route } from '../../api.ts';
import { toolLabel } from '../../branding.ts';
import { dateOf, TimeAgo } from '../../time.tsx';
import { useEnded } from '../lists/ended.ts';
import { Finder } from '../lists/finder.tsx';
import { HistoryList } from '../lists/history-list.tsx';
import { useQueue } from '../lists/queue.ts';
import { QueueList } from '../lists/queue-list.tsx';
import type { Row } from '../lists/rows.tsx';
import { type Source, withParameters } from '../lists/source.ts';
import type { ViewProps } from '../lists/view-props.ts';
import { Badge, type Ending } from '../outcome.tsx';
import { Panes } from '../panes.tsx';
import { NeedsRecord } from '../waiting-states.tsx';
import { WriteDetail } from './detail.tsx';
import { endingOfWrite, type ShownWrite } from './findings.ts';

export const WRITES: Source = { path: 'v1/unknown-writes', field: 'unknownWrites', parameters: { counted: 'true' } };
const HISTORY: Source = { path: 'v1/history/unknown-writes', field: 'unknownWrites' };

export function UnknownWrites({ me, query, selected, count }: ViewProps) {
  const inHistory = me.hasRecord === true && query.has('history');
  const listHref = inHistory ? 'inbox?history&write' : 'inbox?write';
  const [search, setSearch] = useState('');
  const { ended, keeps, note, clear } = useEnded(selected);
  const queue = useQueue<ShownWrite>({
    source: withParameters(WRITES, inHistory ? {} : { search }),
    timeOf: ({ since }) => since,
    keeps,
  });

  const rowOf = ({ id, tool, input, user, since }: ShownWrite, ending: Ending | undefined): Row => ({
    id,
    href: listHref + route`=${id}`,
    title: toolLabel(tool),
    status: ending ? <Badge ending={ending} /> : <TimeAgo at={since} />,
    summary: JSON.stringify(input ?? null),
    who: user.id,
  });

  const views = [
    { label: 'Waiting', href: 'inbox?write', isCurrent: !inHistory },
    { label: 'History', href: 'inbox?history&write', isCurrent: inHistory },
  ];
  const list = (
    <>
      <Finder views={me.hasRecord ? views : []} onSearch={setSearch} />
      {inHistory ? (
        <HistoryList<ShownWrite>
          source={withParameters(HISTORY, { search })}
          selected={selected}
          describe={(one) => ({ ...rowOf(one, endingOfWrite(one)), date: dateOf(one.since) })}
        />
      ) : (
        <QueueList
          queue={queue}
          count={count}
          isFiltered={!!search}
          selected={selected}
          empty={{ title: 'No unknown writes', text: 'A write whose outcome nobody knows will appear here.' }}
          describe={(one) => ({ ...rowOf(one, ended.get(one.id)), isFinished: ended.has(one.id) })}
          clearFinished={clear}
        />
      )}
      {!me.hasRecord && <NeedsRecord what="A history of settled writes" />}
    </>
  );
  return (
    <Panes
      title="Unknown writes"
      listHref={listHref}
      selected={selected}
      list={list}
      hint="Choose a write to look into it."
    >
      {selected && (
        <WriteDetail
          key={selected}
          id={selected}
          me={me}
          onEnded={(ending) => {
            note(selected, ending);
            queue.refresh();
          }}
        />
      )}
    </Panes>
  );
}
