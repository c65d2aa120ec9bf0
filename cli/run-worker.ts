import { inspect } from 'node:util';
import { IllegalStateError } from '@temporalio/common';
import { type LogEntry, type LogLevel, Runtime } from '@temporalio/worker';
import { stringify } from 'safe-stable-stringify';
import { Scrubber } from '../activities/scrubbing.ts';
import { originatingActivity } from '../activities/tools/stray-errors.ts';
import { WorkerLogger } from '../workers/logger.ts';
import { createWorker, type SteadyhandWorker, type WorkerOptions } from '../workers/worker.ts';
import { CommandError, messageOf, usageError } from './failure.ts';
import type { GlobalOptions, LogOptions } from './options.ts';
import { remark } from './output.ts';
import { terminalLine } from './terminal-text.ts';

const withErrors = (_key: string, value: unknown) => (value instanceof Error ? (value.stack ?? value.message) : value);

function logLine({ level, message, meta, timestampNanos }: LogEntry, json: boolean): string {
  const time = new Date(Number(timestampNanos / 1_000_000n)).toISOString();
  if (json) return stringify({ ...meta, time, level, message }, withErrors) ?? '';
  const fields = meta ? ` ${inspect(meta, { depth: 4, compact: true, breakLength: Number.POSITIVE_INFINITY })}` : '';
  return `${time} ${level} ${terminalLine(message)}${fields}`;
}

/** Makes a worker that logs safely to stderr, and that leaves signals to the command. */
export function prepareWorker(
  options: WorkerOptions,
  { logLevel, json = false, metrics }: GlobalOptions & LogOptions & { metrics?: string },
): Promise<SteadyhandWorker> {
  try {
    Runtime.install({
      shutdownSignals: [],
      logger: new WorkerLogger(logLevel.toUpperCase() as LogLevel, (entry) => remark(logLine(entry, json))),
      telemetryOptions: {
        logging: { filter: { core: 'WARN' }, forward: {} },
        ...(metrics && { metrics: { prometheus: { bindAddress: metrics } } }),
      },
    });
  } catch (error) {
    // The config has installed a runtime of its own, for its logger or its metrics.
    if (error instanceof IllegalStateError && !metrics) return createWorker(options);
    if (!metrics) throw error;
    const fix = 'Give a free IP address and port, or set metrics where the config installs its runtime.';
    throw usageError(`--metrics ${metrics} cannot be used: ${messageOf(error)}. ${fix}`);
  }
  return createWorker(options);
}

/**
 * Logs the stray errors that cannot be traced to a tool, such as those of a connection pool that the config opened.
 * Resolves on an exception, which may have left shared state broken. A rejected promise interrupts no code.
 */
function untracedException(): Promise<void> {
  return new Promise((resolve) => {
    process.on('uncaughtException', (error, origin) => {
      if (originatingActivity()) return;
      const what = origin === 'unhandledRejection' ? 'left a rejected promise behind' : 'threw, and nothing caught it';
      Runtime.instance().logger.error(`Code outside any call ${what}`, { error: new Scrubber().error(error) });
      if (origin === 'uncaughtException') resolve();
    });
  });
}

/** Runs the worker until it fails, or until `stop` resolves and what is in flight has ended. */
export async function runUntil(worker: SteadyhandWorker, stop: Promise<void>, onStopping: () => void): Promise<void> {
  const running = worker.run();
  const crashed = await Promise.race([running, stop, untracedException().then(() => true)]);
  onStopping();
  await worker.shutdown();
  await running;
  if (crashed)
    throw new CommandError('failed', 'The worker stopped after an uncaught exception, which is logged above.');
}
