import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createContext, Script } from 'node:vm';
import { buildSync } from 'esbuild';

const SDK = fileURLToPath(new URL('sdk.ts', import.meta.url));
const RUN_MICROTASKS = new Script('');

/** The conversation workflow of a built package as a script, with sdk.ts in place of Temporal's SDK. */
export function workflowCode(module = 'dist/workflows/conversation/conversation.js') {
  const contents = `export * from ${JSON.stringify(resolve(module))}; export { apply } from '@temporalio/workflow';`;
  const alias = { '@temporalio/workflow': SDK, '@temporalio/workflow/lib/global-attributes': SDK };
  const options = { bundle: true, write: false, globalName: 'loaded', alias };
  return buildSync({ ...options, stdin: { contents, resolveDir: '.' } }).outputFiles[0].text;
}

/** Loads the script into a sandbox with a queue of microtasks of its own, so that a whole task is one plain call. */
export function loadWorkflow(code, name = 'steadyhandConversation') {
  const host = {};
  const context = createContext({}, { microtaskMode: 'afterEvaluate' });
  // Globals are slow to reach in a sandbox.
  const source = `(host, TextEncoder) => {
    const { Array, Date, Error, JSON, Map, Math, Number, Object, Promise, Set, String } = globalThis;
    Error.stackTraceLimit = 2;
    Date.now = () => host.now;
    Math.random = () => host.random();
    ${code}
    return (event, json) => loaded.apply(loaded.${name}, event, json);
  }`;
  const apply = new Script(source).runInContext(context)(host, TextEncoder);
  return { host, apply, runMicrotasks: () => RUN_MICROTASKS.runInContext(context) };
}

/** As much of a Temporal server as conversations need. Whoever drives it ends the activities and moves the clock. */
export class MemoryTemporal {
  now = Date.parse('2026-01-01T00:00:00Z');
  runs = new Map();
  /** Activities and timers that have not ended, oldest first. */
  pending = [];
  /** Every command that a task sent. */
  commands = [];
  #workflow;
  #options;
  #runCount = 0;
  #draws = 0;

  /** `patched` is false to run as in a replay of release 1. `carry` may replace what a run continues with. */
  constructor(workflow, { patched = () => true, ticks = {}, carry = (input) => input, onCommand = () => {} } = {}) {
    this.#workflow = workflow;
    this.#options = { carry, onCommand };
    Object.assign(workflow.host, { patched, ticks, random: () => ((++this.#draws * 7919) % 10_007) / 10_007 });
  }

  start(id, input, earlier = {}) {
    const runId = `run-${++this.#runCount}`;
    const { firstExecutionRunId = runId, searchAttributes = {} } = earlier.info ?? {};
    const ids = {
      workflowId: id,
      runId,
      firstExecutionRunId,
      originalExecutionRunId: runId,
      continuedFromExecutionRunId: earlier.runId,
    };
    const info = { ...ids, searchAttributes, historyLength: 0, historySize: 0 };
    const parts = { commands: [], waiters: new Map(), conditions: new Set(), queries: new Map() };
    const events = [{ kind: 'start', value: input }];
    this.runs.set(id, { id, runId, info, events, ...parts, parent: earlier.parent, input: earlier.input ?? input });
  }

  signal(id, name, value) {
    const run = this.runs.get(id);
    if (!run || run.end) return false;
    run.events.push({ kind: 'signal', name, value });
    return true;
  }

  cancel(id) {
    const run = this.runs.get(id);
    if (!run.end) run.events.push({ kind: 'cancel' });
  }

  /** Ends an activity with `{ value }` or `{ failure }`. */
  end(item, outcome) {
    this.pending = this.pending.filter((other) => other !== item);
    item.run.events.push({ command: item.command, ...outcome });
  }

  terminate(id) {
    this.#close(this.runs.get(id), { kind: 'terminated' });
  }

  advance(ms) {
    this.now += ms;
    const due = this.pending.filter(({ command, at }) => command.kind === 'timer' && at + command.ms <= this.now);
    for (const timer of due) this.end(timer, {});
  }

  query(id, name, input) {
    return JSON.parse(JSON.stringify(this.peek(id, name, input)));
  }

  /** A query without the copy, for an answer that is read at once. */
  peek(id, name, input) {
    this.#workflow.host.run = this.runs.get(id);
    return this.runs.get(id).queries.get(name)(input);
  }

  /** Gives each run one task with all of the events that wait for it, until none wait. */
  runTasks() {
    for (let rounds = 0; rounds < 1000; rounds++) {
      const due = [...this.runs.values()].filter((run) => !run.end && run.events.length > 0);
      if (due.length === 0) return;
      for (const run of due) this.#runTask(run);
    }
    throw new Error('The workflows keep each other busy for ever.');
  }

  #runTask(run) {
    const { host, apply, runMicrotasks } = this.#workflow;
    const events = run.events.splice(0);
    Object.assign(host, { run, now: ++this.now });
    run.info.historyLength += events.length + 3;
    const order = ({ kind }) => (kind === 'start' ? 0 : kind === 'signal' ? 1 : 2);
    const payloads = events.sort((a, b) => order(a) - order(b)).map(({ value }) => JSON.stringify(value));
    for (const json of payloads) run.info.historySize += json?.length ?? 0;
    for (const [index, event] of events.entries()) apply(event, payloads[index]);
    for (let woke = true; woke; ) {
      runMicrotasks();
      woke = false;
      for (const waiter of run.conditions) {
        if (!waiter.test()) continue;
        run.conditions.delete(waiter);
        waiter.resolve();
        woke = true;
      }
    }
    run.info.historyLength += run.commands.length;
    for (const command of run.commands.splice(0)) if (!run.end) this.#obey(run, command);
  }

  #obey(run, command) {
    const { kind } = command;
    const answer = (outcome) => run.events.push({ command, ...outcome });
    if (kind === 'bug') throw command.error;
    this.commands.push({ id: run.id, ...command });
    this.#options.onCommand(run, command);
    if (['activity', 'local', 'timer'].includes(kind)) this.pending.push({ run, command, at: this.now });
    else if (kind === 'cancel') this.pending = this.pending.filter((item) => item.command !== command.of);
    else if (kind === 'signal') answer(this.signal(command.to, command.name, command.input) ? {} : { failure: {} });
    else if (kind === 'result') this.runs.get(command.id).parent.command = command;
    else if (kind === 'child') {
      this.start(command.id, command.input, { parent: { run, policy: command.parentClosePolicy } });
      answer({});
    } else if (kind !== 'attributes') this.#close(run, command);
  }

  #close(run, end) {
    run.end = end;
    this.pending = this.pending.filter((item) => item.run !== run);
    for (const { id, parent } of this.runs.values()) {
      if (parent?.run === run && parent.policy === 'REQUEST_CANCEL') this.cancel(id);
    }
    if (end.kind === 'continue') {
      this.start(run.id, this.#options.carry(end.input), run);
      this.runs.get(run.id).events.push(...run.events.filter(({ kind }) => kind === 'signal' || kind === 'cancel'));
    } else {
      const outcome = end.kind === 'complete' ? { value: end.result } : { failure: {} };
      if (run.parent && !run.parent.run.end) run.parent.run.events.push({ command: run.parent.command, ...outcome });
    }
  }
}
