import type { Command } from 'commander';
import type { Change } from '../../mcp/pin.ts';
import { loadConfig } from '../load-config.ts';
import type { GlobalOptions } from '../options.ts';
import { print, printJson } from '../output.ts';

export function addMcp(program: Command): void {
  program
    .command('mcp')
    .description("work with the config's MCP servers")
    .command('pin')
    .description('show what changed in the allowed tools, and write them to steadyhand.lock.json')
    .action((_options, command: Command) => pin(command.optsWithGlobals()));
}

const describe = ({ server, tool, change, diff, warning }: Change): string =>
  [`${server}: ${tool} (${change})`, ...diff, ...(warning ? [`Warning: ${warning}`] : [])].join('\n');

async function pin(options: GlobalOptions): Promise<void> {
  const [{ config, directory }, { pinServers }] = await Promise.all([loadConfig(options), import('../../mcp/pin.ts')]);
  const changes = await pinServers(config.agents, directory);
  if (options.json) return printJson({ changes });
  if (changes.length === 0) return print('The config has no MCP servers, so there is nothing to pin.');
  const ending = changes.every(({ change }) => change === 'unchanged')
    ? 'steadyhand.lock.json is up to date.'
    : 'Wrote steadyhand.lock.json. The model will read this text: review it, commit it, and restart your workers.';
  print([...changes.map(describe), ending].join('\n\n'));
}
