import type { Command } from 'commander';
import { loadConfig } from '../load-config.ts';
import type { GlobalOptions } from '../options.ts';
import { print, printJson } from '../output.ts';

export function addTools(program: Command): void {
  program
    .command('tools')
    .description('print the tools of each agent as a Markdown table, to agree with a client')
    .action((_options, command: Command) => tools(command.optsWithGlobals()));
}

async function tools(options: GlobalOptions): Promise<void> {
  const [{ config, directory }, { loadCatalog }, { toMarkdown, toolTables }] = await Promise.all([
    loadConfig(options),
    import('../../definitions/catalog.ts'),
    import('../check/tool-table.ts'),
  ]);
  const catalog = await loadCatalog(config.agents, directory);
  await catalog.close();
  const agents = toolTables([...catalog.agents.values()]);
  if (options.json) printJson({ agents });
  else print(agents.map(toMarkdown).join('\n\n'));
}
