import type { DataConverter, TLSConfig } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { SteadyhandError } from '../contract/errors.ts';
import { DEFAULT_TASK_QUEUE } from '../contract/names.ts';
import { KeyRing } from './keys.ts';

/** What is left out comes from Temporal's usual variables (`TEMPORAL_ADDRESS` and so on) and its config file. */
export interface TemporalOptions {
  address?: string;
  namespace?: string;
  /** Default: `TEMPORAL_TASK_QUEUE`, or `steadyhand`. */
  taskQueue?: string;
  apiKey?: string;
  tls?: TLSConfig | boolean;
  /** Your own codecs, converters and external storage. Give the same to every client and worker. */
  dataConverter?: DataConverter;
}

/** The options that a client and a worker share. */
export interface ConnectionOptions {
  temporal?: TemporalOptions;
  /** `id:base64[,id:base64…]`, for sealing sign-in tokens. Default: `STEADYHAND_TOKEN_KEYS`. */
  tokenKeys?: string;
}

export interface Settings {
  connection: Pick<TemporalOptions, 'apiKey' | 'tls'> & { address: string; metadata?: Record<string, string> };
  namespace: string;
  taskQueue: string;
  dataConverter: DataConverter;
  tokenKeys: KeyRing;
}

const firstSet = (...values: (string | undefined)[]): string | undefined =>
  values.map((value) => value?.trim()).find(Boolean);

export function resolveSettings({ temporal = {}, tokenKeys }: ConnectionOptions): Settings {
  const usual = loadUsualSettings();
  const { address, apiKey, tls, metadata } = usual.connectionOptions;
  return {
    connection: {
      address: firstSet(temporal.address, address) ?? 'localhost:7233',
      apiKey: firstSet(temporal.apiKey, apiKey),
      tls: temporal.tls ?? tls ?? undefined,
      metadata: metadata as Record<string, string> | undefined,
    },
    namespace: firstSet(temporal.namespace, usual.namespace) ?? 'default',
    taskQueue: firstSet(temporal.taskQueue, process.env.TEMPORAL_TASK_QUEUE) ?? DEFAULT_TASK_QUEUE,
    dataConverter: temporal.dataConverter ?? {},
    tokenKeys: new KeyRing(firstSet(tokenKeys, process.env.STEADYHAND_TOKEN_KEYS) ?? '', 'STEADYHAND_TOKEN_KEYS'),
  };
}

function loadUsualSettings() {
  try {
    return loadClientConnectConfig();
  } catch (cause) {
    const problem = `Temporal's settings could not be read: ${(cause as Error).message}.`;
    throw new SteadyhandError('invalid_settings', `${problem} Check the TEMPORAL_* variables.`, { cause });
  }
}
