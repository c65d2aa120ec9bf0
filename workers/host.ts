import Anthropic from '@anthropic-ai/sdk';
import type { Host, ModelClient } from '../activities/host.ts';
import { ContextCache } from '../activities/model/context-cache.ts';
import { SteadyhandError } from '../contract/errors.ts';
import { loadCatalog } from '../definitions/catalog.ts';
import { CONFIG_OPTIONS, type Config, defineConfig } from '../definitions/config.ts';
import { type ConnectionOptions, resolveSettings } from '../temporal/settings.ts';

export interface HostOptions extends Config, ConnectionOptions {
  /** Default: `new Anthropic()`. The Bedrock, Vertex and Foundry clients fit too. */
  anthropic?: ModelClient;
  /** Where `steadyhand.lock.json` is. Default: the working directory. */
  directory?: string;
}

export const HOST_OPTIONS = [...CONFIG_OPTIONS, 'temporal', 'encryptionKeys', 'tokenKeys', 'anthropic', 'directory'];

export async function defaultModelClient(): Promise<Anthropic> {
  const client = new Anthropic();
  // Building a request resolves the credentials, wherever the SDK finds them, and sends nothing to the API.
  await client.buildRequest({ method: 'post', path: '/v1/messages' }).catch((cause: unknown) => {
    const fix = 'Set ANTHROPIC_API_KEY, in the environment or in .env, or give createWorker an `anthropic` client.';
    throw new SteadyhandError('no_api_key', `There is no key for the Claude API. ${fix}`, { cause });
  });
  return client;
}

export async function createHost(options: HostOptions): Promise<Host> {
  const config = defineConfig(
    Object.fromEntries(CONFIG_OPTIONS.map((key) => [key, options[key]])) as unknown as Config,
  );
  return {
    config,
    settings: resolveSettings(options, 'worker'),
    anthropic: options.anthropic ?? (await defaultModelClient()),
    catalog: await loadCatalog(config.agents, options.directory ?? process.cwd()),
    contexts: new ContextCache(),
  };
}
