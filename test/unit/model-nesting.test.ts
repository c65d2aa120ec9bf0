import { call, thinking } from 'steadyhand/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { Scrubber } from '../../activities/scrubbing.ts';
import { toContent } from '../../activities/tools/result.ts';
import { isTooDeep, SIZES } from '../../contract/sizes.ts';
import { tool } from '../support/agents.ts';
import { modelRounds, nestedJson, rawCall, rawReply } from '../support/model-rounds.ts';

const LIMIT = SIZES.jsonDepth;
const nested = (levels) => JSON.parse(nestedJson(levels));
/** An activity's result and a log entry wrap a value in a few levels of their own. */
const isShallow = (value) => !isTooDeep(value, LIMIT + 5);
const pay = tool('pay', { effect: 'write' });

test.for([LIMIT + 1, 2_300, 50_000])('arguments %i levels deep are not run, for any tool', async (levels) => {
  const json = nestedJson(levels);
  const blocks = [rawCall('a', 'pay', json), rawCall('b', 'undeclared', json), rawCall('c', 'pay', nestedJson(LIMIT))];
  const chat = await modelRounds([rawReply(blocks, 'tool_use'), 'Done.'], { tools: [pay] });
  const result = await chat.say('Go');
  const refused = { input: null, plan: { kind: 'rejected', text: expect.stringMatching(/^Not run.*64 levels/) } };
  expect(result.calls).toMatchObject([refused, refused, { input: nested(LIMIT), plan: { kind: 'run' } }]);
  expect(isShallow(result)).toBe(true);
  for (const planned of result.calls) chat.finish(planned, 'A result.');
  expect(await chat.ask()).toMatchObject({ stop: 'answer' });
  expect(chat.requests[1].messages[1].content.map(({ input }) => input)).toEqual([{}, {}, nested(LIMIT)]);
});

test('thinking that is bound to arguments which were left out goes with them', async () => {
  const content = [thinking('Before.'), call('pay', nested(LIMIT + 1)), thinking('After.'), call('pay')];
  const chat = await modelRounds([content, 'Done.'], { tools: [pay] });
  for (const planned of (await chat.say('Go')).calls) chat.finish(planned, 'A result.');
  await chat.ask();
  expect(chat.sent()).toContain('Before.');
  expect(chat.sent()).not.toContain('After.');
});

test("a server tool's input, its result and a block of an unknown type are cut to the limit", async () => {
  const json = nestedJson(50_000);
  const blocks = [
    rawCall('s', 'web_search', json, 'server_tool_use'),
    { start: `{"type":"web_search_tool_result","tool_use_id":"s","content":${json}}` },
    { start: `{"type":"novelty","lists":${'['.repeat(50_000)}${']'.repeat(50_000)}}` },
    { start: '{"type":"text","text":"Found."}' },
  ];
  const chat = await modelRounds([rawReply(blocks, 'end_turn'), 'Again.']);
  const result = await chat.say('Go');
  expect(result.content.map(({ type }) => type)).toEqual([
    'server_tool_use',
    'web_search_tool_result',
    'novelty',
    'text',
  ]);
  expect(isShallow(result)).toBe(true);
  expect(await chat.say('More')).toMatchObject({ stop: 'answer' });
});

test.for([LIMIT + 1, 30_000])('arguments that a transform nests %i levels deep are not run', async (levels) => {
  const inputSchema = z.object({ tree: z.string().transform((text) => JSON.parse(text)) });
  const chat = await modelRounds([call('plant', { tree: nestedJson(levels - 1) })], {
    tools: [tool('plant', { inputSchema })],
  });
  const { calls } = await chat.say('Go');
  expect(calls[0].plan).toMatchObject({ kind: 'rejected', text: expect.stringContaining('64 levels') });
});

test.for([
  ['as given', () => nestedJson(30_000)],
  ['after a transform', () => JSON.stringify({ a: nestedJson(5_000) })],
])('a typed answer that is too deep %s is a problem to correct', async ([, answer]) => {
  const output = z.object({ a: z.string().transform((text) => JSON.parse(text)) });
  const chat = await modelRounds([answer()], { output });
  expect((await chat.say('Go')).output).toEqual({ problem: 'it is nested more than 64 levels deep' });
});

const circle = { name: 'a' };
circle.self = circle;
const deepMap = Array.from({ length: 50_000 }).reduce((inner) => new Map([['a', inner]]), 1);
const source = { type: 'url', url: 'https://photos.example/a.png' };

test.for([
  ['an object', nested(LIMIT + 1), true],
  ['a far deeper one', nested(50_000), true],
  ['maps', deepMap, true],
  ['what toJSON gives', { toJSON: () => nested(50_000) }, true],
  ['a block', [{ type: 'image', source, extra: nested(50_000) }], true],
  ['an object at the limit', nested(LIMIT), false],
  ['a cycle', circle, false],
])("a tool's result that is too deep is cut, and still reads as a success: %s", ([, value, isCut]) => {
  const content = JSON.stringify(toContent(value, pay, new Scrubber()));
  expect(content.includes('pay succeeded. What its result nests')).toBe(isCut);
  expect(content.length).toBeLessThan(1_000);
});
