import type { LoadedAgent } from '../../definitions/catalog.ts';
import type { Host } from '../host.ts';
import { readsUntrusted, serverToolName, whichAreCalled } from './untrusted.ts';

/** Whether the agent, or any below it, can read what outsiders wrote. */
function mayReadUntrusted(host: Host, name: string, seen = new Set<string>()): boolean {
  if (seen.has(name)) return false;
  seen.add(name);
  const agent = host.catalog.agents.get(name);
  if (!agent || readsUntrusted(agent)) return true;
  return agent.tools.some(({ subAgent }) => subAgent && mayReadUntrusted(host, subAgent.name, seen));
}

/** Of the tools whose results were imported, those that the agent lacks or does not trust. */
export function untrustedAmong(host: Host, { tools, serverTools = [] }: LoadedAgent, imported: string[]): string[] {
  const trustedOnServer = serverTools.filter(({ untrusted }) => !untrusted).map(serverToolName);
  return imported.filter((name) => {
    const tool = tools.find((one) => one.name === name);
    if (tool) return tool.untrusted || (tool.subAgent && mayReadUntrusted(host, tool.subAgent.name));
    // Only code execution has parts with names of their own. Any other name that ends like a server tool's is unknown.
    const candidates = trustedOnServer.filter((one) => one === name || one === 'code_execution');
    return whichAreCalled(candidates, [{ type: 'server_tool_use', name }]).length === 0;
  });
}
