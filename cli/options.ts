import { type Command, InvalidArgumentError, Option } from 'commander';
import type { TemporalOptions } from '../temporal/settings.ts';

/** Global options are read with `command.optsWithGlobals()`. They work before and after the command's name. */
export interface GlobalOptions {
  address?: string;
  namespace?: string;
  taskQueue?: string;
  config?: string;
  json?: boolean;
}

export function addGlobalOptions(program: Command): void {
  program
    .option('--address <host:port>', 'the Temporal server (default: TEMPORAL_ADDRESS, or localhost:7233)', word)
    .option('--namespace <name>', 'the namespace (default: TEMPORAL_NAMESPACE, or default)', word)
    .option('--task-queue <name>', 'the task queue (default: TEMPORAL_TASK_QUEUE, or steadyhand)', word)
    .option('--config <file>', 'the config (default: steadyhand.config.ts, .mts, .js, .mjs or .cjs)', word)
    .option('--json', 'print JSON');
}

export const temporalOptions = ({ address, namespace, taskQueue }: GlobalOptions): TemporalOptions => ({
  address,
  namespace,
  taskQueue,
});

/** An unset shell variable must not fall back to a default, which could be another server or every tenant. */
export function word(value: string): string {
  if (value.trim() === '') throw new InvalidArgumentError('It must not be empty.');
  return value.trim();
}

/** Takes `--flag a,b` and `--flag a --flag b`. */
export const words = (value: string, earlier: string[] = []): string[] => [...earlier, ...value.split(',').map(word)];

/** For a flag that can be repeated, and whose value may hold a comma. */
export const several = (value: string, earlier: string[] = []): string[] => [...earlier, word(value)];

export const wholeNumber =
  (least: number, most: number) =>
  (value: string): number => {
    const number = /^\d+$/.test(value.trim()) ? Number(value) : Number.NaN;
    if (number >= least && number <= most) return number;
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };

export const port = wholeNumber(0, 65_535);

/** Takes any letter case, and a hyphen or a space for an underscore. */
export const oneOf =
  <const Choice extends string>(...choices: Choice[]) =>
  (value: string): Choice => {
    const typed = value.trim().toLowerCase().replace(/[- ]/g, '_');
    const choice = choices.find((one) => one === typed);
    if (choice === undefined) throw new InvalidArgumentError(`Choose one of: ${choices.join(', ')}.`);
    return choice;
  };

export interface LogOptions {
  logLevel: 'debug' | 'info' | 'warn' | 'error';
}

export const logLevelOption = (fallback: LogOptions['logLevel']): Option =>
  new Option('--log-level <level>', 'debug, info, warn or error')
    .argParser(oneOf('debug', 'info', 'warn', 'error'))
    .default(fallback);
