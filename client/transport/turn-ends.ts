// Tells from a history's events, without decoding any payload, when it is worth asking whether a turn has ended.
import { SIGNALS } from '../../contract/names.ts';
import { WAITING_FOR } from '../../contract/tags.ts';
import type { HistoryEvent } from '../../temporal/history.ts';

/** What the events so far say. */
export interface TurnSigns {
  inTurn?: boolean;
  /** The next marker opens the conversation, or a turn that follows no other. */
  opening?: 'conversation' | 'turn';
}

type Attributes = NonNullable<HistoryEvent['upsertWorkflowSearchAttributesEventAttributes']>['searchAttributes'];

function hasTurn(attributes: Attributes): boolean | undefined {
  const payload = attributes?.indexedFields?.SteadyhandWaitingFor;
  return payload && Buffer.from(payload.data ?? []).includes(JSON.stringify(WAITING_FOR.turn));
}

const isBookkeeping = (event: HistoryEvent): boolean =>
  Boolean(
    event.workflowTaskScheduledEventAttributes ??
      event.workflowTaskStartedEventAttributes ??
      event.workflowTaskCompletedEventAttributes ??
      event.timerStartedEventAttributes ??
      event.timerCanceledEventAttributes,
  );

/**
 * A turn's end changes the search attributes, or is followed by the marker with which the next turn opens. What is
 * scheduled can also end, with no turn, when it is due or cancelled. Updates `signs`.
 */
export function mayEndTurn(signs: TurnSigns, event: HistoryEvent): boolean {
  const { workflowExecutionStartedEventAttributes: started, upsertWorkflowSearchAttributesEventAttributes: upsert } =
    event;
  if (started) {
    signs.inTurn = hasTurn(started.searchAttributes) ?? false;
    signs.opening = started.continuedExecutionRunId ? undefined : 'conversation';
    return Boolean(started.continuedExecutionRunId);
  }
  if (upsert) {
    const [was, is] = [signs.inTurn, hasTurn(upsert.searchAttributes)];
    signs.inTurn = is ?? was;
    if (was !== false || !is) return true;
    signs.opening = 'turn';
    return false;
  }
  if (event.markerRecordedEventAttributes) {
    const { opening } = signs;
    signs.opening = undefined;
    return opening === undefined;
  }
  // A query can push the opening into a task of its own. After anything else, the marker may be another turn's.
  if (signs.opening === 'turn' && !isBookkeeping(event)) signs.opening = undefined;
  // A reset shows as a failed task.
  if (event.timerFiredEventAttributes ?? event.workflowTaskFailedEventAttributes) return true;
  return event.workflowExecutionSignaledEventAttributes?.signalName?.trim().toLowerCase() === SIGNALS.unschedule;
}
