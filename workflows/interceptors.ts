import { type WorkflowInterceptorsFactory, workflowInfo } from '@temporalio/workflow';
import { getActivator } from '@temporalio/workflow/lib/global-attributes';
import { WORKFLOWS } from '../contract/names.ts';
import { refuseLateQueries } from './sdk/late-query.ts';

/**
 * The SDK decodes a signal's payloads before any handler runs, and a failure there fails every workflow task from
 * then on. So payloads that cannot be decoded are taken off first, and the handler sees a signal with none.
 */
export const interceptors: WorkflowInterceptorsFactory = () => ({
  internals: [
    refuseLateQueries(),
    {
      activate(input, next) {
        const { workflowType, namespace, workflowId } = workflowInfo();
        const ours = workflowType === WORKFLOWS.conversation || workflowType === WORKFLOWS.segment;
        for (const { signalWorkflow: signal } of (ours && input.activation.jobs) || []) {
          try {
            for (const payload of signal?.input ?? []) {
              getActivator().payloadConverter.fromPayload(payload, { type: 'workflow', namespace, workflowId });
            }
          } catch {
            if (signal) signal.input = [];
          }
        }
        next(input);
      },
    },
  ],
});
