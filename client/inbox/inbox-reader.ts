import { randomUUID } from 'node:crypto';
import { WorkflowFailedError, type WorkflowOptions } from '@temporalio/client';
import { ActivityFailure } from '@temporalio/common';
import { LRUCache } from 'lru-cache';
import type { Activities, EditTrial } from '../../contract/activities.ts';
import { type CallTrail, traceCall } from '../../contract/call-trail.ts';
import type { ConversationState } from '../../contract/conversations.ts';
import type { EditRequest, WorkerNames } from '../../contract/inquiries.ts';
import { conversationOf, QUERIES, WORKFLOWS } from '../../contract/names.ts';
import { forRecord } from '../../contract/record-entries.ts';
import { jsonBytes } from '../../contract/sizes.ts';
import { tag } from '../../contract/tags.ts';
import { noWorker } from '../../temporal/failures.ts';
import { query } from '../../temporal/queries.ts';
import { explainRequest } from '../../temporal/requests.ts';
import { readEntries } from '../reading.ts';
import type { ClientAccess } from '../transport/access.ts';
import { currentState } from './known-states.ts';

type EditAnswer = Awaited<ReturnType<Activities['steadyhand.previewEdit']>>;

const TRAIL_BYTES = 16 * 1024 * 1024;
const NAMES_KEPT_MS = 60_000;
/** A page waits for 30 seconds. */
const LONGEST_WAIT_MS = 25_000;

/** What the inbox reads besides its lists. Pages poll, so a conversation is asked again only once it has changed. */
export class InboxReader {
  readonly #temporal: ClientAccess;
  readonly #trails = new LRUCache<string, { version: string; trail?: CallTrail }>({
    maxSize: TRAIL_BYTES,
    sizeCalculation: (known, id) => jsonBytes(known) + id.length,
  });
  readonly #names = new LRUCache<'names', WorkerNames>({
    max: 1,
    ttl: NAMES_KEPT_MS,
    fetchMethod: () => this.#ask(WORKFLOWS.names, {}),
  });

  constructor(temporal: ClientAccess) {
    this.#temporal = temporal;
  }

  /** The state is shared between viewers, so nobody may change it. */
  state(workflowId: string): Promise<ConversationState> {
    return currentState(this.#temporal, { workflowId }, { since: performance.now(), gapMs: 0 });
  }

  async trail(approvalId: string): Promise<CallTrail | undefined> {
    const id = conversationOf(approvalId) ?? '';
    const { cursor, unknownWrites } = await this.state(id);
    // A write of a terminated conversation is settled outside its log.
    const version = `${cursor}/${unknownWrites.length}`;
    const known = this.#trails.get(approvalId);
    if (known?.version === version) return known.trail;
    const log = readEntries(this.#temporal, id, { from: 0 });
    const entries = async function* () {
      for await (const entry of log) yield forRecord(entry);
    };
    const trail = await traceCall(entries(), approvalId);
    this.#trails.set(approvalId, { version, trail });
    return trail;
  }

  /** Gives undefined if the approval no longer waits. The caller vouches that the editor may decide it. */
  async previewEdit(request: EditRequest, input: unknown): Promise<EditAnswer | undefined> {
    const id = conversationOf(request.approvalId) ?? '';
    const trial = await query<EditTrial | undefined>(this.#temporal, { id }, { name: QUERIES.edit, input: request });
    if (!trial) return undefined;
    return this.#ask<EditAnswer>(WORKFLOWS.editPreview, {
      args: [{ ...trial, edit: { ...trial.edit, input } }],
      // It holds the call's arguments, so deleting the conversation must find it.
      memo: { steadyhand: { parentId: id } },
      searchAttributes: { SteadyhandOwner: [tag(id)] },
    }).catch((error: unknown) => {
      if (!(error instanceof ActivityFailure)) throw error;
      return { problem: "The edit could not be checked. The worker's log says why." };
    });
  }

  names(): Promise<WorkerNames> {
    return this.#names.forceFetch('names');
  }

  async #ask<Answer>(type: string, options: Partial<WorkflowOptions> & { args?: unknown[] }): Promise<Answer> {
    const { client, settings, workerWaitMs } = this.#temporal;
    try {
      return await client.workflow.execute(type, {
        workflowId: `steadyhand-inquiry/${randomUUID()}`,
        taskQueue: settings.taskQueue,
        workflowExecutionTimeout: Math.min(workerWaitMs() * 3, LONGEST_WAIT_MS),
        ...options,
      });
    } catch (error) {
      if (!(error instanceof WorkflowFailedError)) throw explainRequest(this.#temporal, error);
      throw error.cause instanceof ActivityFailure ? error.cause : noWorker(settings, error);
    }
  }
}
