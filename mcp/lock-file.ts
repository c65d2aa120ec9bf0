import { readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Tool as RemoteTool } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { SteadyhandError } from '../contract/errors.ts';
import { decodeUtf8 } from '../contract/utf8.ts';
import { escapeInvisible } from './escape-invisible.ts';

export const LOCK_FILE = 'steadyhand.lock.json';
const VERSION = 1;

const object = z.record(z.string(), z.unknown());
const pinSchema = z.object({ description: z.string(), inputSchema: object, hints: object.default({}) });
const lockSchema = z.object({
  version: z.literal(VERSION),
  servers: z.record(z.string(), z.object({ tools: z.record(z.string(), pinSchema) })),
});

/** What was reviewed of one tool. */
export type Pin = z.output<typeof pinSchema>;

/** Pins by server, then by the server's name for the tool. */
export type Lock = Map<string, Map<string, Pin>>;

export const pinOf = ({ description = '', inputSchema, annotations = {} }: RemoteTool): Pin => ({
  description,
  inputSchema,
  hints: annotations,
});

/** The parts that differ. The order of an object's keys is no difference. */
export const driftOf = (pinned: Pin, live: Pin): string[] =>
  (['description', 'inputSchema', 'hints'] as const).filter((part) => !isDeepStrictEqual(pinned[part], live[part]));

/** A file that does not exist pins nothing. */
export async function readLock(directory: string): Promise<Lock> {
  const path = join(directory, LOCK_FILE);
  const unusable = (problem: string, fix = 'Restore it, or delete it and run `steadyhand mcp pin`.') =>
    new SteadyhandError('invalid_settings', escapeInvisible(`${path} ${problem}. ${fix}`));
  let json: unknown;
  try {
    json = JSON.parse(decodeUtf8(await readFile(path)));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return new Map();
    throw unusable(`cannot be read as JSON in UTF-8: ${(error as Error).message.replace(/\.$/, '')}`);
  }
  if (z.object({ version: z.number().gt(VERSION) }).safeParse(json).success) {
    throw unusable('was written by a newer Steadyhand', 'Upgrade this one.');
  }
  const { data, error } = lockSchema.safeParse(json);
  if (error) throw unusable(`is not a lock file: ${error.issues[0]?.path.join('.')}: ${error.issues[0]?.message}`);
  return new Map(Object.entries(data.servers).map(([name, { tools }]) => [name, new Map(Object.entries(tools))]));
}

export const byName = <T>(entries: Iterable<[string, T]>): [string, T][] =>
  [...entries].sort(([a], [b]) => (a < b ? -1 : 1));

/** Servers and tools are sorted. A schema keeps its order, because the model writes arguments in that order. */
export async function writeLock(directory: string, lock: Lock): Promise<void> {
  const servers = byName(lock).map(([name, tools]) => [name, { tools: Object.fromEntries(byName(tools)) }]);
  const text = JSON.stringify({ version: VERSION, servers: Object.fromEntries(servers) }, null, 2);
  const path = join(directory, LOCK_FILE);
  const draft = `${path}.${process.pid}.tmp`;
  await writeFile(draft, `${escapeInvisible(text)}\n`);
  await rename(draft, path);
}
