import { WorkflowNotFoundError } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';

/** The five requests that pauses make of Temporal, in memory, for tests that control the clock. */
export function pauseServer() {
  const server = { runs: [], requests: [], beforeAnswer: undefined, temporal: undefined };
  const gone = () => new WorkflowNotFoundError('Not found', 'register', undefined);
  const append = (run, event) => run.events.push({ eventTime: { seconds: Date.now() / 1000 }, ...event });
  const openRun = (runId) => {
    if (!server.runs[runId].open) throw gone();
    return server.runs[runId];
  };
  const serve = (name, answer) => async (request) => {
    server.requests.push(name);
    const answered = (async () => answer(request))();
    answered.catch(() => undefined);
    await server.beforeAnswer?.();
    return answered;
  };
  const workflowService = {
    describeWorkflowExecution: serve('describe', () => {
      const run = server.runs.at(-1);
      if (!run) throw gone();
      const execution = { runId: String(server.runs.length - 1) };
      const status = run.open ? 1 : 5;
      return { workflowExecutionInfo: { type: run.type, execution, historyLength: run.events.length, status } };
    }),
    getWorkflowExecutionHistoryReverse: serve('history', ({ execution }) => ({
      history: { events: server.runs[execution.runId].events.toReversed() },
    })),
    startWorkflowExecution: serve('start', ({ workflowType, input }) => {
      if (server.runs.at(-1)?.open) return;
      server.runs.push({ type: workflowType, open: true, events: [] });
      append(server.runs.at(-1), { workflowExecutionStartedEventAttributes: { input } });
    }),
    signalWorkflowExecution: serve('signal', ({ workflowExecution, input }) =>
      append(openRun(workflowExecution.runId), { workflowExecutionSignaledEventAttributes: { input } }),
    ),
  };
  const getHandle = (_, runId) => ({
    terminate: serve('terminate', () => {
      append(openRun(runId), {});
      server.runs[runId].open = false;
    }),
  });
  server.temporal = {
    settings: { namespace: 'default', taskQueue: 'shop' },
    client: {
      workflowService,
      workflow: { getHandle },
      withDeadline: (_, send) => send(),
      withAbortSignal: (_, send) => send(),
      options: { loadedDataConverter: { payloadCodecs: [], payloadConverter: defaultPayloadConverter } },
    },
  };
  return server;
}
