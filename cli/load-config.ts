import { isUtf8 } from 'node:buffer';
import { readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { ModelClients } from '../activities/host.ts';
import { SteadyhandError } from '../contract/errors.ts';
import type { LoadedAgent } from '../definitions/catalog.ts';
import type { Config } from '../definitions/config.ts';
import type { Tool } from '../definitions/tool.ts';
import type { Authenticate, ServerOptions } from '../server/options.ts';
import { messageOf } from './failure.ts';
import type { GlobalOptions } from './options.ts';
import { warn } from './output.ts';

export interface LoadedConfig {
  config: Config;
  /** The config's folder, which holds `steadyhand.lock.json` and `.steadyhand/`. */
  directory: string;
  /** The file's export of that name, for the HTTP API. */
  authenticate?: Authenticate;
  messageContext?: ServerOptions['messageContext'];
  branding?: ServerOptions['branding'];
  /** The file's export of that name: a client for Bedrock, Vertex, Foundry or a gateway, or a function of the user. */
  anthropic?: ModelClients;
}

type Exports =
  | (Partial<Config> & { default?: Config } & Pick<
        LoadedConfig,
        'authenticate' | 'messageContext' | 'branding' | 'anthropic'
      >)
  | undefined;

const NAMES = ['ts', 'mts', 'js', 'mjs', 'cjs'].map((extension) => `steadyhand.config.${extension}`);

const invalid = (message: string, cause?: unknown) => new SteadyhandError('invalid_settings', message, { cause });

const isFile = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isFile() === true;

/** The file that `--config` names, or else the one in the folder, if there is one. */
export function findConfig({ config }: Pick<GlobalOptions, 'config'>, folder = '.'): string | undefined {
  if (config !== undefined) {
    if (isFile(config)) return resolve(config);
    throw invalid(`There is no file ${resolve(config)}. Give --config the path of your config.`);
  }
  const [found, ...others] = NAMES.map((name) => join(folder, name)).filter(isFile);
  if (others.length === 0) return found && resolve(found);
  throw invalid(`There are several configs here: ${[found, ...others].join(', ')}. Choose one with --config.`);
}

/** Runs a TypeScript or JavaScript file of the user's, and gives its exports. */
export async function importFile<Module>(file: string): Promise<Module> {
  const { createJiti } = await import('jiti');
  // Node loads the library itself, so the file and the CLI share one copy of it.
  const jiti = createJiti(file, { nativeModules: ['steadyhand'], tsconfigPaths: true });
  return jiti.import<Module>(file).catch((cause: unknown) => {
    if (cause instanceof SteadyhandError) throw cause;
    throw invalid(`${file} could not be loaded: ${messageOf(cause)}`, cause);
  });
}

export async function loadConfig(options: Pick<GlobalOptions, 'config' | 'json'>): Promise<LoadedConfig> {
  const file = findConfig(options);
  if (!file) {
    const fix = 'Create one with `steadyhand init`, or name yours with --config.';
    throw invalid(`There is no steadyhand.config.ts in ${process.cwd()}. ${fix}`);
  }
  if (!isUtf8(readFileSync(file)))
    warn('invalid_settings', `${file} is not UTF-8 text, so its accents are garbled. Save it as UTF-8.`, options);
  const [module, { defineConfig }] = await Promise.all([importFile<Exports>(file), import('../definitions/config.ts')]);
  const exported = module?.default ?? module;
  if (exported?.agents === undefined) {
    throw invalid(`${file} does not export a config. End it with: export default defineConfig({ agents: […] });`);
  }
  return {
    config: defineConfig(exported as Config),
    directory: dirname(file),
    authenticate: module?.authenticate,
    messageContext: module?.messageContext,
    branding: module?.branding,
    anthropic: module?.anthropic,
  };
}

/** Every agent that a worker would have, sub-agents included, with the tools of its MCP servers. */
export async function loadAgents({ config, directory }: LoadedConfig): Promise<LoadedAgent[]> {
  const { loadCatalog } = await import('../definitions/catalog.ts');
  const catalog = await loadCatalog(config.agents, directory);
  await catalog.close();
  return [...catalog.agents.values()];
}

export const loadTools = async (loaded: LoadedConfig): Promise<Tool[]> =>
  (await loadAgents(loaded)).flatMap((agent) => agent.tools);
