import { useState } from 'preact/hooks';
import { get, route } from '../../api.ts';
import { usePolling } from '../../polling.ts';
import { advanceCalls, ofSubAgent } from './calls.ts';
import { awaitsApproval, type CallItem, type ChatEvent, type Item, isUnderWay } from './items.ts';
import { useHasLasted } from './pause.ts';
import type { Settlements, Timeline } from './timeline.ts';

type Found = { id: string; events: ChatEvent[] }[];

/** A replay brings the news of every sub-agent at once, and one request does for all of it. */
const SETTLE_MS = 150;
const POLL_MS = 3_000;

function settlementsIn(found: Found): Settlements {
  const settled = found.flatMap(({ events }) => events).filter((event) => event.type === 'write_settled');
  return Object.fromEntries(settled.map(({ writeId, outcome }) => [writeId, outcome]));
}

function inOrder(items: Item[], requests: Item[]): Item[] {
  const all = [...items];
  for (const request of requests) all.splice(all.findLastIndex(({ at }) => at <= request.at) + 1, 0, request);
  return all;
}

const isDoubtful = (item: Item): item is CallItem => item.kind === 'call' && item.writeIds.length > 0;

/** A parent takes over a sub-agent's unknown write under an id of its own, which is the one that gets settled. */
function withTakenOver(own: Item[], requests: Item[]): Item[] {
  const takenOver = new Set<Item>();
  const cards = requests.map((card) => {
    const same = isDoubtful(card) && own.filter(isDoubtful).find(({ key }) => card.key.endsWith(`:${key}`));
    if (!same) return card;
    takenOver.add(same);
    return { ...card, writeIds: same.writeIds };
  });
  return inOrder(
    own.filter((item) => !takenOver.has(item)),
    cards,
  );
}

const approvalOf = (item: Item) => (item.kind === 'call' ? item.asked?.approval : undefined);

/**
 * The timeline with the cards of its sub-agents. Events tell of those only while they wait, so their past, and what
 * became of each call, is fetched.
 */
export function useSubAgents(id: string | undefined, timeline: Timeline): Pick<Timeline, 'items' | 'settlements'> {
  const { live, news } = timeline.subAgents;
  const [fetched, setFetched] = useState({ news: 0, requests: [] as Item[], settlements: {} as Settlements });
  const isDue = useHasLasted(news, SETTLE_MS) && news > 0;
  // No event says when an approved call has ended, unless it waits for a job.
  const isRunning = fetched.requests.some(
    (one) => one.kind === 'call' && isUnderWay(one) && !awaitsApproval(one) && one.state !== 'waiting',
  );
  usePolling({
    key: isDue && news,
    everyMs: POLL_MS,
    load: async () =>
      id !== undefined && isDue && (isRunning || fetched.news !== news)
        ? { news, ...(await get<{ subAgents: Found }>(route`v1/conversations/${id}/sub-agents`)) }
        : undefined,
    use(answer) {
      if (!answer) return;
      const requests = answer.subAgents.flatMap((one) =>
        one.events.reduce(advanceCalls, []).map((item) => ofSubAgent(one.id, item)),
      );
      setFetched({ news: answer.news, requests, settlements: settlementsIn(answer.subAgents) });
    },
  });
  const isNewer = (one: Item) =>
    !fetched.requests.some(
      (known) =>
        known.key === one.key && (approvalOf(known)?.requestedAt ?? '') >= (approvalOf(one)?.requestedAt ?? ''),
    );
  const requests = new Map([...fetched.requests, ...live.filter(isNewer)].map((one) => [one.key, one]));
  return {
    items: withTakenOver(timeline.items, [...requests.values()]),
    settlements: { ...fetched.settlements, ...timeline.settlements },
  };
}
