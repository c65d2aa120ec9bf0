import type { GlobalOptions, LogOptions } from '../options.ts';

/** What a process needs in order to run the config. */
export interface Assignment {
  options: GlobalOptions & LogOptions & { config: string; user?: string; db?: string; scripted?: boolean };
  temporal: { address: string; namespace: string; taskQueue: string; tls: false };
  uiUrl?: string;
  workflowBundle: string;
  isFirst: boolean;
  /** Whether Temporal's database was there before. */
  hasHistory: boolean;
}

/** By agent, a hash of its prompt and tools. An agent whose prompt or tools are computed has none. */
export type Fingerprints = Record<string, string | undefined>;

export interface Loaded {
  /** Where this process serves the HTTP API. */
  port: number;
  agents: string[];
  scripted: boolean;
  /** Where the record is. */
  record?: string;
}

/** From `steadyhand dev` to the process that runs the config, in this order. */
export type Order =
  ({ type: 'load' } & Assignment) | { type: 'run' } | { type: 'refresh'; known: Fingerprints } | { type: 'stop' };

export type Report =
  | { type: 'waiting' }
  /** Files that the config is made of. More can follow at any time, as a tool can import one when it runs. */
  | { type: 'files'; files: string[] }
  | ({ type: 'loaded' } & Loaded)
  | { type: 'refreshed'; conversations: number; fingerprints: Fingerprints }
  | { type: 'stopping' }
  | { type: 'failed'; code: string; message: string };
