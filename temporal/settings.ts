import { extname } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { DataConverter, TLSConfig } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { SteadyhandError } from '../contract/errors.ts';
import { DEFAULT_TASK_QUEUE } from '../contract/names.ts';
import { EncryptionCodec } from './encryption.ts';
import { KeyRing } from './keys.ts';
import { warnOfMisnamedVariables } from './variables.ts';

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
  /** `id:base64[,id:base64…]`, to encrypt every payload. The first encrypts. Default: `STEADYHAND_ENCRYPTION_KEYS`. */
  encryptionKeys?: string;
  /** Keys for sealing sign-in tokens. Default: `STEADYHAND_TOKEN_KEYS`, or else the encryption keys. */
  tokenKeys?: string;
}

export interface Settings {
  connection: Pick<TemporalOptions, 'apiKey' | 'tls'> & { address: string; metadata?: Record<string, string> };
  namespace: string;
  taskQueue: string;
  dataConverter: DataConverter;
  encryptionKeys: KeyRing;
  tokenKeys: KeyRing;
}

const firstSet = (...values: (string | undefined)[]): string | undefined =>
  values.map((value) => value?.trim()).find(Boolean);

const keysFrom = (variable: string, given: string | undefined): KeyRing =>
  new KeyRing(firstSet(given, process.env[variable]) ?? '', variable);

export function encryptionKeysFrom(given: string | undefined): KeyRing {
  warnOfMisnamedVariables();
  return keysFrom('STEADYHAND_ENCRYPTION_KEYS', given);
}

/** Adds encryption after the application's own codecs, which may compress. */
export function withEncryption(own: DataConverter, keys: KeyRing, role: 'client' | 'worker'): DataConverter {
  const failureConverterPath = fileURLToPath(new URL(`failure-converter${extname(import.meta.url)}`, import.meta.url));
  return {
    ...(role === 'worker' && keys.ids.length > 0 && { failureConverterPath }),
    ...own,
    payloadCodecs: [...(own.payloadCodecs ?? []), new EncryptionCodec(keys, { passForgeries: role === 'worker' })],
  };
}

export function resolveSettings(options: ConnectionOptions, role: 'client' | 'worker' = 'client'): Settings {
  const { temporal = {} } = options;
  const encryptionKeys = encryptionKeysFrom(options.encryptionKeys);
  const tokenKeys = keysFrom('STEADYHAND_TOKEN_KEYS', options.tokenKeys);
  const fromEnvironment = loadTemporalEnvConfig();
  const { address, apiKey, tls, metadata } = fromEnvironment.connectionOptions;
  return {
    connection: {
      address: firstSet(temporal.address, address) ?? 'localhost:7233',
      apiKey: firstSet(temporal.apiKey, apiKey),
      tls: temporal.tls ?? tls ?? undefined,
      metadata: metadata as Record<string, string> | undefined,
    },
    namespace: firstSet(temporal.namespace, fromEnvironment.namespace) ?? 'default',
    taskQueue: firstSet(temporal.taskQueue, process.env.TEMPORAL_TASK_QUEUE) ?? DEFAULT_TASK_QUEUE,
    dataConverter: withEncryption(temporal.dataConverter ?? {}, encryptionKeys, role),
    encryptionKeys,
    tokenKeys: tokenKeys.ids.length === 0 && encryptionKeys.ids.length > 0 ? encryptionKeys : tokenKeys,
  };
}

function loadTemporalEnvConfig() {
  try {
    return loadClientConnectConfig();
  } catch (cause) {
    const problem = `Temporal's settings could not be read: ${(cause as Error).message}.`;
    throw new SteadyhandError(
      'invalid_settings',
      `${problem} Check the TEMPORAL_* variables, and that temporal.toml, if there is one, has a [profile.default] table.`,
      { cause },
    );
  }
}
