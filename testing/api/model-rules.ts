import { type Fields, fieldsOf } from '../../contract/api/wire.ts';

/** Bedrock's ids have the vendor's prefix, or are ARNs. */
export const isForBedrock = ({ model }: Fields): boolean => /anthropic\.|^arn:/.test(String(model));

const WITH_FAST_MODE = ['fable 5.2', 'mythos 5.2', 'opus 5.5', 'opus 5'];

/** Settings that only some models take. A model with an unfamiliar name takes them all. */
export function* modelProblems(request: Fields): Generator<string> {
  if (isForBedrock(request) && request.cache_control) yield 'cache_control: Extra inputs are not permitted';
  const [, family, major, minor] = /claude-([a-z]+)-(\d)(?:-(\d)(?!\d))?/.exec(String(request.model)) ?? [];
  if (!family) return;
  const version = Number(`${major}.${minor ?? 0}`);
  const newest = (family === 'opus' || family === 'sonnet') && version >= 5.5;
  const { type: thinking } = fieldsOf(request.thinking);
  if (
    (thinking === 'enabled' && version >= 4.7) ||
    (thinking === 'adaptive' && version <= 4.5) ||
    (thinking === 'disabled' && (newest || family === 'fable'))
  ) {
    yield `"thinking.type.${thinking}" is not supported for this model.`;
  }
  const { effort } = fieldsOf(request.output_config);
  if (effort && version < (family === 'opus' ? 4.5 : 4.6)) yield 'This model does not support the effort parameter.';
  if ((effort === 'xhigh' && version < 4.7) || (effort === 'max' && version < 4.6)) {
    yield `This model does not support effort level '${effort}'.`;
  }
  // Opus 4.6 takes the parameter, and runs at its usual speed.
  if (request.speed === 'fast' && ![...WITH_FAST_MODE, 'opus 4.6'].includes(`${family} ${version}`)) {
    yield 'This model does not support the `speed` parameter.';
  }
  if (request.inference_geo && version < 4.6) yield 'This model does not support the `inference_geo` parameter.';
  const mostTokens = version < 4.6 ? 64_000 : 128_000;
  if (Number(request.max_tokens) > mostTokens) {
    yield `max_tokens: ${request.max_tokens} > ${mostTokens}, which is the maximum allowed number of output tokens`;
  }
  const { type: choice } = fieldsOf(request.tool_choice);
  if (choice !== 'any' && choice !== 'tool') return;
  if (thinking === 'enabled') yield 'Thinking may not be enabled when tool_choice forces tool use.';
  if (newest || (family === 'fable' && version >= 5.1)) {
    yield 'tool_choice: type "tool" and "any" are not supported for this model.';
  }
}
