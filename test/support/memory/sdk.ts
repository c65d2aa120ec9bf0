// Stands in for @temporalio/workflow. `host.run` is the run whose task is being processed; temporal.ts drives it.
const run = () => host.run;
const copy = (value) => (value === undefined ? value : JSON.parse(JSON.stringify(value)));

export class TemporalFailure extends Error {}
export class ActivityFailure extends TemporalFailure {}
export class CancelledFailure extends TemporalFailure {}
export class TimeoutFailure extends TemporalFailure {}
export class ApplicationFailure extends TemporalFailure {}
export class ContinueAsNew extends Error {}
export const isCancellation = (error) => error instanceof CancelledFailure || error?.cause instanceof CancelledFailure;

export function Trigger() {
  const { resolve, reject, promise } = deferred();
  return Object.assign(promise, { resolve, reject });
}

function deferred() {
  const parts = {};
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
}

/** The real SDK's promises take more ticks, and more for some commands than others. Tests vary that. */
function delayed(promise, kind) {
  let result = promise;
  for (let ticks = host.ticks[kind] ?? 0; ticks > 0; ticks--) result = result.then((value) => value);
  return result;
}

let scope;

/** A scope covers what its function starts before its first `await`, which is all that the workflow relies on. */
export class CancellationScope {
  started = [];
  static current = () => run().root;
  static nonCancellable = (work) => work();

  run(work) {
    scope = this;
    try {
      return work();
    } finally {
      scope = undefined;
    }
  }

  cancel() {
    for (const command of this.started) cancel(command);
  }
}

function send(kind, fields) {
  const command = { kind, ...fields, input: copy(fields.input) };
  const waiter = deferred();
  run().waiters.set(command, waiter);
  run().commands.push(command);
  scope?.started.push(command);
  return { command, promise: delayed(waiter.promise, kind) };
}

function cancel(command) {
  const waiter = run().waiters.get(command);
  if (!run().waiters.delete(command)) return;
  run().commands.push({ kind: 'cancel', of: command });
  const cause = new CancelledFailure('Cancelled');
  waiter.reject(command.kind === 'activity' ? new ActivityFailure('Cancelled', { cause }) : cause);
}

export const scheduleActivity = (name, [input], options) => send('activity', { name, input, options }).promise;
export const scheduleLocalActivity = (name, [input]) => send('local', { name, input }).promise;
export const sleep = (ms, options) => send('timer', { ms: ms === '1 hour' ? 3_600_000 : ms, ...options }).promise;
export const getExternalWorkflowHandle = (to) => ({
  signal: (name, input) => send('signal', { to, name, input }).promise,
});

export async function startChild(_type, { workflowId, args: [input], parentClosePolicy }) {
  const started = send('child', { id: workflowId, input, parentClosePolicy });
  const { promise: result } = send('result', { id: workflowId });
  result.catch(() => {});
  await started.promise;
  return { ...getExternalWorkflowHandle(workflowId), result: () => result };
}

export function condition(test, ms, options) {
  const { promise, resolve } = deferred();
  const waiter = { test, resolve };
  const { conditions } = run();
  if (test()) resolve();
  else conditions.add(waiter);
  if (ms === undefined) return delayed(promise, 'condition');
  const timer = send('timer', { ms, ...options });
  return Promise.race([timer.promise.then(() => false), promise.then(() => true)]).finally(() => {
    conditions.delete(waiter);
    cancel(timer.command);
  });
}

export function continueAsNew(input) {
  throw Object.assign(new ContinueAsNew(), { input });
}

export function upsertSearchAttributes(attributes) {
  Object.assign(run().info.searchAttributes, attributes);
  run().commands.push({ kind: 'attributes', input: copy(attributes) });
}

export function upsertMemo(memo) {
  run().info.memo = { ...run().info.memo, ...copy(memo) };
}

export const getActivator = run;
export const workflowInfo = () => run().info;
export const patched = (id) => host.patched(id);
export const uuid4 = () => Math.random().toString(16).slice(2).padEnd(12, '0');
export const defineQuery = (name) => name;
export const defineUpdate = (name) => name;
export const defineSignal = (name) => `signal ${name}`;
export const setHandler = (query, handler) => run().queries.set(query, handler);
export const setDefaultSignalHandler = (handler) => Object.assign(run(), { onSignal: handler });
export const setCurrentDetails = (details) => Object.assign(run(), { details });
export const allHandlersFinished = () => true;

const ignore = () => {};
export const log = { debug: ignore, info: ignore, warn: ignore };
export const proxySinks = () => ({ steadyhand: { traceTurn: ignore } });
export const metricMeter = { createCounter: () => ({ add: ignore }), createHistogram: () => ({ record: ignore }) };

function toFailure({ type, message = '', timeoutType, details }) {
  const cause = timeoutType ? new TimeoutFailure(message) : new ApplicationFailure(message);
  return new ActivityFailure('Failed', { cause: Object.assign(cause, { type, timeoutType, details }) });
}

/** Applies one event of a task to the run, as the SDK's activator does. `json` is the event's value. */
export function apply(workflow, { kind, command, name, failure }, json) {
  const value = json && JSON.parse(json);
  const own = run();
  if (kind === 'start') {
    own.cancellation = deferred();
    own.root = { cancelRequested: own.cancellation.promise };
    workflow(value).then(
      (result) => own.commands.push({ kind: 'complete', result: copy(result) }),
      (error) => {
        if (error instanceof ContinueAsNew) own.commands.push({ kind: 'continue', input: copy(error.input) });
        else own.commands.push(error instanceof CancelledFailure ? { kind: 'cancelled' } : { kind: 'bug', error });
      },
    );
  } else if (kind === 'signal') own.onSignal(name, value);
  else if (kind === 'handler') own.queries.get(name)(value);
  else if (kind === 'cancel') {
    own.root.consideredCancelled = true;
    own.cancellation.reject(new CancelledFailure('Cancelled'));
  } else {
    const waiter = own.waiters.get(command);
    own.waiters.delete(command);
    if (failure) waiter?.reject(toFailure(failure));
    else waiter?.resolve(value);
  }
}
