import { LRUCache } from 'lru-cache';
import type { ModelInput } from '../../contract/activities.ts';
import { asSaid } from '../../contract/beginning.ts';
import { type Block, blocksOf } from '../../contract/content.ts';
import type { LogEntry, Setup } from '../../contract/log.ts';
import { joinUntrusted } from '../../contract/policy.ts';
import type { LoadedAgent } from '../../definitions/catalog.ts';
import { fetchContent } from '../../temporal/attachments.ts';
import { readLog } from '../../temporal/log-reader.ts';
import type { TemporalAccess } from '../../temporal/queries.ts';
import { currentRun } from '../host.ts';
import type { ModelContext } from '../model/context-cache.ts';
import { toolSpoke } from '../tools/past.ts';

type ServerTool = NonNullable<LoadedAgent['serverTools']>[number];

export const serverToolName = (tool: ServerTool): string =>
  String('name' in tool ? tool.name : 'mcp_server_name' in tool ? tool.mcp_server_name : tool.type);

/** A server tool that a deploy has removed is still offered by the recorded setup, and stays as untrusted as it was. */
export function untrustedServerTools({ serverTools = [] }: LoadedAgent, setup?: Setup): string[] {
  const removed = setup?.untrusted?.filter((name) => !serverTools.some((tool) => serverToolName(tool) === name)) ?? [];
  return [...serverTools.filter((tool) => tool.untrusted).map(serverToolName), ...removed];
}

export const readsUntrusted = (agent: LoadedAgent): boolean =>
  agent.tools.some((tool) => tool.untrusted) || untrustedServerTools(agent).length > 0;

/** Those of the server tools that a reply calls. Code execution calls its parts `bash_code_execution` and the like. */
export function whichAreCalled(serverTools: string[], reply: Block[]): string[] {
  const called = reply.map(({ type, name, server_name }) =>
    type === 'mcp_tool_use' ? String(server_name) : type === 'server_tool_use' ? String(name) : '',
  );
  return serverTools.filter((name) => called.some((one) => one === name || one.endsWith(`_${name}`)));
}

/**
 * For each of this worker's agents, how far each conversation's log is known to hold nothing untrusted. The key is the
 * agent's list of tools, because each request has a copy of the agent with its own model.
 */
const cleanLogs = new WeakMap<LoadedAgent['tools'], LRUCache<string, number>>();

/**
 * The untrusted tools whose results the model has read by the end of this reply. The workflow marks a result as it
 * comes. The log is searched too, for server tools and for results from before a deploy made their tool untrusted,
 * which a summary may have carried on. A worker reads each summarized part only once.
 */
export async function untrustedRead(
  temporal: TemporalAccess,
  { agent, input, context }: { agent: LoadedAgent; input: ModelInput; context: ModelContext },
  reply: Block[],
): Promise<string[] | undefined> {
  const serverTools = untrustedServerTools(agent, context.transcript.setup);
  const tools = new Set(agent.tools.filter((tool) => tool.untrusted).map(({ name }) => name));
  if (tools.size + serverTools.length === 0) return input.untrusted;

  const read = new Set([...(input.untrusted ?? []), ...whichAreCalled(serverTools, reply)]);
  async function search(entries: Iterable<LogEntry> | AsyncIterable<LogEntry>): Promise<void> {
    for await (const given of entries) {
      const entry = asSaid(given);
      const imported = (entry.type === 'imported_message' && entry.tools) || [];
      for (const name of imported) if (tools.has(name) || serverTools.includes(name)) read.add(name);
      if (entry.type === 'call_finished' && tools.has(entry.tool) && toolSpoke(entry)) read.add(entry.tool);
      if (entry.type !== 'reply' || serverTools.length === 0) continue;
      for (const name of whichAreCalled(serverTools, blocksOf(await fetchContent(temporal, entry.content))))
        read.add(name);
    }
  }
  await search(context.entries);
  if (read.size > 0) return joinUntrusted([...read]);

  const run = currentRun();
  const cleanUpTo = cleanLogs.get(agent.tools) ?? new LRUCache<string, number>({ max: 10_000 });
  cleanLogs.set(agent.tools, cleanUpTo);
  const summarized = { from: cleanUpTo.get(run.id) ?? 0, to: input.cursor.from, onlyWhatModelReads: true };
  await search(readLog(temporal, run, summarized));
  if (read.size === 0) cleanUpTo.set(run.id, input.cursor.to);
  return joinUntrusted([...read]);
}
