import type { EditTrial } from '../contract/activities.ts';
import { activity } from './conversation/steps.ts';

/** Says what an edit would do. The conversation is not told, so trying one adds nothing to its history. */
export const steadyhandEditPreview = (trial: EditTrial) =>
  activity('steadyhand.previewEdit', trial, {
    startToCloseTimeout: trial.edit.plan.timeoutMs,
    taskQueue: trial.edit.plan.taskQueue,
    retry: { maximumAttempts: 2 },
    summary: `Try an edit of ${trial.edit.tool}`,
  });

/** Asks a worker which agents, tools and budgets it has, for a server that has no config of its own. */
export const steadyhandNames = () =>
  activity('steadyhand.names', undefined, { startToCloseTimeout: 60_000, summary: 'List agents, tools and budgets' });
