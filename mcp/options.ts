import type { Duration } from '@temporalio/common';
import { isRecord } from '../contract/content.ts';
import { Checks } from '../definitions/checks.ts';
import { defineTool, type ToolOptions } from '../definitions/tool.ts';
import type { ToolContext } from '../definitions/tool-context.ts';

/** One allowed tool of an MCP server. It takes the options of `defineTool` but `inputSchema` and `run`. */
export interface McpToolOptions extends Omit<ToolOptions, 'name' | 'description' | 'run'> {
  /** What the model calls it. Default: the server's name for it, with `_` for characters that the API forbids. */
  name?: string;
  /** Read by the model in place of the pinned description. */
  description?: string;
  /**
   * Arguments that the model neither sees nor sets: `{ customerId: ({ user }) => user.id }`. A call whose bound value
   * is missing or empty is refused.
   */
  bind?: Record<string, (context: ToolContext) => unknown>;
  /** For a write: which of the server's errors surely changed nothing. Default: none, so the outcome is unknown. */
  notApplied?: boolean | ((errorText: string) => boolean);
}

/** Headers, or environment variables. One that is undefined is left out. */
export type Values = Record<string, string | undefined>;

/**
 * Fixed values, or a function that runs on the worker for each call. Values from `credentials()` and `token()` are
 * masked if the server repeats them. Fixed ones are not.
 */
type ForUser = Values | ((context: Pick<ToolContext, 'user' | 'credentials' | 'token'>) => Values | Promise<Values>);

interface SharedOptions {
  /** Its entry in `steadyhand.lock.json`. */
  name: string;
  /** The only tools that the model gets, by the server's names for them. */
  tools: Record<string, McpToolOptions>;
  /** An outsider can write what any of its tools returns. A tool's own `untrusted` overrides this. */
  untrusted?: boolean;
  /**
   * The headers or environment for `steadyhand mcp pin` and `steadyhand check`, which act for no user. Default:
   * `headers` or `env`, unless that is a function.
   */
  pinWith?: Values;
  /** An unused connection closes after this long. Default: 5 minutes. */
  idleTimeout?: Duration;
  /** Unused connections beyond this many close at once, oldest first. Default: 10 processes, or 200 over HTTP. */
  maxIdleConnections?: number;
}

export interface StdioOptions extends SharedOptions {
  /** Run without a shell, in the config's directory, once for each user. */
  command: string;
  args?: readonly string[];
  /** All of its environment, but for `PATH`, and on Windows `PATHEXT`, `COMSPEC` and `SYSTEMROOT`. */
  env?: ForUser;
  url?: never;
  headers?: never;
}

export interface HttpOptions extends SharedOptions {
  /** A Streamable HTTP endpoint. */
  url: string | URL;
  headers?: ForUser;
  command?: never;
  args?: never;
  env?: never;
}

/** A stdio server by its `command`, or a Streamable HTTP server by its `url`. */
export type McpServerOptions = StdioOptions | HttpOptions;

/** Stands in for a schema that is not known yet, or cannot be used. */
export const ANY_ARGUMENTS = { type: 'object', additionalProperties: {} };

const SHARED = ['name', 'tools', 'untrusted', 'pinWith', 'idleTimeout', 'maxIdleConnections'];

export const isValues = (values: unknown): values is Values =>
  isRecord(values) &&
  !(Symbol.iterator in values) &&
  Object.values(values).every((value) => value === undefined || typeof value === 'string');

/** MCP allows names, such as `files.read`, that the Messages API does not. */
export const modelName = (remote: string, { name }: McpToolOptions): string =>
  name ?? remote.replace(/[^\w-]/g, '_').slice(0, 64);

function checkAddress({ url, command, args = [] }: McpServerOptions, checks: Checks): void {
  if (url === undefined) {
    if (typeof command !== 'string' || command.trim() === '') checks.fail('has an invalid command. Name a program.');
    if (Array.isArray(args) && args.every((arg) => typeof arg === 'string')) return;
    checks.fail('has invalid args. Give a list of strings.');
  }
  const parsed = URL.canParse(String(url)) ? new URL(url) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol))
    checks.fail('has an invalid url. Start it with https:// or http://.');
  if (parsed.username || parsed.password) checks.fail('has credentials in its url. Send them in headers.');
}

function checkTool(remote: string, options: McpToolOptions, checks: Checks): void {
  if (!isRecord(options as unknown)) checks.fail(`needs options for "${remote}", such as { effect: "read" }.`);
  const { bind = {}, notApplied = false, ...rest } = options;
  const own = ['run', 'inputSchema'].find((option) => option in rest);
  if (own) checks.fail(`sets ${own} for "${remote}", which comes from the server. Remove it.`);
  if (!isRecord(bind) || Object.values(bind).some((value) => typeof value !== 'function')) {
    checks.fail(`has an invalid bind for "${remote}". Give functions: { customerId: ({ user }) => user.id }.`);
  }
  if (!['boolean', 'function'].includes(typeof notApplied)) {
    checks.fail(`has an invalid notApplied for "${remote}". Give true, or a function of the error's text.`);
  }
  checks.functions(Object.fromEntries(Object.entries(bind).map(([name, valueFor]) => [`bind.${name}`, valueFor])));
  if (typeof notApplied === 'function') checks.functions({ notApplied });
  // The schema is not known before the lock file is read. Every other mistake can be reported now.
  defineTool({
    description: remote,
    ...rest,
    strict: false,
    name: modelName(remote, options),
    inputSchema: ANY_ARGUMENTS,
    run() {},
  });
}

export function checkOptions(options: McpServerOptions): { idleMs: number; maxIdle: number } {
  const checks: Checks = new Checks(`MCP server ${JSON.stringify(options?.name ?? '')}`);
  if ((options?.url === undefined) === (options?.command === undefined)) {
    checks.fail('needs either a command, to run it here, or a url, to reach it over HTTP.');
  }
  const overHttp = options.url !== undefined;
  const given = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
  checks.keys(given, [...SHARED, ...(overHttp ? ['url', 'headers'] : ['command', 'args', 'env'])]);
  checks.name(options.name);
  checkAddress(options, checks);
  if (typeof (options.untrusted ?? false) !== 'boolean') checks.fail('has an invalid untrusted. Use true or false.');
  for (const option of ['headers', 'env', 'pinWith'] as const) {
    const values = options[option] ?? {};
    if (typeof values === 'function') checks.functions({ [option]: values });
    if (isValues(values) || (typeof values === 'function' && option !== 'pinWith')) continue;
    checks.fail(`has an invalid ${option}. Give a plain object whose values are strings.`);
  }
  if (!isRecord(options.tools) || Object.keys(options.tools).length === 0) {
    checks.fail('allows no tools. Name each one with its effect: tools: { lookup: { effect: "read" } }.');
  }
  for (const [remote, tool] of Object.entries(options.tools)) checkTool(remote, tool, checks);
  return {
    idleMs: Math.min(checks.duration('idleTimeout', options.idleTimeout ?? '5 minutes'), 2 ** 31 - 1),
    maxIdle: checks.count('maxIdleConnections', options.maxIdleConnections ?? (overHttp ? 200 : 10), 0),
  };
}
