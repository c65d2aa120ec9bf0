import { createHash } from 'node:crypto';
import type { Context } from 'hono';
import { z } from 'zod';
import { isTooDeep, SIZES } from '../../contract/sizes.ts';
import type { User } from '../../contract/user.ts';
import { decodeUtf8 } from '../../contract/utf8.ts';
import type { ServerSettings } from '../options.ts';
import type { Streams } from '../streaming/streams.ts';
import type { Lists } from './lists.ts';
import { invalid } from './problem.ts';
import type { RefusedDecisions } from './refused-decisions.ts';

/** One authenticated request. */
export interface Caller extends ServerSettings {
  context: Context;
  user: User;
  streams: Streams;
  lists: Lists;
  refusedDecisions: RefusedDecisions;
}

/** A route's checks and its part of the OpenAPI document come from the same schemas. */
export interface Route<Body = unknown, Query = unknown> {
  method: 'get' | 'post';
  path: string;
  name: string;
  summary: string;
  body?: z.ZodType<Body>;
  /** The body has room for `limits.fileBytes` in base64, on top of `limits.bodyBytes`. */
  takesFiles?: boolean;
  query?: z.ZodType<Query>;
  headers?: Record<string, string>;
  /** By status. Every route can also answer with a problem. */
  responses: Record<number, z.ZodType | { stream: z.ZodType } | null>;
  handle(caller: Caller, input: { id: string; body: Body; query: Query }): Promise<Response> | Response;
}

export const route = <Body, Query>(definition: Route<Body, Query>): Route => definition as Route;

export function parse<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const { success, data, error } = schema.safeParse(value);
  if (success) return data;
  const issues = error.issues.slice(0, 5).map(({ path, message }) => `${z.core.toDotPath(path) || what}: ${message}`);
  throw invalid(`${issues.join('; ')}.`);
}

/** `useChat` sends back a call's arguments, which may be at the limit themselves, inside its messages and parts. */
const BODY_DEPTH = SIZES.jsonDepth + 8;

export async function readJson({ req }: Context): Promise<unknown> {
  const bytes = await req.arrayBuffer();
  let body: unknown;
  try {
    body = JSON.parse(decodeUtf8(bytes));
  } catch {
    throw invalid('The body must be a JSON object, in UTF-8.');
  }
  if (!isTooDeep(body, BODY_DEPTH)) return body;
  throw invalid(`The body is nested too deep. Keep each value in it within ${SIZES.jsonDepth} levels.`);
}

export async function run({ body, query, handle }: Route, caller: Caller): Promise<Response> {
  const { context } = caller;
  const given = Object.entries(context.req.query()).filter(([, value]) => value !== '');
  return handle(caller, {
    id: context.req.param('id')?.trim() ?? '',
    body: body && parse(body, await readJson(context), 'The body'),
    query: query && parse(query, Object.fromEntries(given), 'The query'),
  });
}

/** An id made from a caller's own words. It can collide with nobody else's, nor with one that the runtime makes. */
export const userScopedId = ({ id, tenant }: User, ...words: string[]): string =>
  createHash('sha256')
    .update(JSON.stringify([tenant, id, ...words]))
    .digest('hex')
    .slice(0, 32);

export const IDEMPOTENCY = { 'Idempotency-Key': 'Makes sending the request again harmless.' };

export function idempotentId({ context, user }: Caller, scope: string): string | undefined {
  const key = context.req.header('idempotency-key');
  return key ? userScopedId(user, scope, key) : undefined;
}
