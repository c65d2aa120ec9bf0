import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkflowExecutionInfo } from '@temporalio/client';
import type { ConversationState } from '../contract/conversations.ts';
import { SteadyhandError } from '../contract/errors.ts';
import { SIGNALS, WORKFLOWS } from '../contract/names.ts';
import type { Approver } from '../contract/user.ts';
import { hasCode, noConversation } from '../temporal/failures.ts';
import { quoted, request } from '../temporal/queries.ts';
import { explainRequest } from '../temporal/requests.ts';
import { ownedBy } from '../temporal/segments.ts';
import { ownerOf } from './listing.ts';
import { stateOf } from './reading.ts';
import type { ClientAccess } from './transport/access.ts';
import { signal } from './transport/signals.ts';

/** What was erased. `runs` and `segments` include those of sub-agents. */
export interface Deletion {
  runs: number;
  segments: number;
  subAgents: number;
  /** If the client has a record: the conversations, sub-agents included, that were erased there. */
  recorded?: number;
}

type Run = Pick<WorkflowExecutionInfo, 'workflowId' | 'runId' | 'type'> & { user?: Approver };

const POLL_MS = 100;
/** Search lags, so it must find nothing new for this long. */
const QUIET_MS = 1_000;
const WRITES_WAIT_MS = 30_000;
const NOTICES_WAIT_MS = 5_000;
const SEARCH_WAIT_MS = 30_000;
/** Temporal erases in the background, and a run that has just closed waits for its queues' next checkpoints. */
const ERASURE_WAIT_MS = 180_000;

/** Resolves to false if the time ran out first. */
async function pollUntil(withinMs: number, holds: () => Promise<boolean>): Promise<boolean> {
  const deadline = Date.now() + withinMs;
  for (let pause = POLL_MS; !(await holds()); pause = Math.min(pause * 1.2, QUIET_MS)) {
    if (Date.now() > deadline) return false;
    await sleep(pause);
  }
  return true;
}

async function unlessGone<T>(temporal: ClientAccess, id: string, send: () => Promise<T>): Promise<T | undefined> {
  try {
    return await request(temporal, id, send);
  } catch (error) {
    if (hasCode(error, 'not_found')) return undefined;
    throw error;
  }
}

const describe = (temporal: ClientAccess, id: string, runId?: string) =>
  unlessGone(temporal, id, () => temporal.client.workflow.getHandle(id, runId).describe());

async function isOpen(temporal: ClientAccess, id: string): Promise<boolean> {
  return ['RUNNING', 'PAUSED', 'CONTINUED_AS_NEW'].includes((await describe(temporal, id))?.status.name ?? '');
}

async function search(temporal: ClientAccess, clauses: string): Promise<WorkflowExecutionInfo[]> {
  const found: WorkflowExecutionInfo[] = [];
  try {
    const query = `${clauses} AND TaskQueue = ${quoted(temporal.settings.taskQueue)}`;
    for await (const info of temporal.client.workflow.list({ query })) found.push(info);
  } catch (error) {
    throw explainRequest(temporal, error);
  }
  return found;
}

const runsOf = (temporal: ClientAccess, id: string) =>
  search(temporal, `WorkflowId = ${quoted(id)} AND WorkflowType = '${WORKFLOWS.conversation}'`);

/** A conversation's sub-agents, segments, deliveries or previews of edits. Tags can collide, so the memo decides. */
async function owned(temporal: ClientAccess, id: string, type: string): Promise<WorkflowExecutionInfo[]> {
  const tagged = await search(temporal, ownedBy(id, type));
  return tagged.filter(({ memo }) => (memo?.steadyhand as { parentId?: string } | undefined)?.parentId === id);
}

const notDeleted = (id: string, why: string) =>
  new SteadyhandError('busy', `The conversation ${JSON.stringify(id)} was not deleted: ${why}`);

function refuseUnknownWrites({ id, unknownWrites }: ConversationState): void {
  if (unknownWrites.length === 0) return;
  const fix = 'Settle it first with `steadyhand writes settle`.';
  throw notDeleted(id, `it holds the only record of the unknown write ${unknownWrites[0]?.id}. ${fix}`);
}

/** Temporal would terminate an open workflow, and so abandon a write in flight. */
async function closeInOrder(temporal: ClientAccess, id: string): Promise<void> {
  if (!(await isOpen(temporal, id))) return;
  refuseUnknownWrites(await stateOf(temporal, id));
  await signal(temporal, id, SIGNALS.close);
  const stopped = await pollUntil(WRITES_WAIT_MS, async () => {
    if (!(await isOpen(temporal, id))) return true;
    const state = await stateOf(temporal, id);
    refuseUnknownWrites(state);
    return state.status === 'closed';
  });
  if (!stopped) throw notDeleted(id, 'it is closing, and a write is still in flight. Try again when that has ended.');
  if (await pollUntil(NOTICES_WAIT_MS, async () => !(await isOpen(temporal, id)))) return;
  await unlessGone(temporal, id, () =>
    temporal.client.workflow.getHandle(id).terminate('The conversation is being deleted.'),
  );
}

/** Closes a conversation, and adds what it owns and then its runs, so that a deletion cut short can be repeated. */
async function collectRuns(temporal: ClientAccess, id: string, runs: Map<string, Run>): Promise<void> {
  await closeInOrder(temporal, id);
  const last = await describe(temporal, id);
  // Once the search shows the end, it has most likely caught up with all that came before.
  const showsEnd = async () => (await runsOf(temporal, id)).some((run) => run.runId === last?.runId && run.closeTime);
  if (last && !runs.has(last.runId)) await pollUntil(SEARCH_WAIT_MS, showsEnd);
  const subAgents = new Set((await owned(temporal, id, WORKFLOWS.conversation)).map((run) => run.workflowId));
  for (const subAgent of subAgents) await collectRuns(temporal, subAgent, runs);
  const found = [
    ...(await owned(temporal, id, WORKFLOWS.delivery)),
    ...(await owned(temporal, id, WORKFLOWS.editPreview)),
    ...(await owned(temporal, id, WORKFLOWS.segment)),
    ...(await runsOf(temporal, id)),
    ...(last ? [last] : []),
  ];
  for (const info of found) {
    const { workflowId, runId, type } = info;
    runs.delete(runId);
    runs.set(runId, { workflowId, runId, type, user: ownerOf(info)?.user });
  }
}

async function erase(temporal: ClientAccess, id: string, runs: Run[]): Promise<void> {
  const { client, settings } = temporal;
  for (const { workflowId, runId } of runs) {
    const deletion = { namespace: settings.namespace, workflowExecution: { workflowId, runId } };
    await unlessGone(temporal, workflowId, () => client.workflowService.deleteWorkflowExecution(deletion));
  }
  const left = [...runs];
  const erased = await pollUntil(ERASURE_WAIT_MS, async () => {
    for (let run = left.at(-1); run && !(await describe(temporal, run.workflowId, run.runId)); run = left.at(-1))
      left.pop();
    return left.length === 0;
  });
  if (!erased)
    throw notDeleted(id, 'Temporal has accepted the request, and is still erasing. Try again to confirm it.');
}

export async function deleteConversation(temporal: ClientAccess, id: string): Promise<Deletion> {
  const { client, settings, record } = temporal;
  const { namespace, taskQueue } = settings;
  // Not decoded, as another deployment's conversation has other keys.
  const current = (
    await unlessGone(temporal, id, () =>
      client.workflowService.describeWorkflowExecution({ namespace, execution: { workflowId: id } }),
    )
  )?.workflowExecutionInfo;
  const runs = new Map<string, Run>();
  // Without a current run, there can still be segments that an earlier deletion or retention has left, and the record.
  if (current && (current.type?.name !== WORKFLOWS.conversation || current.taskQueue !== taskQueue))
    throw noConversation(settings, id);
  await record?.check();
  await collectRuns(temporal, id, runs);
  for (let known = 0; known < runs.size; await collectRuns(temporal, id, runs)) {
    known = runs.size;
    await sleep(QUIET_MS);
  }
  const ofType = (wanted: string) => [...runs.values()].filter(({ type }) => type === wanted);
  const conversations = ofType(WORKFLOWS.conversation);
  // After retention an id is free again. Whoever takes it must not be able to erase what another user did under it.
  const keys = conversations.map((run) => run.runId);
  const recorded = await record?.erase(id, keys, conversations.at(-1)?.user);
  if (runs.size === 0 && !recorded) throw noConversation(settings, id);
  await erase(temporal, id, [...runs.values()]);
  const subAgents = new Set(conversations.map((run) => run.workflowId).filter((other) => other !== id)).size;
  const segments = ofType(WORKFLOWS.segment).length;
  return { runs: conversations.length, segments, subAgents, ...(record && { recorded }) };
}
