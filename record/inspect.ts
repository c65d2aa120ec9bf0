import { existsSync } from 'node:fs';
import { Kysely } from 'kysely';
import { dialectFor } from './drivers.ts';
import type { Location } from './location.ts';
import { FORMAT_VERSION, storedVersion } from './migrations.ts';
import type { Tables } from './schema.ts';

/** Says how the record stands, and neither makes nor migrates it. */
export async function inspect(location: Location): Promise<string> {
  const empty = `${location.shown} is empty. The first worker makes its tables.`;
  if (location.dialect === 'sqlite' && !existsSync(location.path)) return empty;
  const db = new Kysely<Tables>({ dialect: await dialectFor(location) });
  const version = await storedVersion(db, location).finally(() => db.destroy());
  if (version === 0) return empty;
  const next = version < FORMAT_VERSION ? ` Its next use migrates it to ${FORMAT_VERSION}.` : '';
  return `${location.shown} answers, and has format ${version}.${next}`;
}
