import { useState } from 'preact/hooks';
import { usePolling } from '../../polling.ts';
import { type Listing, readPage, type Source } from './source.ts';

const REFRESH_MS = 10_000;

export type Count = ReturnType<typeof useCount>;

/** How many wait in a list, whichever view is open. The list itself has fresher news, and passes it to `take`. */
export function useCount(source: Source, isOffered: boolean) {
  const [known, setKnown] = useState<Pick<Listing<unknown>, 'total' | 'tools'>>({});
  const take = ({ total, tools }: Listing<unknown>) => setKnown({ total, tools });
  const { refresh } = usePolling({
    key: isOffered,
    everyMs: REFRESH_MS,
    load: async () => (isOffered ? readPage(source, 1) : { items: [] }),
    use: take,
  });
  return { value: known.total ?? 0, text: known.total?.toLocaleString(), tools: known.tools ?? [], take, refresh };
}
