import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkflowExecutionDescription } from '@temporalio/client';
import type { Priority } from '@temporalio/common';
import type { ConversationOutput } from '../contract/conversations.ts';
import { changed, type Description, labelTags } from '../contract/description.ts';
import { SteadyhandError } from '../contract/errors.ts';
import { tag, userTag } from '../contract/tags.ts';
import type { ToolsOf, ToolsUnder } from '../contract/tool-types.ts';
import type { TurnResult } from '../contract/turns.ts';
import { type Approver, sameUser, type User } from '../contract/user.ts';
import type { Agent } from '../definitions/agent.ts';
import type { Config } from '../definitions/config.ts';
import { hasCode } from '../temporal/failures.ts';
import { quoted } from '../temporal/queries.ts';
import { Conversation, checkMessage, inSendSpan, type SendOptions } from './conversation.ts';
import { type Deletion, deleteConversation } from './deletion.ts';
import { checkChange, checkLabels, described } from './description.ts';
import { checkHistory } from './history/check.ts';
import { storeImport } from './history/import.ts';
import { checkAgentName, checkId, checkUser, type ImportedMessage, type MessageContent } from './input.ts';
import { type ConversationOwner, type ConversationSummary, inBatches, ownerOf, search, summarize } from './listing.ts';
import { checkFilter, checkOptions, givenId } from './options.ts';
import { checkNewId, type Start, startOnce, startOrFind } from './start.ts';
import type { ClientAccess } from './transport/access.ts';
import { describeOwn } from './transport/scope.ts';
import { checkWhenStuck, type ResultOptions, Turn } from './turn.ts';

export type AgentName<C extends Config> = C['agents'][number]['name'];

export type OutputOf<C extends Config, Name> =
  Extract<C['agents'][number], { name: Name }> extends infer Found
    ? [Found] extends [never]
      ? unknown
      : Found extends Agent<string, infer Output>
        ? Output
        : never
    : never;

/** An agent whose name is any string may be the one that is meant. */
type AgentNamed<Agents, Name> = Agents extends { name: infer Own } ? (Name extends Own ? Agents : never) : never;

export interface StartOptions<Name extends string = string> extends Description {
  agent: Name;
  user: User;
  /** Starting the same id again gives the same conversation. Default: a random one. */
  id?: string;
  /** Temporal's priority and fairness. The fairness key defaults to the tenant, or else the user. */
  priority?: Priority;
  /** An existing history, oldest first, as the Messages API spells it. None of its calls is run. */
  messages?: readonly ImportedMessage[];
}

export interface AskOptions<Name extends string = string>
  extends StartOptions<Name>,
    Pick<SendOptions, 'token' | 'context'>,
    ResultOptions {
  message: MessageContent;
}

export interface ConversationFilter {
  user?: Approver;
  tenant?: string;
  agent?: string;
  status?: ConversationSummary['status'];
  /** Only conversations that have all of these. */
  labels?: Record<string, string>;
}

const START_OPTIONS = ['agent', 'user', 'id', 'priority', 'title', 'labels', 'messages'];
const STATUSES = ['idle', 'working', 'waiting', 'awaiting_approval', 'handed_off', 'needs_attention', 'closed'];
const QUESTION_ID = 'question';
const QUICK_ANSWER_MS = 3_000;

export class Conversations<C extends Config = Config> {
  readonly #temporal: ClientAccess;

  /** @internal */
  constructor(temporal: ClientAccess) {
    this.#temporal = temporal;
  }

  /**
   * Starts a conversation, or gives the open one that has this id, agent and user. It needs no worker. It throws
   * `id_taken` if the id is another user's, agent's or deployment's, and `closed` if that conversation has ended.
   */
  async start<Name extends AgentName<C>>(
    options: StartOptions<Name>,
  ): Promise<Conversation<OutputOf<C, Name>, ToolsOf<AgentNamed<C['agents'][number], Name>>>> {
    checkOptions('start()', options, START_OPTIONS);
    const start = checkStart(this.#temporal, options);
    await startOnce(this.#temporal, start);
    return new Conversation(this.#temporal, start.id);
  }

  /** Asks one question in a conversation of its own, and waits for the result. With an `id` it is safe to repeat. */
  async ask<Name extends AgentName<C>>(options: AskOptions<Name>): Promise<TurnResult<OutputOf<C, Name>>> {
    checkOptions('ask()', options, [...START_OPTIONS, 'message', 'context', 'token', 'signal', 'whenStuck']);
    checkWhenStuck(options);
    const start = checkStart(this.#temporal, options);
    const { id, input } = start;
    const { client, closed } = this.#temporal;
    const question = checkMessage(this.#temporal, id, options.message, {
      messageId: QUESTION_ID,
      context: options.context,
      token: options.token,
    });
    await inSendSpan(this.#temporal, id, question, async (prepare) =>
      startOrFind(this.#temporal, { ...start, input: { ...input, question: await prepare() } }),
    );
    // Most questions end with their workflow, whose result is the cheapest thing to wait for. Watching covers the rest.
    const done = new AbortController();
    const signal = AbortSignal.any([done.signal, closed, ...(options.signal ? [options.signal] : [])]);
    const turn = new Turn(this.#temporal, id, QUESTION_ID);
    const output = client.withAbortSignal(
      signal,
      () => client.workflow.getHandle(id).result() as Promise<ConversationOutput>,
    );
    const watching = () => turn.result({ signal, whenStuck: options.whenStuck });
    const stopsWorking = async () => {
      do await sleep(QUICK_ANSWER_MS, undefined, { signal });
      while (isMakingProgress(await describeOwn(this.#temporal, id)));
    };
    const result = Promise.race([
      output.then(({ result }) => result ?? watching(), watching),
      stopsWorking().then(watching, watching),
    ]);
    return result.finally(() => done.abort()) as Promise<TurnResult<OutputOf<C, Name>>>;
  }

  /** A handle on a conversation. It makes no request. */
  get<Name extends AgentName<C> = AgentName<C>>(
    id: string,
  ): Conversation<OutputOf<C, Name>, ToolsUnder<AgentNamed<C['agents'][number], Name>>> {
    if (typeof id !== 'string' || id.trim() === '') checkId('id', id);
    return new Conversation(this.#temporal, id.trim());
  }

  /** Whose conversation an id is, or undefined if there is none. It needs no worker. */
  async find(id: string): Promise<ConversationSummary | undefined> {
    const described = await this.#describe(id);
    return described && summarize(this.#temporal, described);
  }

  /** @internal */
  async owner(id: string): Promise<ConversationOwner | undefined> {
    const described = await this.#describe(id);
    return described && ownerOf(described);
  }

  /** @internal One search, which can lag. */
  async *idsStartingWith(prefix: string): AsyncGenerator<string> {
    for await (const { workflowId } of search(this.#temporal, [`WorkflowId STARTS_WITH ${quoted(prefix)}`])) {
      yield workflowId;
    }
  }

  async #describe(id: string): Promise<WorkflowExecutionDescription | undefined> {
    try {
      return await describeOwn(this.#temporal, givenId('id', id));
    } catch (error) {
      if (hasCode(error, 'not_found')) return undefined;
      throw error;
    }
  }

  /** Open conversations first, newest first. Sub-agents are left out. It needs no worker. */
  async *list(filter: ConversationFilter = {}): AsyncGenerator<ConversationSummary> {
    const { user, tenant, agent, status } = checkFilter('conversations.list()', filter, [
      'user',
      'tenant',
      'agent',
      'status',
      'labels',
    ]);
    const labels = checkLabels(filter.labels ?? {});
    if (status != null && !STATUSES.includes(status)) {
      throw new SteadyhandError('invalid_argument', `status must be one of: ${STATUSES.join(', ')}.`);
    }
    const clauses = [
      'SteadyhandOwner IS NULL',
      user && `SteadyhandUser = '${userTag(user)}'`,
      tenant && `SteadyhandTenant = '${tag(tenant)}'`,
      agent && `SteadyhandAgent = ${quoted(agent)}`,
      ...labelTags(labels).map((label) => `SteadyhandWaitingFor = '${label}'`),
      status === 'closed' && "ExecutionStatus != 'Running'",
      status && status !== 'closed' && `ExecutionStatus = 'Running' AND SteadyhandStatus = ${quoted(status)}`,
    ];
    for await (const batch of inBatches(search(this.#temporal, clauses))) {
      const summaries = batch.map((info) =>
        // A reset terminates a run, and the conversation goes on in another.
        info.status.name === 'TERMINATED' ? this.find(info.workflowId) : summarize(this.#temporal, info),
      );
      for (const summary of await Promise.all(summaries)) {
        if (!summary || (status === 'closed' && summary.status !== 'closed')) continue;
        if (Object.entries(labels).some(([name, value]) => summary.labels?.[name] !== value)) continue;
        if ((!user || sameUser(summary.user, user)) && (!tenant || summary.user.tenant === tenant)) yield summary;
      }
    }
  }

  /**
   * Erases a conversation with all that it owns, in Temporal and in the record, and resolves once they are gone. An open one is
   * closed first, which needs a worker and lets a write in flight finish. One with an unknown write is refused.
   */
  async delete(id: string): Promise<Deletion> {
    return deleteConversation(this.#temporal, this.get(id).id);
  }
}

const isMakingProgress = (run: WorkflowExecutionDescription): boolean =>
  ownerOf(run)?.status === 'working' && (run.raw.pendingWorkflowTask?.attempt ?? 1) <= 1;

function checkPriority(priority: Priority): void {
  checkOptions('priority', priority, ['priorityKey', 'fairnessKey', 'fairnessWeight']);
  const { priorityKey, fairnessKey, fairnessWeight } = priority;
  const isWhole = priorityKey == null || (Number.isInteger(priorityKey) && priorityKey >= 0);
  if (isWhole && typeof (fairnessKey ?? '') === 'string' && typeof (fairnessWeight ?? 0) === 'number') return;
  const shape = 'priorityKey must be a whole number, fairnessKey a string and fairnessWeight a number.';
  throw new SteadyhandError('invalid_argument', shape);
}

function checkStart(temporal: ClientAccess, options: StartOptions): Start {
  const { agent, user, id: given = randomUUID(), priority, messages = [] } = options;
  if (priority != null) checkPriority(priority);
  const id = checkNewId(given);
  const description = described(changed(undefined, checkChange(options)));
  const input = { agent: checkAgentName(agent), user: checkUser(user), description };
  const history = checkHistory(messages);
  return { id, input, priority, begin: history.length > 0 ? () => storeImport(temporal, id, history) : undefined };
}
