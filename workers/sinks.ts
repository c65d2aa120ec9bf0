import type { InjectedSinks } from '@temporalio/worker';
import type { SteadyhandSinks } from '../contract/sinks.ts';
import { contextOf, markFailed, tracer } from '../temporal/tracing.ts';

export const sinks: InjectedSinks<SteadyhandSinks> = {
  steadyhand: {
    // A turn can last days and move between workers, so its span is made when it ends.
    traceTurn: {
      fn({ workflowId }, { agent, turnId, status, reason, usage, traceparent, startedAt, endedAt }) {
        const attributes = {
          'gen_ai.operation.name': 'invoke_agent',
          'gen_ai.provider.name': 'anthropic',
          'gen_ai.agent.name': agent,
          'gen_ai.conversation.id': workflowId,
          'gen_ai.usage.input_tokens': usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens,
          'gen_ai.usage.output_tokens': usage.outputTokens,
          'steadyhand.turn.id': turnId,
          'steadyhand.turn.status': status,
        };
        const span = tracer().startSpan(
          `invoke_agent ${agent}`,
          { attributes, startTime: new Date(startedAt) },
          contextOf(traceparent),
        );
        if (status === 'failed') markFailed(span, reason ?? status);
        span.end(new Date(endedAt));
      },
    },
  },
};
