import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../contract/content.ts';
import { decodeUtf8 } from '../contract/utf8.ts';
import { CommandError, messageOf } from './failure.ts';

type Section = Record<string, string | undefined>;

interface Manifest {
  version?: string;
  scripts?: Section;
  dependencies?: Section;
  devDependencies?: Section;
  peerDependencies?: Section;
}

export const PACKAGE_ROOT = dirname(createRequire(import.meta.url).resolve('steadyhand/package.json'));

const SCRIPTS = {
  dev: 'steadyhand dev',
  check: 'steadyhand check',
  eval: 'steadyhand eval --max-dollars 1',
  typecheck: 'tsc',
  test: 'jiti test/index.ts',
};

function read(folder: string): { manifest: Manifest; text: string } | undefined {
  const file = join(folder, 'package.json');
  if (!existsSync(file)) return undefined;
  try {
    const text = decodeUtf8(readFileSync(file));
    const manifest: unknown = JSON.parse(text.trim());
    if (isRecord(manifest)) return { manifest, text };
    throw new Error('it does not hold an object');
  } catch (error) {
    throw new CommandError(
      'invalid_settings',
      `${file} cannot be used: ${messageOf(error).replace(/\.$/, '')}. Repair it, and run init again.`,
    );
  }
}

/** Where this copy came from, so that a project made from a tarball, a git URL or a checkout installs the same one. */
function ownSource(version: string | undefined): string {
  if (basename(dirname(PACKAGE_ROOT)) !== 'node_modules') return `file:${PACKAGE_ROOT}`;
  const installer = resolve(PACKAGE_ROOT, '../..');
  const { dependencies, devDependencies } = read(installer)?.manifest ?? {};
  const source = dependencies?.steadyhand ?? devDependencies?.steadyhand ?? `^${version}`;
  return source.startsWith('file:') ? `file:${resolve(installer, source.slice('file:'.length))}` : source;
}

/** The project's package.json. One that exists only gains what it lacks. */
export function projectManifest(folder: string): { text: string; change: 'created' | 'extended' | 'kept' } {
  const own = read(PACKAGE_ROOT)?.manifest ?? {};
  const existing = read(folder);
  const given = existing?.manifest ?? {};
  const declared = { ...given.dependencies, ...given.devDependencies };
  const lacking = (wanted: Section) =>
    Object.fromEntries(Object.entries(wanted).filter(([name]) => !(name in declared)));

  // A bare `npm install` writes only dependencies. Anywhere else, `type` would change how the project's code loads.
  const isNew = Object.keys(given).every((key) => /dependencies$/i.test(key));
  const name =
    basename(folder)
      .toLowerCase()
      .replace(/[^a-z\d]+/g, '-')
      .replace(/^-|-$/g, '') || 'agent';
  const scripts = { ...SCRIPTS, ...given.scripts };
  if (/^echo .*no test specified/.test(scripts.test)) scripts.test = SCRIPTS.test;
  const manifest = {
    // A package named like the library would import itself.
    ...(isNew && { name: name === 'steadyhand' ? 'agent' : name, private: true, type: 'module' }),
    ...given,
    scripts,
    dependencies: {
      ...given.dependencies,
      ...lacking({ steadyhand: ownSource(own.version), zod: own.peerDependencies?.zod }),
    },
    devDependencies: {
      ...given.devDependencies,
      ...lacking({
        '@types/node': own.devDependencies?.['@types/node'],
        jiti: own.dependencies?.jiti,
        typescript: own.devDependencies?.typescript,
      }),
    },
  };
  const indent = /^[ \t]+/m.exec(existing?.text ?? '')?.[0] ?? 2;
  const change = !existing ? 'created' : isDeepStrictEqual(manifest, given) ? 'kept' : 'extended';
  return { text: `${JSON.stringify(manifest, null, indent)}\n`, change };
}
