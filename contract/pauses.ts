import type { Approver } from './user.ts';

/** Which calls a pause stops: those that match every field that is given. */
export interface PauseScope {
  tool?: string;
  /** The agent's own calls, and those of the sub-agents that work for it. */
  agent?: string;
  tenant?: string;
}

/** Who added or lifted a pause, when and why. */
export interface PauseAct {
  at: string;
  /** Absent only when `unreadable` is set. */
  operator?: Approver;
  reason?: string;
  /** Why this client cannot decrypt the operator, the reason and the tenant. The pause holds all the same. */
  unreadable?: string;
}

/** An operator's stop on the calls that match all of its fields. */
export interface Pause extends PauseScope, PauseAct {
  id: string;
  lifted?: PauseAct;
}

export const PAUSE_LIMITS = { active: 200, lifted: 200, reasonBytes: 1_000 } as const;

/** No worker starts a paused call later than this after the pause was stored. */
export const PAUSE_TAKES_MS = 5_000;

export const PAUSES_ID_PREFIX = 'steadyhand-pauses/';

/** Names that differ only in case, spaces, hyphens and underscores are one name to a pause. */
export const looseName = (name: string): string =>
  name
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[\s_\p{Pd}\p{Cf}]/gu, '');

export const sameName = (a: string, b: string): boolean => looseName(a) === looseName(b);

interface NamedAgent {
  name: string;
  tools: readonly { name: string; subAgent?: { name: string } }[];
}

/** Why a pause can stop no call of these agents, if it cannot. */
export function whyPauseMisses({ tool, agent }: PauseScope, all: readonly NamedAgent[]): string | undefined {
  const choices = (names: string[]) => [...new Set(names)].slice(0, 50).join(', ') || 'none';
  const covered = new Set(all.filter(({ name }) => agent === undefined || sameName(name, agent)));
  if (covered.size === 0) {
    return `There is no agent ${JSON.stringify(agent)}. The agents are: ${choices(all.map(({ name }) => name))}.`;
  }
  for (const { tools } of covered) {
    for (const other of all) if (tools.some(({ subAgent }) => subAgent?.name === other.name)) covered.add(other);
  }
  const tools = [...covered].flatMap((one) => one.tools.map(({ name }) => name));
  if (tool === undefined || tools.some((name) => sameName(name, tool))) return undefined;
  const missing = agent === undefined ? 'There is no tool' : `The agent ${JSON.stringify(agent)} has no tool`;
  return `${missing} ${JSON.stringify(tool)}. The tools are: ${choices(tools)}.`;
}
