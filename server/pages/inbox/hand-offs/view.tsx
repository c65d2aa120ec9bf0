import { useState } from 'preact/hooks';
import { route } from '../../api.ts';
import { TimeAgo } from '../../time.tsx';
import { useEnded } from '../lists/ended.ts';
import { Finder } from '../lists/finder.tsx';
import { useQueue } from '../lists/queue.ts';
import { QueueList } from '../lists/queue-list.tsx';
import type { Row } from '../lists/rows.tsx';
import { type Source, withParameters } from '../lists/source.ts';
import type { ViewProps } from '../lists/view-props.ts';
import { Badge } from '../outcome.tsx';
import { Panes } from '../panes.tsx';
import { nameOf } from '../people.ts';
import { HandOffDetail } from './detail.tsx';
import type { HandedOff } from './thread.ts';

export const HAND_OFFS: Source = { path: 'v1/hand-offs', field: 'handOffs' };

export function HandOffs({ me, selected, count }: ViewProps) {
  const [search, setSearch] = useState('');
  const { ended, keeps, note, clear } = useEnded(selected);
  const queue = useQueue<HandedOff>({
    source: withParameters(HAND_OFFS, { search }),
    timeOf: ({ handOff }) => handOff.since,
    keeps,
  });

  function rowOf({ id, user, handOff: { reason, since, takenBy } }: HandedOff): Row {
    // The same conversation can be handed off again.
    const ending = queue.listing?.items.some((one) => one.id === id) ? undefined : ended.get(id);
    return {
      id,
      href: route`inbox?hand-off=${id}`,
      title: nameOf(user, me.user),
      status: ending ? <Badge ending={ending} /> : <TimeAgo at={since} />,
      summary: reason ?? 'No reason was given.',
      who: takenBy ? `Answered by ${nameOf(takenBy, me.user)}` : 'Not answered yet',
      isFinished: !!ending,
    };
  }

  const list = (
    <>
      <Finder onSearch={setSearch} />
      <QueueList
        queue={queue}
        count={count}
        isFiltered={!!search}
        selected={selected}
        empty={{ title: 'No conversation is with you', text: 'One that is handed to your role will appear here.' }}
        describe={rowOf}
        clearFinished={clear}
      />
    </>
  );
  return (
    <Panes
      title="Conversations"
      listHref="inbox?hand-off"
      selected={selected}
      list={list}
      hint="Choose a conversation to read and answer it."
    >
      {selected && (
        <HandOffDetail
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
