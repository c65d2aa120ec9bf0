import { loadWorkflow, MemoryTemporal, workflowCode } from './temporal.ts';

export const USAGE = { inputTokens: 10, outputTokens: 5, cacheReadTokens: 0, cacheWriteTokens: 0, dollars: 0.001 };

export const POLICY = {
  turn: { rounds: 20, calls: 100 },
  conversation: {},
  repeats: 3,
  concurrency: 8,
  depth: 2,
  idleTimeoutMs: 86_400_000,
  eventsPerRun: 2500,
  notifies: false,
  modelRetry: { maximumAttempts: 3 },
};

/** What the model activity would plan for a call. `plan` overrides its fields. */
export function planned(id, tool, input = {}, plan = {}) {
  const retry = { maximumAttempts: 3, initialInterval: 1000 };
  const fingerprint = `${tool} ${JSON.stringify(input)}`;
  const idempotencyKey = (plan.effect ?? 'read') === 'read' ? undefined : `key-${id}`;
  const defaults = { kind: 'run', fingerprint, effect: 'read', timeoutMs: 30_000, retry, idempotencyKey };
  return { id, tool, input, plan: { ...defaults, ...plan } };
}

/** The model activity's result for a reply with these calls, or for an answer with this text. */
export function replyOf(said, more = {}) {
  const calls = typeof said === 'string' ? [] : said;
  const blocks = calls.map(({ id, tool, input }) => ({ type: 'tool_use', id, name: tool, input }));
  const [stop, content] = calls.length > 0 ? ['calls', blocks] : ['answer', [{ type: 'text', text: said }]];
  return { kind: 'reply', stop, content, calls, model: 'm', contextTokens: 10, usage: USAGE, hash: 'h', ...more };
}

/** The results of the activities that only keep house. Nothing is sealed, so the whole log stays readable. */
export function routineResult({ run, command: { name, input } }, policy, temporal) {
  const end = temporal?.runs.get(input)?.end;
  const setup = input?.needsSetup ? { system: '', tools: [] } : undefined;
  return {
    'steadyhand.open': { value: { policy, setup } },
    'steadyhand.runId': { value: run.runId },
    'steadyhand.seal': { value: { sealed: [], runId: run.runId } },
    'steadyhand.release': {},
    'steadyhand.guardHistory': {},
    'steadyhand.checkSource': { value: { blockers: input, remarks: [] } },
    'steadyhand.isOpen': { value: !end },
    'steadyhand.outputOf': { value: end ? { output: end.result } : 'running' },
  }[name];
}

/** Every entry that a conversation has logged, kept across its runs as segments would keep it. */
export function logReader(temporal, beginning = []) {
  const logs = new Map([['c', [...beginning]]]);
  return (id) => {
    const log = logs.get(id) ?? [];
    logs.set(id, log);
    for (let more = true; more; ) {
      const page = temporal.query(id, 'log', { from: log.length });
      log.push(...page.entries);
      more = page.next < page.end;
    }
    return log;
  };
}

let workflow;

/**
 * The real conversation workflow, run in memory and driven by hand: the test plays the model and the tools.
 * Every call is synchronous, and returns once the workflow has done all that it can. Use one at a time.
 */
export function memoryConversation({ policy = {}, user = { id: 'u' }, input = { agent: 'a', user }, ...options } = {}) {
  workflow ??= loadWorkflow(workflowCode());
  const temporal = new MemoryTemporal(workflow, options);
  const readLog = logReader(temporal);
  const notices = [];

  function settle() {
    for (;;) {
      temporal.runTasks();
      for (const id of temporal.runs.keys()) readLog(id);
      const item = temporal.pending.find((one) => one.command.name === 'steadyhand.notify' || routineResult(one));
      if (!item) return;
      if (item.command.name === 'steadyhand.notify') notices.push(item.command.input);
      temporal.end(item, routineResult(item, { ...POLICY, ...policy }, temporal) ?? {});
    }
  }

  function handle(id) {
    const activities = () => temporal.pending.filter(({ run, command }) => run.id === id && command.name);
    const act =
      (work) =>
      (...args) => {
        work(...args);
        settle();
      };
    /** Ends the activity of this name (`model`, `plan`, …), or the attempt of the call with this id. */
    const end = act((which, outcome) => {
      const isAttempt = ({ name, input: call }) => name.startsWith('steadyhand.tool.') && call.callId === which;
      const item = activities().find(({ command }) => command.name === `steadyhand.${which}` || isAttempt(command));
      if (!item) throw new Error(`No "${which}" is running, only: ${activities().map(({ command }) => command.name)}.`);
      temporal.end(item, outcome);
    });
    const signal = act((name, payload) => temporal.signal(id, name, payload));
    return {
      id,
      temporal,
      notices,
      signal,
      end,
      send: (content = 'Go', more = {}) => signal('message', { content, ...more }),
      reply: (said, more) => end('model', { value: replyOf(said, more) }),
      succeed: (callId, content = 'Done') => end(callId, { value: { kind: 'ok', content, attempt: 1 } }),
      advance: act((ms) => temporal.advance(ms)),
      cancel: act(() => temporal.cancel(id)),
      activities: () => activities().map(({ command }) => command),
      /** The ids of the calls whose tools are running. */
      running: () => activities().flatMap(({ command }) => (/\.tool\./.test(command.name) ? command.input.callId : [])),
      state: () => temporal.query(id, 'state'),
      log: (type) => readLog(id).filter((entry) => type === undefined || entry.type === type),
      subAgents: () =>
        [...temporal.runs.values()].filter((run) => run.input.parent?.id === id).map((run) => handle(run.id)),
    };
  }

  temporal.start('c', input);
  settle();
  return handle('c');
}
