import { blockProblems } from '../../contract/api/block-rules.ts';
import { encodingProblems, messageProblems } from '../../contract/api/message-rules.ts';
import { blocksWithin, everyBlock, type Fields, fieldsOf, listOf } from '../../contract/api/wire.ts';
import { modelProblems } from './model-rules.ts';
import { containerProblems } from './resources.ts';
import { bindingProblems } from './thinking-binding.ts';
import { toolProblems } from './tool-rules.ts';

const MAX_MESSAGES = 100_000;
const MAX_BREAKPOINTS = 4;

/** Mistakes of the program that built the request. The API reports the first. */
export function* requestProblems(request: Fields, { resumesPause }: { resumesPause: boolean }): Generator<string> {
  const messages = listOf(request.messages);
  yield* encodingProblems(request);
  yield* parameterProblems(request);
  yield* modelProblems(request);
  if (messages.length === 0) yield 'messages: at least one message is required';
  if (messages.length > MAX_MESSAGES) yield `messages: List should have at most ${MAX_MESSAGES} items`;
  for (const placed of blocksWithin(request.system, 'system')) yield* blockProblems(placed, 'system');
  yield* messageProblems(messages);
  yield* toolProblems(request);
  yield* cacheProblems(request);
  yield* containerProblems(request);
  if (messages.at(-1)?.role === 'assistant' && !resumesPause) {
    yield 'This model does not support assistant message prefill. The conversation must end with a user message.';
  }
  yield* bindingProblems(request);
}

function* parameterProblems(request: Fields): Generator<string> {
  for (const name of ['model', 'max_tokens', 'messages']) if (request[name] == null) yield `${name}: Field required`;
  if (!Number.isInteger(request.max_tokens)) yield 'max_tokens: Input should be a valid integer';
  for (const name of ['temperature', 'top_p', 'top_k']) {
    if (name in request) yield `${name}: Extra inputs are not permitted`;
  }
}

function* cacheProblems(request: Fields): Generator<string> {
  const blocks = Array.from(everyBlock(request.messages), ({ block }) => block);
  const lifetimes = [...listOf(request.tools), ...listOf(request.system), ...blocks, request]
    .filter((holder) => holder.cache_control)
    .map((holder) => fieldsOf(holder.cache_control).ttl ?? '5m');
  if (lifetimes.length > MAX_BREAKPOINTS) {
    yield `A maximum of ${MAX_BREAKPOINTS} blocks with cache_control may be provided. Found ${lifetimes.length}.`;
  }
  if (lifetimes.includes('5m') && lifetimes.lastIndexOf('1h') > lifetimes.indexOf('5m')) {
    yield "cache_control.ttl: a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block.";
  }
}
