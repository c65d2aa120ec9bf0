import { type WorkflowInterceptorsFactory, workflowInfo } from '@temporalio/workflow';
import { getActivator } from '@temporalio/workflow/lib/global-attributes';
import { SIGNALS, WORKFLOWS } from '../contract/names.ts';
import { inexactNumberIn } from './sdk/inexact-numbers.ts';
import { refuseLateQueries } from './sdk/late-query.ts';
import { keepTasksApart } from './sdk/local-activity.ts';

const WITH_NUMBERS: unknown[] = [SIGNALS.decision, SIGNALS.completion];

/**
 * The SDK decodes a signal's payloads before any handler runs, and a failure there fails every workflow task from
 * then on. So payloads that cannot be decoded are taken off first, and the handler sees a signal with none.
 * Decoding also rounds numbers, so a decision or a completion gets the path of any such number as a second argument.
 */
export const interceptors: WorkflowInterceptorsFactory = () => ({
  internals: [
    refuseLateQueries(),
    keepTasksApart(),
    {
      activate(input, next) {
        const { workflowType, namespace, workflowId } = workflowInfo();
        const ours = Object.values<string>(WORKFLOWS).includes(workflowType);
        for (const { signalWorkflow: signal } of (ours && input.activation.jobs) || []) {
          try {
            const { payloadConverter } = getActivator();
            const context = { type: 'workflow', namespace, workflowId } as const;
            const [decoded] = (signal?.input ?? []).map((payload) => payloadConverter.fromPayload(payload, context));
            const [first] = signal?.input ?? [];
            if (!signal || !first || !WITH_NUMBERS.includes(signal.signalName?.trim().toLowerCase())) continue;
            const inexact = inexactNumberIn(first, decoded);
            signal.input = inexact ? [first, payloadConverter.toPayload(inexact.path, context)] : [first];
          } catch {
            if (signal) signal.input = [];
          }
        }
        next(input);
      },
    },
  ],
});
