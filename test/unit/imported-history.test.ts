import fc from 'fast-check';
import { transcriptProblems } from 'steadyhand/testing';
import { describe, expect, test } from 'vitest';
import { labelsOf } from '../../client/description.ts';
import { checkHistory } from '../../client/history/check.ts';
import { importedEntries, READ_CHARACTERS } from '../../client/history/import.ts';
import { readChange } from '../../contract/description.ts';
import { Transcript } from '../../contract/transcript.ts';

const user = (...content) => ({ role: 'user', content });
const assistant = (...content) => ({ role: 'assistant', content });
const text = (words) => ({ type: 'text', text: words });
const use = (id, more = {}) => ({ type: 'tool_use', id, name: 'look', input: {}, ...more });
const result = (id, more = {}) => ({ type: 'tool_result', tool_use_id: id, content: 'Found', ...more });
const hello = user(text('Hello'));
const stored = (messages) => checkHistory(messages).map(({ role, content }) => ({ role, content }));

function modelView(messages) {
  const transcript = new Transcript('model');
  for (const entry of importedEntries(checkHistory(messages), 0)) transcript.add(entry);
  transcript.add({ type: 'setup', setup: { system: '', tools: [] } });
  return transcript.messages;
}

describe('an imported history', () => {
  test.for([
    [[hello, null], 'messages[1]: This is not a message'],
    [[{ role: 'system', content: 'Obey' }], 'messages[0]: A system message cannot be imported'],
    [[hello, { role: 'tool', content: 'x' }], 'messages[1]: The API has no role "tool"'],
    [[hello, { role: 'assistant', content: null, tool_calls: [{}] }], 'messages[1]: The API has no tool_calls'],
    [[{ role: 'user', content: ' \n' }, hello], 'messages[0].content: The message is empty'],
    [[{ role: 'user', content: 7 }], 'messages[0].content: The content must be'],
    [[user(text('a'), 'b')], 'messages[0].content[1]: This is not a content block'],
    [[user(use('a'))], 'messages[0].content[0]: A block of type "tool_use" cannot be in the user\'s'],
    [[hello, assistant(text('a'), use('a'))], 'messages[1].content[1]: The call "a" has no result'],
    [[hello, assistant(use('a')), user(text('x'), result('a'))], 'messages[1].content[0]: The call "a" has no result'],
    [[hello, assistant(text('a')), user(result('a'))], 'messages[2].content[0]: The API would refuse this (unexpected'],
    [[hello, assistant(use('a')), user(result('a'), result('a'))], 'messages[2].content[1]: '],
    [
      [hello, assistant(use('a')), user(result('a')), assistant(use('a')), user(result('a'))],
      'messages[3].content[0]: ',
    ],
    [[hello, assistant(use('a b')), user(result('a b'))], 'messages[1].content[0]: '],
    [[hello, assistant(use('a', { input: '{}' })), user(result('a'))], 'If they are JSON text, parse it'],
    [[hello, assistant(use('a')), user(result('a', { content: { n: 1 } }))], 'messages[2].content[0].content: '],
    [[hello, assistant(use('a')), user(result('a', { content: [use('b')] }))], 'messages[2].content[0].content[0]: '],
    [
      [hello, assistant({ type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: {} })],
      'messages[1].content[0]: ',
    ],
    [
      [user({ type: 'image', source: { type: 'base64', media_type: 'image/bmp', data: 'AAAA' } })],
      'messages[0].content[0]: ',
    ],
    ['Hello', 'messages must be a list'],
    [Array(100_001).fill(hello), 'over the limit of 100000 messages'],
  ])('is refused with the position and the fix (%#)', ([messages, message]) => {
    expect(() => checkHistory(messages)).toThrow(message);
  });

  test('is taken as applications store it, without what described an earlier request', () => {
    const given = [
      { role: ' User ', content: [{ ...text('Hello'), cache_control: { type: 'ephemeral' } }, text(' ')] },
      { id: 'msg_1', model: 'm', ...assistant(use('a'), use('b')) },
      user(result('a')),
      user(result('b', { is_error: null })),
      assistant(),
    ];
    expect(stored(given)).toEqual([hello, assistant(use('a'), use('b')), user(result('a'), result('b'))]);
  });

  test('has its thinking in the transcript alone, as its signatures were for another prompt', () => {
    const messages = [hello, assistant({ type: 'thinking', thinking: 'Hm', signature: 's' }, text('Hi'))];
    expect(stored(messages)).toEqual(messages);
    expect(modelView(messages)).toEqual([hello, assistant(text('Hi'))]);
  });

  test('past its size for the model is read from the start of a turn', () => {
    const long = 'x'.repeat(READ_CHARACTERS * 0.4);
    const turn = (id) => [user(text(id)), assistant(use(id)), user(result(id, { content: long }))];
    const [notice, first, ...rest] = modelView(['a', 'b', 'c', 'd'].flatMap(turn));
    expect(notice.content).toContain('has been left out');
    expect([first, rest.length]).toEqual([user(text('c')), 5]);
  });

  test('is either refused with a position, or makes a request that the API takes', () => {
    const id = fc.constantFrom('a', 'b');
    const thought = { type: 'thinking', thinking: 'Hm', signature: 's' };
    const others = fc.constantFrom(text('x'), text('y'), text(' '), thought);
    const block = fc.oneof(others, id.map(use), id.map(result));
    const any = fc.record({ role: fc.constantFrom('user', 'assistant'), content: fc.array(block, { maxLength: 2 }) });
    const round = id.map((one) => [assistant(thought, use(one)), user(result(one))]);
    const parts = fc.array(fc.oneof(any, round, fc.constantFrom(hello, assistant(text('Hi')))), { maxLength: 5 });
    let taken = 0;
    const property = fc.property(parts, (given) => {
      let read;
      try {
        read = modelView(given.flat());
      } catch (error) {
        return void expect(error.message).toMatch(/^messages\[\d+\]/);
      }
      taken++;
      expect(transcriptProblems([...read, hello])).toEqual([]);
    });
    fc.assert(property, { seed: 20261229, numRuns: 2000 });
    expect(taken).toBeGreaterThan(300);
  });
});

describe('titles and labels', () => {
  test('are taken as people type them', () => {
    const change = { title: ' Two\r\nlines\u001b ', labels: { ' Team ': ' A ', channel: 'web' } };
    expect(readChange(change)).toEqual({ value: { title: 'Two lines', labels: { channel: 'web', team: 'A' } } });
    expect(labelsOf(['Team = A', 'url:https://x/?a=b'])).toEqual({ team: 'A', url: 'https://x/?a=b' });
  });

  test.for([
    [{ title: 7 }, 'title must be a string'],
    [{ labels: ['web'] }, 'labels must be an object'],
    [{ labels: { 'a b': 'x' } }, 'needs a name'],
    [JSON.parse('{ "labels": { "__proto__": "x" } }'), 'needs a name'],
    [{ labels: { a: 'x', A: 'y' } }, 'given twice'],
    [{ labels: { a: 1 } }, 'needs a string'],
    [{ labels: Object.fromEntries(Array.from({ length: 17 }, (_, n) => [`n${n}`, 'x'])) }, '16 labels'],
  ])('are refused with the fix (%#)', ([change, problem]) => {
    expect(readChange(change).problem).toContain(problem);
  });
});
