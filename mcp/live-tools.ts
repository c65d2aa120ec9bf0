import { SteadyhandError } from '../contract/errors.ts';
import { cut } from '../contract/sizes.ts';
import { isDenial } from './call.ts';
import { Connection } from './connection.ts';
import { escapeInvisible } from './escape-invisible.ts';
import { driftOf, LOCK_FILE, type Pin, pinOf, readLock } from './lock-file.ts';
import type { McpServerOptions } from './options.ts';
import { pinnedSchema } from './pinned-tool.ts';

export interface PinProblem {
  code: 'mcp-unpinned' | 'mcp-drifted' | 'mcp-vanished' | 'mcp-unreachable' | 'mcp-lock-file' | 'mcp-unusable-schema';
  tool: string;
  message: string;
}

const LIST_TIMEOUT_MS = 60_000;

function reasonOf(error: unknown): string {
  const { message, cause } = error as Error;
  return cut(cause instanceof Error ? `${message} (${cause.message})` : message, 300);
}

/** Every tool that the server offers now, asked on behalf of no user. */
export async function listLiveTools(server: McpServerOptions, directory: string): Promise<Map<string, Pin>> {
  const fixed = server.headers ?? server.env;
  const connection = new Connection(server, server.pinWith ?? (typeof fixed === 'object' ? fixed : {}), directory);
  try {
    const tools = await connection.list(AbortSignal.timeout(LIST_TIMEOUT_MS));
    // Of two tools with one name, a call is checked against the first.
    return new Map(tools.toReversed().map((tool) => [tool.name, pinOf(tool)]));
  } catch (cause) {
    const fix = isDenial(cause)
      ? 'Give it pinWith, with headers that may list its tools.'
      : `Check its ${server.url === undefined ? 'command, args and env' : 'url, and that it is running'}.`;
    const wrote = connection.stderr.trim() && ` It wrote: ${JSON.stringify(connection.stderr.trim())}`;
    const problem = `MCP server "${server.name}" did not list its tools: ${JSON.stringify(reasonOf(cause))}.`;
    throw new SteadyhandError('invalid_settings', escapeInvisible(`${problem} ${fix}${wrote}`));
  } finally {
    await connection.close();
  }
}

export const unpinnedMessage = (server: McpServerOptions, remote: string): string =>
  `Tool "${remote}" of MCP server "${server.name}" is not in ${LOCK_FILE}. Run \`steadyhand mcp pin\`, and review what it writes.`;

export const vanishedMessage = (server: McpServerOptions, remote: string, live: Map<string, Pin>): string =>
  escapeInvisible(
    `MCP server "${server.name}" has no tool "${remote}". Remove it from tools, or use one of: ${cut(JSON.stringify([...live.keys()].sort()), 2_000)}.`,
  );

export async function review(server: McpServerOptions, directory: string): Promise<PinProblem[]> {
  const problems: PinProblem[] = [];
  const reportAs = (code: PinProblem['code']) => (error: Error) =>
    void problems.push({ code, tool: server.name, message: error.message });
  const lock = await readLock(directory).catch(reportAs('mcp-lock-file'));
  const live = await listLiveTools(server, directory).catch(reportAs('mcp-unreachable'));
  for (const [tool, options] of Object.entries(server.tools)) {
    const [pinned, now] = [lock?.get(server.name)?.get(tool), live?.get(tool)];
    const drift = pinned && now ? driftOf(pinned, now) : [];
    const schema = pinned && pinnedSchema({ server, remote: tool, options, pin: pinned });
    if (schema && 'problem' in schema) problems.push({ code: 'mcp-unusable-schema', tool, message: schema.problem });
    if (live && !now) {
      problems.push({ code: 'mcp-vanished', tool, message: vanishedMessage(server, tool, live) });
    } else if (lock && !pinned) {
      problems.push({ code: 'mcp-unpinned', tool, message: unpinnedMessage(server, tool) });
    } else if (drift.length > 0) {
      const problem = `Tool "${tool}" of MCP server "${server.name}" has changed its ${drift.join(' and ')} since it was pinned`;
      const message = `${problem}, so its calls are refused. Review the change with \`steadyhand mcp pin\`.`;
      problems.push({ code: 'mcp-drifted', tool, message });
    }
  }
  return problems;
}
