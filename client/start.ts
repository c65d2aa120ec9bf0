import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { Priority } from '@temporalio/common';
import type { Beginning } from '../contract/beginning.ts';
import { type ConversationInput, startOptions } from '../contract/conversations.ts';
import { SteadyhandError } from '../contract/errors.ts';
import { WORKFLOWS } from '../contract/names.ts';
import { PAUSES_ID_PREFIX } from '../contract/pauses.ts';
import { sameUser } from '../contract/user.ts';
import { hasCode } from '../temporal/failures.ts';
import { request } from '../temporal/queries.ts';
import { checkId } from './input.ts';
import { type ConversationOwner, ownerOf } from './listing.ts';
import { stateOf } from './reading.ts';
import type { ClientAccess } from './transport/access.ts';
import { describeOwn } from './transport/scope.ts';
import { closedError } from './transport/signals.ts';

export interface Start {
  id: string;
  input: ConversationInput;
  priority?: Priority;
  /** Stores the history that it begins with. It is not called if the conversation exists. */
  begin?(): Promise<Beginning>;
  /** The conversation that it must be a fork of. */
  sourceId?: string;
}

export function checkNewId(given: unknown): string {
  const id = checkId('id', given);
  if (!id.startsWith(PAUSES_ID_PREFIX)) return id;
  throw new SteadyhandError('invalid_argument', `Ids that start with "${PAUSES_ID_PREFIX}" are reserved. Use another.`);
}

export async function findOwner(temporal: ClientAccess, id: string): Promise<ConversationOwner | undefined> {
  try {
    return ownerOf(await describeOwn(temporal, id));
  } catch (error) {
    if (hasCode(error, 'not_found')) return undefined;
    throw error;
  }
}

/** Returns false if the id is taken. */
async function startWorkflow(temporal: ClientAccess, { id, input: given, priority, begin }: Start): Promise<boolean> {
  const { client, settings } = temporal;
  const input = begin ? { ...given, beginning: await begin() } : given;
  const shared = startOptions(input);
  try {
    await request(temporal, undefined, () =>
      client.workflow.start(WORKFLOWS.conversation, {
        ...shared,
        priority: { ...shared.priority, ...priority },
        workflowId: id,
        taskQueue: settings.taskQueue,
        args: [input],
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
      }),
    );
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
    throw error;
  }
  temporal.ownIds.set(id, true);
  return true;
}

/** Returns the conversation that already had the id, if it is this agent's and this user's. */
export async function startOrFind(temporal: ClientAccess, start: Start): Promise<ConversationOwner | undefined> {
  const { id, input, begin, sourceId } = start;
  const known = begin && (await findOwner(temporal, id));
  if (!known && (await startWorkflow(temporal, start))) return undefined;
  const existing = known ?? (await findOwner(temporal, id));
  const taken = (by: string) =>
    new SteadyhandError('id_taken', `The id ${JSON.stringify(id)} belongs to ${by}. Use a new id.`);
  if (existing?.agent !== input.agent || !sameUser(existing.user, input.user)) {
    throw taken('another user, agent, task queue or workflow');
  }
  if (sourceId !== undefined && existing.forkedFrom !== sourceId) {
    throw taken(`a conversation that is not a fork of ${JSON.stringify(sourceId)}`);
  }
  return existing;
}

/** Starts a conversation, unless an open one has this id, agent and user. */
export async function startOnce(temporal: ClientAccess, start: Start): Promise<void> {
  const existing = await startOrFind(temporal, start);
  // A closed conversation's workflow runs on while it waits for an operator or a last notice, so ask for its state.
  const state =
    existing &&
    existing.status !== 'closed' &&
    (await stateOf(temporal, start.id, temporal.workerWaitMs()).catch(() => undefined));
  if (existing?.status === 'closed' || (state && state.status === 'closed')) throw closedError(start.id);
}
