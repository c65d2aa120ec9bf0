import type { Contender } from './workers.ts';

/** History in bytes after each round. */
export interface Curve {
  contender: Contender;
  resultBytes: number;
  points: [round: number, bytes: number][];
  terminated: boolean;
}

/** One line of the table. */
export interface Row extends Partial<Record<Contender, string>> {
  measure: string;
  target?: string;
  /** Absent if there is no target, or if the peer was not there to compare with. */
  met?: boolean;
  /** What the medians were taken from. */
  samples?: Partial<Record<string, number[]>>;
  curves?: Curve[];
}

export const megabytes = (bytes: number): string =>
  `${(bytes / 1e6).toFixed(bytes < 1e7 ? 2 : bytes < 1e8 ? 1 : 0)} MB`;

export const times = (ratio: number): string => `${ratio.toFixed(2)} ×`;

/** A figure with its unit, or nothing for a contender that did not run. */
export const figure = (value: number, unit: string, digits = 0): string | undefined =>
  Number.isNaN(value) ? undefined : `${value.toFixed(digits)} ${unit}`.trim();
