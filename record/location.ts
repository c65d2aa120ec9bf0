import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { SteadyhandError } from '../contract/errors.ts';

/** `shown` has no credentials. */
export type Location = { shown: string } & ({ dialect: 'sqlite'; path: string } | { dialect: 'postgres'; url: string });

const FORMS = 'Use "postgres://user:password@host/database" or "file:steadyhand.db".';

function sqliteAt(url: string): Location {
  const path = /^file:\/\//i.test(url) ? fileURLToPath(url) : url.slice('file:'.length);
  if (path === '' || path.startsWith(':memory:')) throw new Error('A file needs a name.');
  return { dialect: 'sqlite', path: resolve(path), shown: `file:${resolve(path)}` };
}

function postgresAt(url: string): Location {
  // With a socket's folder in `?host=`, a user can stand before an empty host, which `URL` does not accept.
  const { host, pathname } = new URL(url.replace(/^([^/]+\/\/)[^/]*@\//, '$1/'));
  return { dialect: 'postgres', url, shown: `postgres://${host}${pathname}` };
}

/** Errors never repeat the URL, which may hold a password. */
export function locate(given: unknown): Location {
  const url = typeof given === 'string' ? given.trim() : '';
  if (url === '') {
    const message = `The record has no URL. Give sqlRecord a url, or set STEADYHAND_RECORD_URL. ${FORMS}`;
    throw new SteadyhandError('invalid_settings', message);
  }
  try {
    if (/^file:/i.test(url)) return sqliteAt(url);
    if (/^postgres(ql)?:\/\//i.test(url)) return postgresAt(url);
  } catch {}
  throw new SteadyhandError(
    'invalid_settings',
    `The record's URL cannot be read. ${FORMS} Percent-encode any / ? or # in a password.`,
  );
}
