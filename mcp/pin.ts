import { diffLines } from 'diff';
import { SteadyhandError } from '../contract/errors.ts';
import type { Agent } from '../definitions/agent.ts';
import { allAgents } from '../definitions/config.ts';
import { escapeInvisible } from './escape-invisible.ts';
import { listLiveTools, vanishedMessage } from './live-tools.ts';
import { byName, driftOf, type Lock, type Pin, readLock, writeLock } from './lock-file.ts';
import type { McpServerOptions } from './options.ts';
import type { McpToolset } from './server.ts';

export interface Change {
  server: string;
  tool: string;
  change: 'added' | 'changed' | 'removed' | 'unchanged';
  /** The pin, line by line, each behind `+`, `-` or a space. Safe to print. */
  diff: string[];
  /** Where the server's hints and the config's effect disagree. */
  warning?: string;
}

const DIFF_MS = 2_000;

const serversOf = (agents: readonly Agent[]): McpServerOptions[] =>
  [...new Set(allAgents(agents).flatMap((agent) => agent.tools))].flatMap((tool) =>
    'mcp' in tool ? [(tool as McpToolset).mcp] : [],
  );

function render(pin: Pin | undefined): string {
  if (!pin) return '';
  const part = (label: string, text: string) => `${label}:\n${text.replace(/^/gm, '  ')}\n`;
  return [
    `hints (not trusted): ${escapeInvisible(JSON.stringify(pin.hints))}\n`,
    part('description', escapeInvisible(pin.description)),
    part('inputSchema', escapeInvisible(JSON.stringify(pin.inputSchema, null, 2))),
  ].join('');
}

function diffOf(before: Pin | undefined, after: Pin | undefined): string[] {
  const [old, next] = [render(before), render(after)];
  const marked = (mark: string, text: string) =>
    text
      .split('\n')
      .slice(0, -1)
      .map((line) => `${mark} ${line}`);
  const parts = diffLines(old, next, { timeout: DIFF_MS });
  if (!parts) return [...marked('-', old), ...marked('+', next)];
  return parts.flatMap(({ added, removed, value }) => marked(added ? '+' : removed ? '-' : ' ', value));
}

async function currentPins(servers: McpServerOptions[], directory: string): Promise<Lock> {
  const lock: Lock = new Map();
  for (const server of servers) {
    const live = await listLiveTools(server, directory);
    // Two agents may each allow some tools of one server.
    const pins = lock.get(server.name) ?? new Map<string, Pin>();
    lock.set(server.name, pins);
    for (const tool of Object.keys(server.tools)) {
      const pin = live.get(tool);
      if (!pin) throw new SteadyhandError('invalid_definition', vanishedMessage(server, tool, live));
      if (driftOf(pins.get(tool) ?? pin, pin).length > 0) {
        const problem = `Two MCP servers are named "${server.name}", and they differ on "${tool}". Rename one.`;
        throw new SteadyhandError('invalid_definition', problem);
      }
      pins.set(tool, pin);
    }
  }
  return lock;
}

function warningFor(servers: McpServerOptions[], tool: string, { hints }: Pin): string | undefined {
  const effects = servers.map((server) => server.tools[tool]?.effect);
  if (effects.includes('read') && hints.readOnlyHint === false) {
    return 'Its effect is "read", but the server says that it changes things.';
  }
  return effects.includes('idempotent-write') && hints.idempotentHint === false
    ? 'Its effect is "idempotent-write", but the server says that repeating it is not safe.'
    : undefined;
}

/** Pins the allowed tools of every server in a config. If any cannot be pinned, the file is left as it was. */
export async function pinServers(agents: readonly Agent[], directory: string): Promise<Change[]> {
  const servers = serversOf(agents);
  const before = await readLock(directory);
  const after = await currentPins(servers, directory);
  const changes: Change[] = [];
  for (const [server] of byName(new Map([...before, ...after]))) {
    const [old = new Map<string, Pin>(), next = new Map<string, Pin>()] = [before.get(server), after.get(server)];
    const sameName = servers.filter(({ name }) => name === server);
    for (const [tool] of byName(new Map([...old, ...next]))) {
      const [was, now] = [old.get(tool), next.get(tool)];
      const same = was && now && driftOf(was, now).length === 0;
      // A server that only reorders its keys must not churn the file.
      if (same) next.set(tool, was);
      changes.push({
        server: escapeInvisible(server),
        tool: escapeInvisible(tool),
        change: same ? 'unchanged' : !was ? 'added' : now ? 'changed' : 'removed',
        diff: same || !now ? [] : diffOf(was, now),
        warning: now && warningFor(sameName, tool, now),
      });
    }
  }
  if (changes.some(({ change }) => change !== 'unchanged')) await writeLock(directory, after);
  return changes;
}
