import { useEffect, useState } from 'preact/hooks';
import { cut } from '../../../../contract/sizes.ts';
import { get, hasStatus, post, route } from '../../api.ts';
import { usePolling } from '../../polling.ts';
import type { Timeline } from './timeline.ts';

export interface Summary {
  id: string;
  agent: string;
  status: string;
  title?: string;
  forkedFrom?: string;
  updatedAt: string;
}

const TITLE_CHARACTERS = 60;

/** The start of the first message that guards let through. Staff read titles too, so it waits for the guards. */
function titleFor({ items, isGuarded }: Timeline): string | undefined {
  const first = items.filter((item) => item.kind === 'message').find(({ text }) => text !== '');
  const isAnswered = first && items.slice(items.indexOf(first)).some(({ kind }) => kind === 'reply' || kind === 'call');
  if (!isGuarded || !isAnswered) return undefined;
  const words = first.text.replace(/\s+/g, ' ').trim();
  if (words.length <= TITLE_CHARACTERS) return words || undefined;
  return `${cut(words, TITLE_CHARACTERS).replace(/ \S{0,15}$/, '')}…`;
}

/** Loads what the events do not say, such as that there are none. A conversation without a title is given one. */
export function useSummary(id: string | undefined, timeline: Timeline) {
  const [found, setFound] = useState<(Summary & { messages: unknown[] }) | undefined>(undefined);
  const [isMissing, setMissing] = useState(false);
  const { error } = usePolling({
    key: id,
    everyMs: 3_000,
    load: async () => (id === undefined || found || isMissing ? found : get(route`v1/conversations/${id}?limit=1`)),
    use: (answer) => setFound(answer as typeof found),
  });
  useEffect(() => {
    if (hasStatus(error, 400, 404)) setMissing(true);
  }, [error]);

  const title = timeline.title ?? found?.title;
  const proposed = found && title === undefined && !timeline.closed ? titleFor(timeline) : undefined;
  useEffect(() => {
    // If this fails, the next visit tries again.
    if (id !== undefined && proposed) post(route`v1/conversations/${id}/title`, { title: proposed }).catch(() => {});
  }, [proposed]);

  const summary: Summary | undefined = found && { ...found, title: title ?? proposed };
  return { summary, isEmpty: found?.messages.length === 0, isMissing, error };
}
