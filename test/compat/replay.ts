import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger, Worker } from '@temporalio/worker';
import { recordedHistories, saveLog } from './histories.ts';

/** The workflows as they are built, with a tap on the log. */
export async function tappedBundle() {
  const module = (name) => resolve('dist/workflows', name);
  const [workflowsPath, interceptors] = [module('index.js'), module('interceptors.js')];
  const { code } = await bundleWorkflowCode({
    workflowsPath,
    workflowInterceptorModules: [interceptors, fileURLToPath(new URL('log-tap.ts', import.meta.url))],
    preloadModules: [module('sdk/no-promise-stacks.js'), workflowsPath, interceptors],
    logger: new DefaultLogger('ERROR'),
  });
  return code;
}

/** Events that no finished task has taken would run as new work, and the SDK would not report a failure there. */
function upToLastTask({ events }) {
  const endsTask = (event) =>
    event.workflowTaskCompletedEventAttributes || Object.values(event).some((one) => one?.workflowTaskCompletedEventId);
  return { events: events.slice(0, events.findLastIndex(endsTask) + 1) };
}

/** Replays each history, and gives the error that Temporal found, if any, and the log that the workflow computed. */
export async function replay(code, recorded) {
  const results = [];
  let log = [];
  const sinks = {
    tap: { entries: { callDuringReplay: true, fn: (_info, json) => log.push(...JSON.parse(json)) } },
    steadyhand: { traceTurn: { fn: () => {} } },
  };
  const histories = recorded.map(({ workflowId, history }) => ({ workflowId, history: upToLastTask(history) }));
  // Results come in order. A workflow id would not tell the runs of one conversation apart.
  for await (const { error } of Worker.runReplayHistories({ workflowBundle: { code }, sinks }, histories)) {
    results.push({ name: recorded[results.length].name, error: error?.message, log });
    log = [];
  }
  return results;
}

export async function saveMissingLogs() {
  const withoutLog = (await recordedHistories()).filter(({ log }) => !log);
  for (const { name, log } of await replay(await tappedBundle(), withoutLog)) await saveLog(name, log);
}
