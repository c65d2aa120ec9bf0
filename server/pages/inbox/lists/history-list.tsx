import { useEffect } from 'preact/hooks';
import { Empty, Failed, Loading } from '../../states.tsx';
import { Action } from '../../submission.tsx';
import { useHistory } from './history.ts';
import { type Row, Rows } from './rows.tsx';
import type { Source } from './source.ts';

interface Props<Item> {
  source: Source;
  selected: string | undefined;
  describe(item: Item): Row;
  onLoaded?(items: Item[]): void;
}

function Stretches<Item>({ source, selected, describe, onLoaded }: Props<Item>) {
  const { items, isFiltered, isLoading, more, error, refresh, showMore } = useHistory<Item>(source);
  useEffect(() => onLoaded?.(items), [items.length]);
  return (
    <>
      <Rows rows={items.map(describe)} selected={selected} />
      {error ? <Failed error={error} retry={refresh} /> : isLoading && <Loading />}
      {!isLoading && items.length === 0 && (
        <Empty title={isFiltered ? `Nothing matches${more ? ' so far' : ''}` : 'Nothing has been settled yet'} />
      )}
      {more && (
        <p class="more">
          <Action run={showMore}>{isFiltered ? 'Search further back' : 'Show older'}</Action>
        </p>
      )}
    </>
  );
}

export const HistoryList = <Item,>(props: Props<Item>) => <Stretches key={JSON.stringify(props.source)} {...props} />;
