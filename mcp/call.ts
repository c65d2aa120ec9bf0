import {
  InsufficientScopeError,
  ProtocolError,
  type Tool as RemoteTool,
  SdkHttpError,
} from '@modelcontextprotocol/client';
import { say } from '../contract/sentences.ts';
import type { ToolContext } from '../definitions/tool-context.ts';
import { ToolError } from '../definitions/tool-error.ts';
import { ANSWER_LOST, Connection, untilAborted } from './connection.ts';
import { driftOf, type Pin, pinOf } from './lock-file.ts';
import { isValues, type McpServerOptions, type McpToolOptions } from './options.ts';
import type { Lease, Pool } from './pool.ts';
import { joinText, toBlocks } from './result.ts';

/** One allowed tool of one server. */
export interface Target {
  server: McpServerOptions;
  pool: Pool;
  directory: string;
  remote: string;
  options: McpToolOptions;
  pin: Pin;
  timeoutMs: number;
}

const statusOf = (error: unknown): number | undefined =>
  error instanceof InsufficientScopeError ? 403 : error instanceof SdkHttpError ? error.status : undefined;

export const isDenial = (error: unknown): boolean => [401, 403].includes(statusOf(error) ?? 0);

/** No credentials, no such session, or too many requests: the server refused the request before it ran the tool. */
const wasRefusedUnread = (error: unknown): boolean => isDenial(error) || [404, 429].includes(statusOf(error) ?? 0);

function notSent({ server }: Target, cause: unknown): ToolError {
  if (cause instanceof ToolError) return cause;
  if (isDenial(cause)) return new ToolError(say.mcpDenied(server.name), { cause });
  return new ToolError(say.mcpUnreachable(server.name), { retry: true, cause });
}

async function boundArguments({ options: { bind = {} }, remote }: Target, context: ToolContext) {
  const bound: Record<string, unknown> = {};
  for (const [name, valueFor] of Object.entries(bind)) {
    bound[name] = await valueFor(context);
    // A server may well take a missing customer id to mean every customer.
    if ((bound[name] ?? '') !== '') continue;
    throw new ToolError(say.mcpUnbound(remote), { cause: new Error(`bind.${name} gave no value for this user.`) });
  }
  return bound;
}

async function valuesFor({ server }: Target, { user, credentials, token }: ToolContext) {
  const source = server.headers ?? server.env ?? {};
  const values = typeof source === 'function' ? await source({ user, credentials, token }) : source;
  if (isValues(values)) return values;
  throw new TypeError('The headers or env function must return a plain object whose values are strings.');
}

/**
 * Gets the user's connection, and the server's tools as they are now. The listing also proves the connection, so a
 * restart is noticed before the call is sent, while it is still safe to try again.
 */
async function connect(target: Target, context: ToolContext, signal: AbortSignal): Promise<[Lease, RemoteTool[]]> {
  const { server, pool, directory } = target;
  const values = await untilAborted(signal, valuesFor(target, context));
  const key = JSON.stringify([context.user.tenant, context.user.id, values, directory]);
  for (let isRetry = false; ; isRetry = true) {
    const lease = pool.lease(key, () => new Connection(server, values, directory));
    try {
      return [lease, await lease.connection.list(signal)];
    } catch (cause) {
      // A server that is only slow to start is kept for the next attempt.
      lease.release({ broken: !signal.aborted || lease.connection.isOpen });
      if (lease.reused && !isRetry && !signal.aborted) continue;
      const { stderr } = lease.connection;
      throw stderr ? new Error(`The server wrote: ${stderr}`, { cause }) : cause;
    }
  }
}

/** Binds, connects and checks the pin within half of the timeout, so that a slow start counts as not applied. */
async function prepare(target: Target, context: ToolContext) {
  const signal = AbortSignal.any([context.signal, AbortSignal.timeout(Math.ceil(target.timeoutMs / 2))]);
  const bound = await untilAborted(signal, boundArguments(target, context));
  const [lease, tools] = await connect(target, context, signal);
  const live = tools.find(({ name }) => name === target.remote);
  if (live && driftOf(target.pin, pinOf(live)).length === 0) return { lease, live, bound };
  lease.release();
  const cause = new Error(`"${target.remote}" no longer matches its pin. Review it with \`steadyhand mcp pin\`.`);
  throw new ToolError(say.mcpDrifted(target.remote), { cause });
}

/** Servers report a backend's timeout in the same way as a bad argument, so a write's outcome is then unknown. */
function serverError({ options: { effect, notApplied } }: Target, text: string): ToolError {
  const isDefinite = effect === 'read' || (typeof notApplied === 'function' ? notApplied(text) : notApplied) === true;
  return new ToolError(text, { outcome: isDefinite ? 'not_applied' : 'unknown' });
}

/** Makes one attempt. The workflow handles retries and unknown outcomes, as for any tool. */
export async function callTool(target: Target, input: Record<string, unknown>, context: ToolContext) {
  const { lease, live, bound } = await prepare(target, context).catch((cause: unknown) => {
    throw notSent(target, cause);
  });
  const params = { arguments: { ...input, ...bound }, _meta: { 'steadyhand/idempotencyKey': context.idempotencyKey } };
  const result = await lease.connection
    .call(live, params, context.signal)
    .catch((error: unknown) => {
      if (error instanceof ProtocolError && error.code !== ANSWER_LOST) throw serverError(target, error.message);
      throw wasRefusedUnread(error) ? notSent(target, error) : error;
    })
    .finally(lease.release);
  const blocks = toBlocks(result);
  if (result.isError) throw serverError(target, joinText(blocks));
  return blocks.every((block) => block.type === 'text') ? joinText(blocks) : blocks;
}
