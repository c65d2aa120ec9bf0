import { type Me, route } from '../api.ts';
import { Empty, Failed, Loading } from '../states.tsx';
import { Action } from '../submission.tsx';
import { dateOf } from '../time.tsx';
import { requesterName } from './approval-progress.ts';
import { type Ending, endingOfApproval, endingOfWrite, type PastApproval, type PastWrite } from './endings.ts';
import { useHistory } from './history.ts';
import { ListRow } from './queue-list.tsx';

interface View {
  me: Me;
  search: string;
  selected: string | null;
}

interface Props<Item> extends View {
  path: string;
  field: string;
  describe(item: Item): { href: string; summary: string; who: string; at: string; ending: Ending };
}

function HistoryList<Item extends { id: string; tool: string }>({ selected, describe, ...source }: Props<Item>) {
  const { items, isLoading, more, error, refresh, showMore } = useHistory<Item>(source);
  return (
    <>
      <ul class="rows past">
        {items.map((item) => {
          const { at, ending, ...row } = describe(item);
          return (
            <ListRow key={item.id} {...row} tool={item.tool} date={dateOf(at)} current={item.id === selected}>
              <span class={`badge ${ending.tone}`}>{ending.label}</span>
            </ListRow>
          );
        })}
      </ul>
      {error ? <Failed error={error} retry={refresh} /> : isLoading && <Loading />}
      {!isLoading && items.length === 0 && (
        <Empty title={source.search ? `Nothing matches${more ? ' so far' : ''}` : 'Nothing has been settled yet'} />
      )}
      {more && (
        <p class="state">
          <Action run={showMore}>{source.search ? 'Search further back' : 'Show older'}</Action>
        </p>
      )}
    </>
  );
}

export const PastApprovals = (view: View) => (
  <HistoryList<PastApproval>
    {...view}
    path="v1/history/approvals"
    field="approvals"
    describe={(one) => ({
      href: route`inbox?history&approval=${one.id}`,
      summary: one.preview ?? JSON.stringify(one.input ?? null),
      who: requesterName(one, view.me.user),
      at: one.settledAt ?? (one.abandoned ? one.requestedAt : one.expiresAt),
      ending: endingOfApproval(one),
    })}
  />
);

export const PastWrites = (view: View) => (
  <HistoryList<PastWrite>
    {...view}
    path="v1/history/unknown-writes"
    field="unknownWrites"
    describe={(one) => ({
      href: route`inbox?history&write=${one.id}`,
      summary: JSON.stringify(one.input ?? null),
      who: one.conversationId,
      at: one.since,
      ending: endingOfWrite(one),
    })}
  />
);
