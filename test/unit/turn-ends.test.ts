import { expect, test } from 'vitest';
import { mayEndTurn } from '../../client/transport/turn-ends.ts';
import { WAITING_FOR } from '../../contract/tags.ts';

const waitingFor = (...tags) => ({
  searchAttributes: { indexedFields: { SteadyhandWaitingFor: { data: Buffer.from(JSON.stringify(tags)) } } },
});
const EVENTS = {
  start: { workflowExecutionStartedEventAttributes: waitingFor() },
  nextRun: { workflowExecutionStartedEventAttributes: { ...waitingFor(), continuedExecutionRunId: 'run' } },
  task: { workflowTaskStartedEventAttributes: {} },
  marker: { markerRecordedEventAttributes: {} },
  busy: { upsertWorkflowSearchAttributesEventAttributes: waitingFor(WAITING_FOR.turn) },
  idle: { upsertWorkflowSearchAttributesEventAttributes: waitingFor() },
  signal: { workflowExecutionSignaledEventAttributes: { signalName: 'interrupt' } },
  timer: { timerFiredEventAttributes: {} },
  reset: { workflowTaskFailedEventAttributes: {} },
};

// A star marks each event after which a client has to ask.
test.each([
  ['a turn, from opening to end', 'start task marker task busy marker task task idle*'],
  ['a queued turn after another', 'start task marker busy marker task marker* task idle*'],
  ['a turn that ends in the task that began it', 'start task marker task marker*'],
  ['a turn whose opening takes a second task', 'start task marker busy task marker task idle*'],
  ['a signal before the marker', 'start task marker busy signal task marker*'],
  ['a new run, which may begin in a turn', 'nextRun* task marker*'],
  ['a watcher that joins in the middle', 'busy* marker*'],
  ['a timer and a reset', 'start timer* reset*'],
])('%s', (_, history) => {
  const signs = {};
  const names = history.replaceAll('*', '').split(' ');
  expect(names.map((name) => (mayEndTurn(signs, EVENTS[name]) ? `${name}*` : name)).join(' ')).toBe(history);
});
