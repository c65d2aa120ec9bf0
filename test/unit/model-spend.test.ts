import { call, fault, reply, thinking } from 'steadyhand/testing';
import { describe, expect, test } from 'vitest';
import { say } from '../../contract/sentences.ts';
import { tool } from '../support/agents.ts';
import { modelRounds } from '../support/model-rounds.ts';

const MILLION_OUT = { input_tokens: 0, output_tokens: 1_000_000 };
const PART = 'x'.repeat(3_000);
const failureOf = (asking) => asking.then(expect.unreachable, (error) => error);

describe('every bought token counts', () => {
  test('streams that break count by estimate, from one attempt to the next', async () => {
    const broken = [
      fault.earlyEnd(PART),
      fault.earlyEnd([thinking(PART), PART]),
      fault.status(529),
      fault.earlyEnd(call('a', { PART })),
      fault.streamError(undefined, PART),
    ];
    const chat = await modelRounds([...broken, reply({ content: 'Whole.', usage: { output_tokens: 7 } })]);
    chat.user('Go');
    const next = () => chat.ask({}, { heartbeatDetails: chat.heartbeats.at(-1) });
    const counts = [];
    for (const _ of broken) counts.push((await failureOf(next())).details[0].spent.outputTokens);
    expect(counts).toEqual([1_000, 3_000, 3_000, 4_004, 5_004]);
    const { usage } = await next();
    expect(usage.outputTokens).toBe(5_011);
    expect(usage.dollars).toBeCloseTo((usage.inputTokens * 2 + 5_011 * 10) / 1e6, 9);
  });

  test('a heartbeat in mid-stream holds the estimate, in case the worker is lost', async () => {
    const chat = await modelRounds([fault.stall(PART)]);
    // The stream ends when the test closes the scripted API.
    chat.say('Go').catch(() => undefined);
    await expect.poll(() => chat.heartbeats.at(-1)).toMatchObject({ text: PART, spent: { outputTokens: 1_000 } });
  });

  test.for([{ tokens: 1_500 }, { dollars: 0.015 }])('retries stop once they have used up %j', async (budget) => {
    const chat = await modelRounds([fault.earlyEnd(PART), fault.earlyEnd(PART), fault.status(529)]);
    const { details } = await failureOf(chat.say('Go', { budget }));
    const result = await chat.ask({ budget }, { heartbeatDetails: details[0] });
    expect(result).toMatchObject({ kind: 'dropped', reason: 'broken_stream', usage: { outputTokens: 2_000 } });
    expect(await failureOf(chat.ask({ budget: { tokens: 0 } }))).toMatchObject({ type: 'overloaded_error' });
  });

  test('a refused reply counts when the request after it fails', async () => {
    const chat = await modelRounds([
      reply({ content: [], stopReason: 'refusal', usage: MILLION_OUT }),
      fault.status(529),
    ]);
    expect((await failureOf(chat.say('Go', { suspectBefore: 3 }))).details[0].spent.dollars).toBe(10);
  });

  test('a reply that cannot be stored at once is stored later, and not bought again', async () => {
    const chat = await modelRounds(['x'.repeat(70_000)]);
    chat.temporal.outages = 2;
    expect(await chat.say('Go')).toMatchObject({ stop: 'answer', content: { segments: [expect.any(String)] } });
    expect(chat.requests).toHaveLength(1);
  });
});

describe('prices', () => {
  const arn = 'arn:aws:bedrock:eu-west-1:1:application-inference-profile/abc';
  const inRegion = (region) => (claude) => Object.assign(claude.client, { region });
  const own = (model) => ({ model, prices: { [model]: { input: 1, output: 7 } } });

  test.for([
    ['standard', {}, {}, 20],
    ['fast mode', { request: { speed: 'fast' } }, {}, 40],
    ['fast mode that ran at standard speed', { request: { speed: 'fast' } }, { speed: 'standard' }, 20],
    ['inference in the US', {}, { inference_geo: 'us' }, 22],
    [
      'both, over iterations',
      { request: { speed: 'fast', inference_geo: 'us' } },
      { iterations: [MILLION_OUT, MILLION_OUT] },
      88,
    ],
    ["Foundry's fast model", { model: 'claude-opus-5-5-fast' }, { speed: 'fast' }, 40],
    ['Bedrock, global', { model: 'global.anthropic.claude-opus-5-5' }, {}, 20],
    ['Bedrock, regional', { model: 'eu.anthropic.claude-opus-5-5' }, {}, 22],
    ['Vertex, global', { client: inRegion('global') }, {}, 20],
    ['Vertex, regional', { client: inRegion('europe-west1') }, {}, 22],
    ["the agent's own, for a regional id", own('eu.anthropic.claude-opus-5-5'), {}, 7],
    ["the agent's own, for an ARN", own(arn), {}, 7],
    ["the agent's own, in fast mode", own('claude-opus-5-5'), { speed: 'fast' }, 14],
  ])('%s', async ([, options, usage, dollars]) => {
    const answer = reply({ content: 'Hi', model: 'claude-opus-5-5', usage: { ...MILLION_OUT, ...usage } });
    const chat = await modelRounds([answer], { model: 'claude-opus-5-5', ...options });
    expect((await chat.say('Go')).usage.dollars).toBeCloseTo(dollars, 9);
  });
});

describe('summing up at a cap', () => {
  async function atCap(script, { result = say.capReached('look', 'rounds in this turn'), ...options } = {}) {
    const chat = await modelRounds([call('look'), ...script], { tools: [tool('look')], ...options });
    chat.finish((await chat.say('Go')).calls[0], result, 'not_run');
    return { ...chat, result: await chat.ask({ sumUp: true }) };
  }

  test('changes nothing that the cache depends on', async () => {
    const { requests, result } = await atCap(['In sum.']);
    const [first, last] = requests.map(({ messages: _, ...rest }) => rest);
    expect(last).toEqual(first);
    expect(result.stop).toBe('answer');
  });

  test('forbids calls if the model answers with nothing else, and counts both replies', async () => {
    const replies = [call('look'), 'In sum.'].map((content) => reply({ content, usage: MILLION_OUT }));
    const { requests, result } = await atCap(replies);
    expect(requests[2].tool_choice).toEqual({ type: 'none' });
    expect(result).toMatchObject({ calls: [], content: [{ text: 'In sum.' }], usage: { dollars: 20 } });
  });

  test.for([
    ['the API could run a tool', { serverTools: [{ type: 'web_search_20250305', name: 'web_search' }] }],
    ['nothing is cached', { cache: false }],
    ['the model has not been told to stop', { result: 'Found.' }],
  ])('forbids calls at once if %s', async ([, options]) => {
    expect((await atCap(['In sum.'], options)).requests[1].tool_choice).toEqual({ type: 'none' });
  });
});
