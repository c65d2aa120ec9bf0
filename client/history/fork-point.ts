import { asSaid } from '../../contract/beginning.ts';
import { SteadyhandError } from '../../contract/errors.ts';
import type { LogEntry } from '../../contract/log.ts';
import { shown } from './faults.ts';

/** The id under which the entry waits to be put before the model. */
export function queuedAs(entry: LogEntry): string | undefined {
  switch (entry.type) {
    case 'message_accepted':
    case 'told':
    case 'handed_off':
    case 'staff_message':
    case 'handed_back':
      return entry.turnId;
    case 'call_finished':
      return entry.reportTurnId;
    default:
      return undefined;
  }
}

/** The id of what the model reads from this entry on. */
export const turnBegunBy = (entry: LogEntry): string | undefined =>
  entry.type === 'turn_started' || entry.type === 'joined' ? entry.turnId : undefined;

/** The position of the first entry that a fork leaves out. */
export function pointBefore(id: string, entries: LogEntry[], turnId: string | undefined): number {
  if (turnId === undefined) return entries.length;
  const said = entries.map(asSaid);
  const latest = said.findLast((entry) => (turnBegunBy(entry) ?? queuedAs(entry)) === turnId);
  // What is still queued comes after everything.
  if (latest) return turnBegunBy(latest) === undefined ? entries.length : latest.seq;
  const imported = said.find((entry) => entry.type === 'imported_message' && entry.turnId === turnId);
  if (imported) return imported.seq;
  throw new SteadyhandError(
    'not_found',
    `The conversation ${JSON.stringify(id)} has no turn ${shown(turnId)}. Give the turnId of one of its messages.`,
  );
}
