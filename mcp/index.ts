export type { McpServerOptions, McpToolOptions } from './options.ts';
export { mcpServer } from './server.ts';
