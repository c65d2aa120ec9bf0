import { asyncLocalStorage, type Context } from '@temporalio/activity';
import { Scrubber } from '../scrubbing.ts';

type Report = (what: string, error: unknown) => void;

const reporters = new WeakMap<Context, Report>();

/** The Steadyhand activity that started the code now running, even if that activity has ended since. */
export function originatingActivity(): Context | undefined {
  const context = asyncLocalStorage.getStore();
  return context?.info.activityType.startsWith('steadyhand.') ? context : undefined;
}

/** Says how to log the errors that the current activity leaves behind. */
export function reportStrayErrorsTo(report: Report): void {
  const context = asyncLocalStorage.getStore();
  if (context) reporters.set(context, report);
}

function contain(error: unknown, origin: NodeJS.UncaughtExceptionOrigin): void {
  const context = originatingActivity();
  if (!context) return;
  // Node calls monitors first, and then ends the process only if the event itself has no listener.
  process.once('uncaughtException', () => undefined);
  const what =
    origin === 'unhandledRejection'
      ? 'left a rejected promise behind. Await it, or catch its error'
      : 'threw from a timer or callback. Catch the error there';
  const report = reporters.get(context);
  if (report) report(what, error);
  else context.log.error(`A hook in ${context.info.activityType} ${what}`, { error: new Scrubber().error(error) });
}

/**
 * Keeps an error that a tool or hook leaves behind from ending the process, which would put every write in flight in
 * doubt. Errors of the application's other code take Node's usual course.
 */
export function containStrayErrors(): void {
  process.off('uncaughtExceptionMonitor', contain).on('uncaughtExceptionMonitor', contain);
}
