import { setTimeout as sleep } from 'node:timers/promises';
import type { ConnectionLike } from '@temporalio/client';
import { SteadyhandError } from '../contract/errors.ts';
import { SEARCH_ATTRIBUTES, type SearchAttributeName } from '../contract/names.ts';
import { explain, GRPC, grpcFailure } from '../temporal/failures.ts';
import type { Settings } from '../temporal/settings.ts';

const INDEXED_TYPE = { Keyword: 2, KeywordList: 7 } as const;
const NAMES = Object.keys(SEARCH_ATTRIBUTES) as SearchAttributeName[];
const PROPAGATION = { tries: 60, everyMs: 500 };

/** Asks by way of a search, which needs no operator rights and so works on Temporal Cloud too. */
async function areUsable(connection: ConnectionLike, settings: Settings, names: string[]): Promise<boolean> {
  const query = names.map((name) => `${name} = 'none'`).join(' AND ');
  try {
    await connection.workflowService.listWorkflowExecutions({ namespace: settings.namespace, query, pageSize: 1 });
    return true;
  } catch (error) {
    if (grpcFailure(error)?.code === GRPC.invalidArgument) return false;
    throw explain(error, settings);
  }
}

export async function missingSearchAttributes(
  connection: ConnectionLike,
  settings: Settings,
): Promise<SearchAttributeName[]> {
  if (await areUsable(connection, settings, NAMES)) return [];
  const usable = await Promise.all(NAMES.map((name) => areUsable(connection, settings, [name])));
  return NAMES.filter((_, index) => !usable[index]);
}

const shellWord = (text: string): string => (/^[\w.-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);

export function registrationCommands(names: SearchAttributeName[], { namespace }: Settings): string {
  const own = names.map((name) => `--name ${name} --type ${SEARCH_ATTRIBUTES[name]}`).join(' ');
  const cloud = names.map((name) => `--search-attribute ${name}=${SEARCH_ATTRIBUTES[name]}`).join(' ');
  return [
    `  temporal operator search-attribute create --namespace ${shellWord(namespace)} ${own}`,
    'or, on Temporal Cloud:',
    `  tcld namespace search-attributes add --namespace ${shellWord(namespace)} ${cloud}`,
  ].join('\n');
}

/** Without the search attributes, every conversation would be stuck at its first workflow task. */
export async function ensureSearchAttributes(connection: ConnectionLike, settings: Settings): Promise<void> {
  const missing = await missingSearchAttributes(connection, settings);
  if (missing.length === 0) return;
  const searchAttributes = Object.fromEntries(missing.map((name) => [name, INDEXED_TYPE[SEARCH_ATTRIBUTES[name]]]));
  const refusal = await connection.operatorService
    .addSearchAttributes({ namespace: settings.namespace, searchAttributes })
    .then(
      () => undefined,
      (error: unknown) => error,
    );
  // Another worker may be registering them at this moment, which fails this request and does no harm.
  const raced = [GRPC.alreadyExists, GRPC.unavailable].some((code) => code === grpcFailure(refusal)?.code);
  for (let tries = refusal && !raced ? 1 : PROPAGATION.tries; tries > 0; tries--) {
    if (await areUsable(connection, settings, NAMES)) return;
    await sleep(PROPAGATION.everyMs);
  }
  const why = grpcFailure(refusal)?.details ?? 'they did not appear';
  throw new SteadyhandError(
    'no_search_attributes',
    `Steadyhand's search attributes could not be registered (${why}). Run this once:\n${registrationCommands(missing, settings)}`,
    { cause: refusal },
  );
}
