import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { ModelClients } from '../../activities/host.ts';
import { isRecord } from '../../contract/content.ts';
import { SteadyhandError } from '../../contract/errors.ts';
import { decodeUtf8 } from '../../contract/utf8.ts';
import type { LoadedAgent } from '../../definitions/catalog.ts';
import { type AnySuite, defineEval } from '../../testing/eval/suite.ts';
import { CommandError, messageOf } from '../failure.ts';
import { findConfig, importFile, loadAgents } from '../load-config.ts';
import type { GlobalOptions } from '../options.ts';

export const SUITE_FOLDER = 'evals';
const SUITE_NAME = /\.eval\.[cm]?[jt]s$/i;

type Exports = { default?: unknown; anthropic?: ModelClients } | undefined;

export interface LoadedSuite {
  suite: AnySuite;
  agents: LoadedAgent[];
  /** The folder of the project's config, or else the suite's own. */
  directory: string;
  /** The export of that name, and the file that has it. */
  anthropic?: { clients: ModelClients; file: string };
}

function suitesAt(path: string): string[] {
  const found = statSync(path, { throwIfNoEntry: false });
  if (found?.isFile()) return [path];
  const names = found ? readdirSync(path, { recursive: true, encoding: 'utf8' }) : [];
  const suites = names.filter((name) => SUITE_NAME.test(name) && !/(^|[\\/])(node_modules[\\/]|\.)/.test(name));
  if (suites.length > 0) return suites.sort().map((name) => join(path, name));
  const problem = found ? `${path} has no *.eval.ts file.` : `There is no ${path}.`;
  throw new CommandError('not_found', `${problem} Name a file that ends with: export default defineEval({ … });`);
}

export const findSuites = (given: string[]): string[] => [
  ...new Set((given.length > 0 ? given : [SUITE_FOLDER]).flatMap((path) => suitesAt(resolve(path.trim())))),
];

/** The config that `--config` names, or else the nearest at or above the suite, within its package. */
function configFor(folder: string, options: GlobalOptions): string | undefined {
  const isTop = dirname(folder) === folder || existsSync(join(folder, 'package.json'));
  return findConfig(options, folder) ?? (isTop ? undefined : configFor(dirname(folder), options));
}

async function importSuite(file: string): Promise<{ suite: AnySuite; module: Exports }> {
  try {
    // Another encoding would load, with garbled messages.
    decodeUtf8(readFileSync(file));
    const module = await importFile<Exports>(file);
    const exported = module?.default ?? module;
    if (isRecord(exported) && 'cases' in exported)
      return { suite: defineEval(exported as unknown as AnySuite), module };
    throw new Error('It does not export a suite. End it with: export default defineEval({ config, cases: […] });');
  } catch (cause) {
    if (messageOf(cause).includes(file)) throw cause;
    const code = cause instanceof SteadyhandError ? cause.code : 'invalid_settings';
    throw new SteadyhandError(code, `${file}: ${messageOf(cause)}`, { cause });
  }
}

export async function loadSuite(file: string, options: GlobalOptions): Promise<LoadedSuite> {
  const { suite, module } = await importSuite(file);
  const configFile = configFor(dirname(file), options);
  const directory = dirname(configFile ?? file);
  const source = module?.anthropic || !configFile ? file : configFile;
  const clients = source === file ? module?.anthropic : (await importFile<Exports>(source))?.anthropic;
  const agents = await loadAgents({ config: suite.config, directory });
  return { suite, agents, directory, anthropic: clients && { clients, file: source } };
}
