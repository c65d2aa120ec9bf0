import { expect, test } from 'vitest';
import { Scrubber } from '../../dist/activities/scrubbing.js';
import { resultContains } from '../../dist/activities/tools/provenance.js';
import { toContent } from '../../dist/activities/tools/result.js';
import { blockProblems } from '../../dist/contract/api/block-rules.js';
import { checkContent } from '../../dist/contract/input.js';
import { resultsMessage } from '../../dist/contract/result-blocks.js';
import { tool } from '../support/agents.ts';
import { memoryConversation } from '../support/memory/conversation.ts';

const text = (value) => ({ type: 'text', text: value });
const citations = { enabled: true };
const found = (...content) => ({ type: 'search_result', source: 'kb-7', title: 'Returns', content, citations });
const upload = { type: 'container_upload', file_id: 'file_1' };
const image = { type: 'image', source: { type: 'url', url: 'https://example.com/a.png' } };
const result = (...content) => ({ type: 'tool_result', tool_use_id: 'c', content });
const problems = (blocks) => blocks.flatMap((block) => [...blockProblems({ block, path: 'm' }, 'user')]);
const returned = (value, options) => toContent(value, tool('search', options), new Scrubber());

test('search results and uploads pass through, without cache breakpoints and blank passages', () => {
  const cache_control = { type: 'ephemeral' };
  const given = [
    { ...found(text('30 days'), text(' ')), cache_control },
    found(text('')),
    { ...upload, cache_control },
  ];
  expect(returned(given)).toEqual([found(text('30 days')), upload]);
  expect(checkContent(given)).toEqual([found(text('30 days')), upload]);
  expect(() => checkContent([found(image)])).toThrow(/search_result and container_upload blocks/);
});

test('records that only resemble such blocks stay data', () => {
  const records = [{ ...found(text('a')), score: 0.5 }];
  expect(returned(records)).toBe(JSON.stringify(records));
});

test('passages count towards the result limit, and are a source of ids', () => {
  const content = returned([found(text('Order A-17')), found(text('Order B-2'))], { resultLimit: 10 });
  expect(content).toEqual([found(text('Order A-17')), text(expect.stringContaining('first 10 of 19'))]);
  expect(['A-17', 'kb-7', 'B-2'].map((id) => resultContains(content, id))).toEqual([true, true, false]);
});

test('what the API takes in no result is moved or wrapped, so that nothing is lost', () => {
  const results = [result(found(text('a')), text('A note.'), image), result(upload)];
  expect(problems(results)).toHaveLength(2);
  const message = resultsMessage(results, { serverCallOpen: false });
  expect(problems(message)).toEqual([]);
  expect(message.slice(2)).toEqual([image, upload]);
  expect(message[0].content[1]).toMatchObject({ type: 'search_result', content: [text('A note.')], citations });
});

test('while a server tool runs nothing follows the results, and the model is told', () => {
  expect(resultsMessage([result(upload)], { serverCallOpen: true })).toEqual([
    result(text(expect.stringContaining('was left out'))),
  ]);
});

test.each([
  [true, 'message_accepted'],
  [false, 'message_refused'],
])('a message with such a block, when the patch is %s, is logged as %s', (patched, type) => {
  const chat = memoryConversation({ patched: () => patched });
  chat.send([upload]);
  expect(chat.log(type)).toHaveLength(1);
});
