import { randomUUID } from 'node:crypto';
import type { Client } from 'steadyhand/client';
import { Dice } from './dice.ts';
import type { ResetPlan } from './plan.ts';
import type { Reset } from './record.ts';
import { pause, persist, type Run } from './run.ts';

/** A completed workflow task, and the sub-agent that it started. */
interface Task {
  runId: string;
  eventId: NonNullable<ResetRequest['workflowTaskFinishEventId']>;
  isInEarlierRun: boolean;
  childId?: string;
  startsJob?: boolean;
}

type ResetRequest = Parameters<Client['temporal']['workflowService']['resetWorkflowExecution']>[0];

/**
 * The tasks of the current run and of those that it continues, back to the run that the last reset made. Before that
 * one, Temporal would apply the abandoned branch's signals again, and lose those that were sent since.
 */
async function tasksOf({ temporal }: Client, workflowId: string, oldestRunId?: string): Promise<Task[]> {
  const current = (await temporal.workflow.getHandle(workflowId).describe()).runId;
  const tasks: Task[] = [];
  for (let runId = current; runId; ) {
    const events = (await temporal.workflow.getHandle(workflowId, runId).fetchHistory()).events ?? [];
    for (const event of events) {
      const { eventId, startChildWorkflowExecutionInitiatedEventAttributes: started } = event;
      if (event.workflowTaskCompletedEventAttributes && eventId)
        tasks.push({ runId, eventId, isInEarlierRun: runId !== current });
      if (started?.workflowId) (tasks.at(-1) as Task).childId = started.workflowId;
      const scheduled = event.activityTaskScheduledEventAttributes?.activityType?.name ?? '';
      if (/\.(wire|deposit)$/.test(scheduled)) (tasks.at(-1) as Task).startsJob = true;
    }
    if (runId === oldestRunId) break;
    runId = events[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId ?? '';
  }
  return tasks;
}

async function resetTo(
  run: Run,
  client: Client,
  reset: Omit<Reset, 'at' | 'doneAt' | 'to'>,
  task: Task,
): Promise<string | undefined> {
  const request = {
    namespace: 'default',
    workflowExecution: { workflowId: reset.workflowId, runId: task.runId },
    workflowTaskFinishEventId: task.eventId,
    requestId: randomUUID(),
    reason: 'The soak test.',
  };
  const at = performance.now();
  const { runId } = await persist(run, () => client.temporal.workflowService.resetWorkflowExecution(request));
  run.record.resets.push({ ...reset, at, doneAt: performance.now(), to: `event ${task.eventId} of ${task.runId}` });
  if (task.isInEarlierRun) run.tally.add('resets that went back to an earlier run');
  return runId ?? undefined;
}

/** Plays an operator who resets an open conversation, or its sub-agent. */
export async function reset(run: Run, client: Client, conversationId: string, plan: ResetPlan): Promise<void> {
  const { kind, after, pausesMs } = plan;
  const dice = new Dice(run.seed, 'reset', conversationId);
  const tasksIn = (workflowId: string, since?: string) => persist(run, () => tasksOf(client, workflowId, since));
  await run.cues.reached(conversationId, after, 'nothing left to say');
  let lastMade: string | undefined;
  for (const pauseMs of pausesMs) {
    await (lastMade
      ? pause(run, pauseMs)
      : Promise.race([pause(run, pauseMs), run.cues.reached(conversationId, 'nothing left to say')]));
    let workflowId = conversationId;
    let tasks = await tasksIn(workflowId, lastMade);
    if (kind.includes('sub-agent')) tasks = tasks.filter(({ childId }) => childId);
    if (kind === "reset to a job's start") tasks = tasks.filter(({ startsJob }) => startsJob);
    if (kind === 'reset to the first task')
      tasks = tasks.filter(({ runId }) => runId === tasks.at(-1)?.runId).slice(0, 1);
    if (kind === 'reset of a sub-agent' && tasks[0]?.childId) {
      workflowId = tasks[0].childId;
      tasks = await tasksIn(workflowId);
    }
    const task = tasks[dice.below(tasks.length)];
    if (task) lastMade = await resetTo(run, client, { kind, conversationId, workflowId }, task);
  }
}
