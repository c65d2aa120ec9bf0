import { SteadyhandError } from '../contract/errors.ts';
import type { Toolset } from '../definitions/tool.ts';
import { review, unpinnedMessage } from './live-tools.ts';
import { readLock } from './lock-file.ts';
import { checkOptions, type McpServerOptions } from './options.ts';
import { pinnedTool } from './pinned-tool.ts';
import { Pool } from './pool.ts';

export interface McpToolset extends Toolset {
  mcp: McpServerOptions;
}

/** The allowed tools of an MCP server, for an agent's `tools`. Nothing connects until one is called. */
export function mcpServer(server: McpServerOptions): Toolset {
  const pool = new Pool(checkOptions(server));
  const toolset: McpToolset = {
    kind: 'toolset',
    name: server.name,
    mcp: server,
    onlyReads: Object.values(server.tools).every(({ effect }) => effect === 'read'),
    async load({ directory }) {
      const pins = (await readLock(directory)).get(server.name);
      return Object.entries(server.tools).map(([remote, options]) => {
        const pin = pins?.get(remote);
        if (!pin)
          throw new SteadyhandError('invalid_definition', `${unpinnedMessage(server, remote)} Looked in: ${directory}`);
        return pinnedTool({ server, pool, directory, remote, options, pin });
      });
    },
    review: ({ directory }) => review(server, directory),
    close: () => pool.close(),
  };
  return toolset;
}
