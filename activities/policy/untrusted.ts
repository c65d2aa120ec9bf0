import { type Block, blocksOf, type Content } from '../../contract/content.ts';
import type { LogEntry } from '../../contract/log.ts';
import { joinUntrusted } from '../../contract/policy.ts';
import type { LoadedAgent } from '../../definitions/catalog.ts';

const untrustedServerTools = ({ serverTools = [] }: LoadedAgent): string[] =>
  serverTools.flatMap((tool) =>
    tool.untrusted ? ['name' in tool ? tool.name : 'mcp_server_name' in tool ? tool.mcp_server_name : tool.type] : [],
  ) as string[];

export const readsUntrusted = (agent: LoadedAgent): boolean =>
  agent.tools.some((tool) => tool.untrusted) || untrustedServerTools(agent).length > 0;

/** The untrusted server tools that a reply calls. Code execution calls its parts `bash_code_execution` and the like. */
export function untrustedCallsIn(agent: LoadedAgent, content: Content): string[] {
  const nameOf = ({ type, name, server_name }: Block) =>
    type === 'mcp_tool_use' ? String(server_name) : type === 'server_tool_use' ? String(name) : '';
  const called = blocksOf(content).map(nameOf);
  return untrustedServerTools(agent).filter((name) => called.some((one) => one === name || one.endsWith(`_${name}`)));
}

/**
 * The untrusted tools whose results the model has read by the end of this reply. The workflow marks a result as it
 * comes. The context is searched too, for server tools and for results from before a deploy made their tool untrusted.
 */
export function untrustedRead(
  agent: LoadedAgent,
  marked: string[] | undefined,
  entries: LogEntry<Content>[],
  reply: Content,
) {
  if (!readsUntrusted(agent)) return marked;
  const untrusted = new Set(agent.tools.filter((tool) => tool.untrusted).map(({ name }) => name));
  const inContext = entries.flatMap((entry) => {
    if (entry.type === 'reply') return untrustedCallsIn(agent, entry.content);
    return entry.type === 'call_finished' && entry.attempts > 0 && untrusted.has(entry.tool) ? [entry.tool] : [];
  });
  return joinUntrusted(marked, inContext, untrustedCallsIn(agent, reply));
}
