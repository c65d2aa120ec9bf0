import { type ActivateInput, type WorkflowInternalsInterceptor, workflowInfo } from '@temporalio/workflow';
import { LATE_QUERY, WORKFLOWS } from '../../contract/names.ts';

type Job = NonNullable<ActivateInput['activation']['jobs']>[number];

const QUERIED: string[] = [WORKFLOWS.conversation, WORKFLOWS.budget];

/** Local activities and cancellations can be resolved within a task. These jobs only ever begin one. */
export const beginsTask = ({ resolveActivity: activity, ...job }: Job): boolean =>
  Boolean(
    job.signalWorkflow ??
      job.fireTimer ??
      job.cancelWorkflow ??
      job.resolveChildWorkflowExecution ??
      job.resolveChildWorkflowExecutionStart ??
      job.resolveSignalExternalWorkflow ??
      (activity && !activity.isLocal && !activity.result?.cancelled),
  );

/**
 * A query that has waited for a worker comes with events that no workflow task has taken yet. The SDK runs them, at
 * the last task's time and apart from the events that follow, and keeps the workflow in its cache. A replay then goes
 * another way, and the conversation is stuck for good. Failing the query makes the SDK drop that copy.
 */
export function refuseLateQueries(): WorkflowInternalsInterceptor {
  let lastTime = '';
  let ranAhead = false;
  return {
    activate(input, next) {
      const { timestamp, isReplaying } = input.activation;
      const jobs = input.activation.jobs ?? [];
      const time = `${timestamp?.seconds}.${timestamp?.nanos}`;
      if (jobs.some(beginsTask)) ranAhead = isReplaying === true && time === lastTime;
      lastTime = time;
      // A terminated run keeps such events for ever. A second argument says that the run has ended, so nothing can follow.
      const mayGoOn = ({ queryWorkflow: query }: Job) =>
        query?.queryId === 'legacy_query' && (query.arguments?.length ?? 0) < 2;
      if (ranAhead && jobs.some(mayGoOn) && QUERIED.includes(workflowInfo().workflowType)) {
        throw new Error(LATE_QUERY);
      }
      next(input);
    },
  };
}
