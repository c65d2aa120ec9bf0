import { inspect } from 'node:util';
import { CommanderError } from 'commander';
import { SteadyhandError } from '../contract/errors.ts';
import { remark } from './output.ts';

export const EXIT = { ok: 0, failed: 1, usage: 2, unconfirmed: 3, incomplete: 4, interrupted: 130 } as const;

/** A failure of the command itself. The message names the cause and the fix. */
export class CommandError extends Error {
  readonly code: string;
  readonly exitCode: number;

  constructor(code: string, message: string, exitCode: number = EXIT.failed) {
    super(message);
    this.code = code;
    this.exitCode = exitCode;
  }
}

export const usageError = (message: string): CommandError => new CommandError('usage', message, EXIT.usage);

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

function classify(error: unknown): CommandError {
  if (error instanceof CommandError) return error;
  if (error instanceof SteadyhandError) return new CommandError(error.code, error.message);
  if (!(error instanceof CommanderError)) return new CommandError('failed', messageOf(error));
  return usageError(`${error.message.replace(/^error: /, '')}\nAdd --help to see the usage.`);
}

/** Prints whatever a command threw on stderr, and returns the exit code. */
export function reportFailure(error: unknown, { json }: { json: boolean }): number {
  // Commander throws after it has printed the help or the version.
  if (error instanceof CommanderError && (error.exitCode === 0 || error.code === 'commander.help')) {
    return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  }
  const { code, message, exitCode } = classify(error);
  remark(json ? JSON.stringify({ error: { code, message } }) : `Error: ${message}`);
  if (process.env.STEADYHAND_DEBUG) remark(inspect(error));
  return exitCode;
}
