import { randomUUID } from 'node:crypto';
import { WorkflowClient } from '@temporalio/client';
import { sqlRecord } from 'steadyhand/record';
import { call, testAgent } from 'steadyhand/testing';
import { test, vi } from 'vitest';
import { agent, collect, textOf, tool } from '../support/agents.ts';
import { say } from '../support/long-conversations.ts';
import { poll } from '../support/poll.ts';
import { newSqliteUrl } from '../support/record.ts';

const SIGNALS = 1;
const script = ({ messages }) => (/^pay/.test(textOf(messages.at(-1).content)) ? call('pay', {}) : 'Done.');

/** A conversation that wrote and continued as new while the record was away. Its worker has stopped. */
async function unrecordedWrite(onTestFinished, { inLaterRun }) {
  const record = sqlRecord({ url: newSqliteUrl(onTestFinished) });
  onTestFinished(() => record.close());
  const { append } = record;
  record.append = () => Promise.reject(new Error('The database is away.'));
  const config = { agents: [agent([tool('pay', { effect: 'write' })])], record, eventsPerRun: 70 };
  const env = await testAgent(config, { script });
  onTestFinished(() => env.close());
  const chat = await env.start();
  const { workflowService, workflow } = env.client.temporal;
  const current = async () => (await workflow.getHandle(chat.id).describe()).runId;
  const where = (runId) => ({ namespace: 'default', workflowExecution: { workflowId: chat.id, runId } });
  async function nextRun() {
    for (const run = await current(); (await current()) === run; ) await say(chat, 'Hello');
  }
  async function resetTo(runId, task) {
    const { events } = await workflow.getHandle(chat.id, runId).fetchHistory();
    const { eventId } = events.filter((event) => event.workflowTaskCompletedEventAttributes)[task];
    const options = { workflowTaskFinishEventId: eventId, resetReapplyExcludeTypes: [SIGNALS] };
    await workflowService.resetWorkflowExecution({ ...where(runId), ...options, requestId: randomUUID() });
  }

  const first = await current();
  await (inLaterRun ? nextRun() : say(chat, 'Hello'));
  await say(chat, 'pay');
  await nextRun();
  await chat.state();
  await env.stopWorker();
  return {
    id: chat.id,
    last: await current(),
    resetTo,
    forgetTheWrite: () => resetTo(first, 2),
    async deleteRun(runId) {
      await workflowService.deleteWorkflowExecution(where(runId));
      await poll(() => workflow.count(`RunId = '${runId}'`)).toMatchObject({ count: 0 });
    },
    async expectItRecorded() {
      record.append = append;
      await env.restartWorker();
      await chat.close();
      await poll(() => collect(env.client.record.calls())).toMatchObject([{ outcome: 'ok', abandoned: true }]);
    },
  };
}

test.concurrent.for([false, true])(
  'a forgotten write is recorded, though the reset ended a run before its first task (in a later run: %s)',
  async (inLaterRun, { onTestFinished }) => {
    const past = await unrecordedWrite(onTestFinished, { inLaterRun });
    // A worker takes a new run's first task at once, so a run that has had none is made by a reset of its own.
    await past.resetTo(past.last, 0);
    await past.forgetTheWrite();
    await past.deleteRun(past.last);
    await past.expectItRecorded();
  },
);

test.concurrent('a forgotten write is recorded, though search shows none of the runs', async ({ onTestFinished }) => {
  const past = await unrecordedWrite(onTestFinished, { inLaterRun: true });
  const { list } = WorkflowClient.prototype;
  const lagging = vi.spyOn(WorkflowClient.prototype, 'list').mockImplementation(function (options) {
    return list.call(this, options?.query?.includes(past.id) ? { query: "WorkflowId = 'none'" } : options);
  });
  onTestFinished(() => lagging.mockRestore());
  await past.forgetTheWrite();
  await past.expectItRecorded();
});
