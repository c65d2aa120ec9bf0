import { randomUUID } from 'node:crypto';
import type { Beginning } from '../../contract/beginning.ts';
import { changed, type DescriptionChange } from '../../contract/description.ts';
import { SteadyhandError } from '../../contract/errors.ts';
import type { LogEntry } from '../../contract/log.ts';
import { joinUntrusted } from '../../contract/policy.ts';
import { sameUser, type User } from '../../contract/user.ts';
import { resolveEntry } from '../../temporal/attachments.ts';
import { hasCode, noConversation } from '../../temporal/failures.ts';
import { type AuditRecord, readAudit } from '../audit.ts';
import { checkChange, described } from '../description.ts';
import { markRejected } from '../events/rejected-answers.ts';
import { checkUser } from '../input.ts';
import { checkOptions, givenId } from '../options.ts';
import { readEntries, stateOf } from '../reading.ts';
import { checkNewId, findOwner, startOnce } from '../start.ts';
import type { ClientAccess } from '../transport/access.ts';
import { forkLog } from './fork-log.ts';
import { pointBefore } from './fork-point.ts';
import type { SubAgentLog } from './fork-writes.ts';
import { storeBeginning } from './store.ts';

/** `title` and `labels` default to the source's. */
export interface ForkOptions extends DescriptionChange {
  /**
   * The first turn to leave out. An imported turn's id is `imported:` and its user message's position. Default: the
   * fork has everything.
   */
  before?: string;
  /**
   * Forking again with the same id gives the same fork. Any other conversation's id throws `id_taken`. Default: a
   * random one.
   */
  id?: string;
  /** The same user with their present roles and other fields. Default: as the source has them. */
  user?: User;
}

async function readAll(temporal: ClientAccess, id: string): Promise<LogEntry[]> {
  const entries: LogEntry[] = [];
  for await (const entry of markRejected(readEntries(temporal, id, { from: 0 }))) entries.push(entry);
  return entries;
}

/** The sub-agents that can have written, at any depth. Their words may be listed, so their marks come along. */
async function readSubAgents(temporal: ClientAccess, id: string, entries: LogEntry[], point: number) {
  const [subAgents, untrusted]: [SubAgentLog[], string[]] = [[], []];
  const mayWrite = (entry: LogEntry | AuditRecord) => entry.type === 'attempt_started' && entry.effect !== 'read';
  if (!entries.some((entry) => mayWrite(entry) && 'subAgent' in entry && entry.subAgent))
    return { subAgents, untrusted };
  const writers = new Map<string, string>();
  for await (const top of readAudit(temporal, id)) {
    if (top.type !== 'sub_agent') continue;
    let inner = top;
    while (inner.record.type === 'sub_agent') inner = inner.record;
    if (mayWrite(inner.record)) writers.set(inner.conversationId, top.callId);
  }
  const ended = new Set(entries.slice(0, point).flatMap((one) => (one.type === 'call_finished' ? [one.callId] : [])));
  for (const [subAgentId, callId] of writers) {
    try {
      const log = await readAll(temporal, subAgentId);
      const { untrusted: read = [] } = await stateOf(temporal, subAgentId);
      // What an earlier sub-agent wrote after reading outsiders' text was kept from its parent, and stays so.
      if (read.length > 0 && ended.has(callId)) continue;
      subAgents.push({ callId, entries: log });
      untrusted.push(...read);
    } catch (error) {
      // Retention has removed it. The call that started it is listed all the same.
      if (!hasCode(error, 'not_found')) throw error;
    }
  }
  return { subAgents, untrusted };
}

/** The fork gets segments of its own, so that it outlives its source. */
async function storeFork(temporal: ClientAccess, sourceId: string, id: string, before?: string): Promise<Beginning> {
  const entries = await readAll(temporal, sourceId);
  const point = pointBefore(sourceId, entries, before);
  const { subAgents, untrusted: readBelow } = await readSubAgents(temporal, sourceId, entries, point);
  // Read after the log, so that the mark covers everything that is copied or listed.
  const { untrusted } = await stateOf(temporal, sourceId);
  const source = { id: sourceId, entries, subAgents };
  const { entries: copied, ...beginning } = forkLog(source, { point, before, now: Date.now() });
  async function* inClear() {
    for (const entry of copied) yield await resolveEntry(temporal, entry);
  }
  return {
    ...beginning,
    ...(await storeBeginning(temporal, id, inClear())),
    untrusted: joinUntrusted(untrusted, readBelow),
  };
}

/** Returns the fork's id. */
export async function fork(temporal: ClientAccess, sourceId: string, options: ForkOptions): Promise<string> {
  checkOptions('fork()', options, ['before', 'id', 'title', 'labels', 'user']);
  const [id, change] = [checkNewId(options.id ?? randomUUID()), checkChange(options)];
  const before = options.before === undefined ? undefined : givenId('before', options.before);
  const source = await findOwner(temporal, sourceId);
  if (!source) throw noConversation(temporal.settings, sourceId);
  if (source.parentId !== undefined) {
    const fix = `Fork the conversation that started it, ${JSON.stringify(source.parentId)}.`;
    throw new SteadyhandError('invalid_argument', `A sub-agent cannot be forked. ${fix}`);
  }
  const state = await stateOf(temporal, sourceId);
  const user = options.user === undefined ? state.user : checkUser(options.user);
  if (!sameUser(user, state.user)) {
    const problem = "A fork belongs to its source's user. Give the same id and tenant, or leave user out.";
    throw new SteadyhandError('invalid_argument', problem);
  }
  const input = { agent: state.agent, user, description: described(changed(state, change)) };
  await startOnce(temporal, { id, input, sourceId, begin: () => storeFork(temporal, sourceId, id, before) });
  return id;
}
