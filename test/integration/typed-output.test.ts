import { call, testAgent } from 'steadyhand/testing';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { z } from 'zod';
import { agent, resultsOf, tool } from '../support/agents.ts';

const output = z.object({
  level: z.enum(['low', 'high']),
  score: z.int().max(10),
  tags: z.array(z.string()).default([]),
});
const tools = [
  tool('rate', { strict: true, inputSchema: z.object({ stars: z.int().max(5) }) }),
  tool('rare', { deferLoading: true }),
];

let env;
beforeAll(async () => {
  env = await testAgent(agent(tools, { output, limits: { rounds: 2 } }));
});
afterAll(() => env.close());

async function ask(...steps) {
  env.claude.requests.length = 0;
  env.claude.add(...steps);
  return env.ask('Triage this.');
}

test('an answer that fits is parsed, with defaults, and the API is given the schema', async () => {
  const result = await ask('{"level":"high","score":9}');
  expect(result).toMatchObject({ status: 'answered', output: { level: 'high', score: 9, tags: [] } });
  expect(env.claude.requests[0].output_config.format).toMatchObject({
    type: 'json_schema',
    schema: { additionalProperties: false, required: ['level', 'score'] },
  });
});

test('an answer that does not fit is sent back with the reason, and only the repaired one is the text', async () => {
  const result = await ask('It is high.', '{"level":"high","score":11}', '{"level":"high","score":10}');
  expect(result).toMatchObject({ status: 'answered', text: '{"level":"high","score":10}', output: { score: 10 } });
  const told = env.claude.requests.map(({ messages }) => JSON.stringify(messages.at(-1)));
  expect(told[1]).toContain('not valid JSON');
  expect(told[2]).toMatch(/score: Too big/);
});

test('after two repairs the turn fails and names the field, and the next turn starts afresh', async () => {
  const bad = '{"level":"medium","score":1}';
  const { conversation, ...result } = await ask(bad, bad, bad);
  expect(result).toMatchObject({
    status: 'failed',
    reason: 'invalid_output',
    detail: expect.stringContaining('level'),
  });
  expect(result.output).toBeUndefined();
  expect(env.claude.requests).toHaveLength(3);
  env.claude.add(bad, '{"level":"low","score":1}');
  expect((await (await conversation.send('Again.')).result()).output.level).toBe('low');
});

test('a turn that reaches a limit still gives the output of its last answer', async () => {
  const calls = [1, 2, 3].map((stars) => call('rate', { stars }));
  const result = await ask(...calls, '{"level":"low","score":2}');
  expect(result).toMatchObject({ status: 'limit_reached', reason: 'rounds', output: { score: 2 } });
});

test('a strict tool is offered in the subset that the API enforces, and the rest is still validated', async () => {
  await ask([call('rate', { stars: 6 }), call('rare')], '{"level":"low","score":1}');
  const [first, second] = env.claude.requests;
  expect(first.tools[0]).toMatchObject({ strict: true, input_schema: { additionalProperties: false } });
  expect(first.tools[0].input_schema.properties.stars).not.toHaveProperty('maximum');
  expect(resultsOf(second.messages)[0]).toMatchObject({ is_error: true, content: expect.stringContaining('stars') });
});

test('a deferred tool comes with a search tool, takes no cache breakpoint, and runs', async () => {
  await ask(call('rare'), '{"level":"low","score":1}');
  const [first, second] = env.claude.requests;
  expect(first.tools[1]).toMatchObject({ name: 'rare', defer_loading: true });
  expect(first.tools[1]).not.toHaveProperty('cache_control');
  expect(first.tools[2].type).toMatch(/^tool_search/);
  expect(resultsOf(second.messages)[0].content).toBe('rare done');
});
