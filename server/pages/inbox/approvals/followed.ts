import { useState } from 'preact/hooks';
import type { Approver } from '../../../../contract/user.ts';
import { usePolling } from '../../polling.ts';
import { hasVoted } from './progress.ts';
import { isFinal, readTrail, type Standing } from './standing.ts';

const MAX_FOLLOWED = 10;
const REFRESH_MS = 5000;

/** The latest approvals that ended, or got the user's vote, while they were open. Their rows stay, and stay true. */
export function useFollowed(user: Approver, selected: string | undefined) {
  const [followed, setFollowed] = useState<ReadonlyMap<string, Standing>>(new Map());
  const unfinished = [...followed].filter(([id, standing]) => id !== selected && !isFinal(standing)).map(([id]) => id);
  usePolling({
    key: selected,
    everyMs: REFRESH_MS,
    load: async () => new Map(await Promise.all(unfinished.map(async (id) => [id, await readTrail(id)] as const))),
    use(trails) {
      if (trails.size === 0) return;
      setFollowed(
        (last) => new Map([...last].map(([id, old]) => [id, trails.get(id) ? { trail: trails.get(id) } : old])),
      );
    },
  });
  return {
    followed,
    follow(id: string, standing: Standing) {
      if (standing.live ? !hasVoted(standing.live, user) : !standing.trail) return;
      setFollowed((last) => new Map([...new Map(last).set(id, standing)].slice(-MAX_FOLLOWED)));
    },
    clear: () => setFollowed((last) => new Map([...last].filter(([id]) => id === selected))),
  };
}
