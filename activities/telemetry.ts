import type { Span } from '@opentelemetry/api';
import { metricMeter } from '@temporalio/activity';
import type { Activities, AttemptInput, AttemptResult, Subject } from '../contract/activities.ts';
import type { Usage } from '../contract/usage.ts';
import { inSpan, markFailed, traceparentOf } from '../temporal/tracing.ts';
import { currentRun } from './host.ts';

const attributesOf = ({ agent }: Subject) => ({
  'gen_ai.agent.name': agent,
  'gen_ai.conversation.id': currentRun().id,
});

/** Runs an activity in a span of its turn's trace. The Anthropic SDK adds the `chat` span of each request beneath it. */
export function traced<Input extends Subject, Output>(
  name: string,
  activity: (input: Input, span: Span) => Promise<Output>,
) {
  return (input: Input): Promise<Output> =>
    inSpan(name, { traceparent: input.traceparent, attributes: attributesOf(input) }, (span) => activity(input, span));
}

/** A turn that came with no trace, from a signal or another workflow, gets one here. */
export function tracedOpen(open: Activities['steadyhand.open']): Activities['steadyhand.open'] {
  const openTurn = traced('steadyhand.open', async (input: Parameters<typeof open>[0], span) => {
    const opened = await open(input);
    return 'reason' in opened ? opened : { ...opened, traceparent: traceparentOf(span) };
  });
  return (input) => (input.turnId === undefined ? open(input) : openTurn(input));
}

export const tracedAttempt =
  (attempt: (call: AttemptInput) => Promise<AttemptResult>) =>
  (call: AttemptInput): Promise<AttemptResult> => {
    const attributes = {
      ...attributesOf(call),
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': call.tool,
      'gen_ai.tool.call.id': call.callId,
      'gen_ai.tool.type': 'function',
      'steadyhand.turn.id': call.turnId,
      'steadyhand.tool.effect': call.plan.effect,
    };
    return inSpan(`execute_tool ${call.tool}`, { traceparent: call.traceparent, attributes }, async (span) => {
      const result = await attempt(call);
      if (result.kind === 'error' || result.kind === 'sign_in_required') markFailed(span, result.kind);
      return result;
    });
  };

export function countUsage(agent: string, model: string, usage: Usage): void {
  const meter = metricMeter.withTags({ agent, model });
  const tokens = meter.createCounter('steadyhand_tokens', undefined, 'Tokens, by kind');
  tokens.add(usage.inputTokens, { kind: 'input' });
  tokens.add(usage.outputTokens, { kind: 'output' });
  tokens.add(usage.cacheReadTokens, { kind: 'cache_read' });
  tokens.add(usage.cacheWriteTokens, { kind: 'cache_write' });
  // Temporal's counters hold whole numbers.
  meter
    .createCounter('steadyhand_cost_microdollars', undefined, 'The price of tokens')
    .add(Math.round((usage.dollars ?? 0) * 1e6));
  const cache = usage.cacheReadTokens > 0 ? 'hit' : 'miss';
  meter
    .createCounter('steadyhand_model_replies', undefined, 'Replies, by whether the prompt cache was read')
    .add(1, { cache });
}
