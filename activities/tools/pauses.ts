import { activityInfo, log } from '@temporalio/activity';
import { LRUCache } from 'lru-cache';
import type { Subject } from '../../contract/activities.ts';
import type { ConversationMemo } from '../../contract/conversations.ts';
import { PAUSE_TAKES_MS, sameName } from '../../contract/pauses.ts';
import type { CallPlan, PlannedCall, RejectedPlan, RunPlan } from '../../contract/plans.ts';
import { say } from '../../contract/sentences.ts';
import { hasCode } from '../../temporal/failures.ts';
import { coversTenant, type Head } from '../../temporal/pauses/changes.ts';
import { request } from '../../temporal/requests.ts';
import { within } from '../hook-timeout.ts';
import { currentRun, type Host, temporalOf } from '../host.ts';

type Call = Subject & { tool: string; plan: RunPlan; rootId?: string };

const knownParents = new LRUCache<string, string[]>({ max: 1_000 });

/** The agents that this conversation works for, if it is a sub-agent's. */
async function parentAgents(host: Host): Promise<string[]> {
  const temporal = temporalOf(host);
  const { id: own, runId } = currentRun();
  const known = knownParents.get(runId);
  if (known) return known;
  const agents: string[] = [];
  for (let id: string | undefined = own; id !== undefined; ) {
    const handle = temporal.client.workflow.getHandle(id);
    const described = await request(temporal, id, () => handle.describe()).catch((error: unknown) => {
      if (!hasCode(error, 'not_found')) throw error;
    });
    const memo = described?.memo?.steadyhand as ConversationMemo | undefined;
    if (memo && id !== own) agents.push(memo.agent);
    id = memo?.parentId;
  }
  knownParents.set(runId, agents);
  return agents;
}

const mayBeSubAgent = ({ catalog }: Host, name: string): boolean =>
  [...catalog.agents.values()].some(({ tools }) => tools.some(({ subAgent }) => subAgent?.name === name));

/** Makes a request only for a sub-agent's call while another agent is paused, and then once for the run. */
async function findPause(host: Host, active: Head[], { tool, agent, user, rootId }: Call): Promise<Head | undefined> {
  const candidates = active.filter(
    (pause) => (pause.tool === undefined || sameName(pause.tool, tool)) && coversTenant(pause, user.tenant),
  );
  const ofAny = (agents: string[]) =>
    candidates.find((pause) => agents.some((name) => sameName(pause.agent ?? name, name)));
  const own = ofAny([agent]);
  if (own || candidates.length === 0) return own;
  return rootId !== undefined || mayBeSubAgent(host, agent) ? ofAny(await parentAgents(host)) : undefined;
}

const refusal = ({ id }: Head, { tool, plan }: Call): RejectedPlan => ({
  kind: 'rejected',
  fingerprint: plan.fingerprint,
  text: say.paused(tool),
  secret: plan.secret,
  declared: true,
  isRead: plan.effect === 'read' || undefined,
  outcome: 'not_run',
  rule: { kind: 'pause', name: id },
});

async function decide(host: Host, call: Call, signal: AbortSignal): Promise<RejectedPlan | undefined> {
  for (;;) {
    signal.throwIfAborted();
    const { active } = host.pauses;
    const pause = active && (await findPause(host, active, call));
    if (pause) return refusal(pause, call);
    // Looking up the parents takes time, in which the copy can change or grow too old.
    if (active && active === host.pauses.active) return undefined;
    if (!host.pauses.active) await host.pauses.refresh();
  }
}

/** The last check before a tool runs. It gives 'unknown' if the worker cannot learn the current pauses in time. */
export async function checkPauses(host: Host, call: Call): Promise<RejectedPlan | 'unknown' | undefined> {
  if (host.pauses.active?.length === 0) return undefined;
  // An attempt that waited until its timeout would count as one that may have taken effect.
  const signal = AbortSignal.timeout(Math.ceil(Math.min(PAUSE_TAKES_MS, activityInfo().startToCloseTimeoutMs / 4)));
  return within(signal, () => decide(host, call, signal)).catch((error: unknown) => {
    log.warn('The current pauses could not be read, so a call was not started', { tool: call.tool, error });
    return 'unknown' as const;
  });
}

/** Refuses a reply's paused calls before anyone is asked to approve them. If in doubt it leaves them to `checkPauses`. */
export async function refusePaused(host: Host, subject: Subject, calls: PlannedCall[]): Promise<PlannedCall[]> {
  const { active } = host.pauses;
  if (!active?.length) return calls;
  const planFor = async ({ tool, plan }: PlannedCall): Promise<CallPlan> => {
    if (plan.kind !== 'run') return plan;
    const call = { ...subject, tool, plan };
    const pause = await findPause(host, active, call).catch(() => undefined);
    return pause ? refusal(pause, call) : plan;
  };
  const checked: PlannedCall[] = [];
  for (const call of calls) checked.push({ ...call, plan: await planFor(call) });
  return checked;
}
