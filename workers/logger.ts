import { DefaultLogger, type LogLevel, type LogMetadata } from '@temporalio/worker';
import { LATE_QUERY } from '../contract/names.ts';

/** Temporal's logger, except that a query refused on purpose is no error: the client asks again. */
export class WorkerLogger extends DefaultLogger {
  override log(level: LogLevel, message: string, meta?: LogMetadata): void {
    const cause: unknown = meta?.error?.message ?? meta?.failure;
    super.log(typeof cause === 'string' && cause.includes(LATE_QUERY) ? 'DEBUG' : level, message, meta);
  }
}
