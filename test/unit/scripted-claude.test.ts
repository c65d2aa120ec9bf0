import { APIConnectionError } from '@anthropic-ai/sdk';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { call, fault, reply, thinking } from '../../testing/script.ts';
import { scriptedClaude, transcriptProblems } from '../../testing/scripted-claude.ts';

const text = (value, fields = {}) => ({ type: 'text', text: value, ...fields });
const user = (...content) => ({ role: 'user', content });
const assistant = (...content) => ({ role: 'assistant', content });
const use = (id, fields = {}) => ({ type: 'tool_use', id, name: 'look', input: {}, ...fields });
const result = (id, fields = {}) => ({ type: 'tool_result', tool_use_id: id, content: 'ok', ...fields });
const media = (type, media_type, bytes) => ({
  type,
  source: { type: 'base64', media_type, data: Buffer.from(bytes, 'latin1').toString('base64') },
});
const PNG = '\x89PNG\r\n\x1a\n';
const hi = user(text('Hi'));
const look = { name: 'look', input_schema: { type: 'object' } };
const search = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'rates' } };
const found = { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [] };
const cached = { cache_control: { type: 'ephemeral' } };
const base = { model: 'claude-sonnet-5-6', max_tokens: 100, tools: [look], messages: [hi] };
const after = (...messages) => ({ messages: [hi, ...messages] });
const strictTool = (schema) => ({ ...look, strict: true, input_schema: { type: 'object', ...schema } });

async function start(script, options) {
  const claude = await scriptedClaude(script, options);
  onTestFinished(() => claude.close());
  const stream = (params) => claude.client.messages.stream({ ...base, ...params }, { maxRetries: 0 });
  return { claude, stream, ask: (params) => stream(params).finalMessage() };
}

describe('replies', () => {
  test('steps are served in order, with the stop reason that their content implies', async () => {
    const { claude, ask } = await start(['One', call('look', { a: 1 }, 'toolu_a'), ['Two', call('look')]]);
    claude.add(async (request) => `Asked ${request.model}`);
    expect(await ask()).toMatchObject({ content: [text('One')], stop_reason: 'end_turn' });
    expect(await ask()).toMatchObject({ content: [use('toolu_a', { input: { a: 1 } })], stop_reason: 'tool_use' });
    expect((await ask()).content).toEqual([text('Two'), use(expect.stringMatching(/^toolu_/))]);
    expect((await ask()).content).toEqual([text('Asked claude-sonnet-5-6')]);
    expect(claude.requests).toEqual(Array(4).fill({ ...base, stream: true }));
    expect([claude.problems, claude.aborted]).toEqual([[], 0]);
    await expect(ask()).rejects.toMatchObject({ status: 400 });
    expect(claude.problems).toEqual([expect.stringContaining('no step left')]);
  });

  test('a call served twice gets two ids', async () => {
    const step = call('look');
    const { ask } = await start(() => step);
    expect((await ask()).content[0].id).not.toBe((await ask()).content[0].id);
  });

  test('text, thinking and input arrive in several deltas, and unknown blocks whole', async () => {
    const content = [
      { type: 'thinking', thinking: 'Let me see', signature: 'literal' },
      text('😀😀😀😀😀', { citations: [{ type: 'char_location', cited_text: 'x' }] }),
      { type: 'hologram', depth: 3 },
      use('a', { input: { account: 'savings' } }),
    ];
    const { stream } = await start([content]);
    const events = stream();
    const deltas = [];
    for await (const event of events) if (event.type === 'content_block_delta') deltas.push(event.delta);
    for (const type of ['text_delta', 'thinking_delta', 'input_json_delta']) {
      expect(deltas.filter((delta) => delta.type === type).length).toBeGreaterThan(2);
    }
    expect(deltas.filter((delta) => delta.text?.isWellFormed() === false)).toEqual([]);
    expect((await events.finalMessage()).content).toEqual(content);
  });

  test('reply() sets any field, streamed or not, over an estimated usage', async () => {
    const fields = { stop_details: { type: 'refusal', category: 'cyber' }, container: { id: 'container_1' } };
    const { claude, ask } = await start(() =>
      reply({ content: [], stopReason: 'refusal', usage: { output_tokens: 7 }, ...fields }),
    );
    const expected = { content: [], stop_reason: 'refusal', usage: { output_tokens: 7 }, ...fields };
    expect(await claude.client.messages.create(base)).toMatchObject(expected);
    const streamed = await ask({ system: 'x'.repeat(40_000) });
    expect(streamed).toMatchObject(expected);
    expect(streamed.usage.input_tokens).toBeCloseTo(10_000, -3);
  });

  test('a step that throws or is no step is a problem', async () => {
    const { claude, ask } = await start([() => Promise.reject(new Error('wrong prompt')), () => undefined]);
    await expect(ask()).rejects.toThrow('wrong prompt');
    await expect(ask()).rejects.toThrow('is not a step');
    expect(claude.problems).toHaveLength(2);
  });

  test('the client and its copies ignore ANTHROPIC_* variables', async () => {
    onTestFinished(() => vi.unstubAllEnvs());
    const other = await start();
    vi.stubEnv('ANTHROPIC_BASE_URL', other.claude.url);
    vi.stubEnv('ANTHROPIC_API_KEY', 'secret');
    vi.stubEnv('ANTHROPIC_CUSTOM_HEADERS', 'x-gateway: secret');
    const onRequest = vi.fn();
    const { claude, ask } = await start(() => 'Hello', { onRequest });
    await ask();
    await claude.client.withOptions({ maxRetries: 0 }).messages.create(base);
    expect(onRequest).toHaveBeenLastCalledWith(base, expect.stringContaining('"Hi"'), expect.any(Object));
    expect(JSON.stringify(onRequest.mock.calls)).not.toContain('secret');
    expect([other.claude.requests, process.env.ANTHROPIC_API_KEY]).toEqual([[], 'secret']);
  });

  test('for benchmarks it neither records nor validates', async () => {
    const { claude, ask } = await start(['Hello'], { record: false, strict: false });
    await ask({ messages: [user(text(''))] });
    expect([claude.requests, claude.problems]).toEqual([[], []]);
  });
});

describe('faults', () => {
  test('a status comes with the error body and headers', async () => {
    const options = {
      retryAfter: 3,
      errorCode: 'enforced_spend_limit_reached',
      headers: { 'x-should-retry': 'false' },
    };
    const { ask } = await start([fault.status(429, options), fault.status(529)]);
    const error = await ask().catch((caught) => caught);
    expect(error).toMatchObject({ status: 429, type: 'rate_limit_error', errorCode: options.errorCode });
    expect(Object.fromEntries(error.headers)).toMatchObject({ 'retry-after': '3', 'x-should-retry': 'false' });
    await expect(ask()).rejects.toMatchObject({ status: 529, type: 'overloaded_error' });
  });

  test('broken streams fail in the SDK, each in its own way, and none counts as aborted', async () => {
    const { claude, stream, ask } = await start([fault.drop('Half'), fault.earlyEnd('Half'), fault.streamError()]);
    await expect(ask()).rejects.toBeInstanceOf(APIConnectionError);
    let partial = '';
    const early = stream().on('text', (delta) => {
      partial += delta;
    });
    await expect(early.finalMessage()).rejects.toThrow(/ended/);
    expect(partial).toBe('Half');
    await expect(ask()).rejects.toMatchObject({ status: undefined, type: 'overloaded_error' });
    expect([claude.aborted, claude.problems]).toEqual([0, []]);
  });

  test.each([
    ['a stalled reply', fault.stall()],
    ['a slow reply', reply({ content: 'Slow', chunkDelayMs: 60_000 })],
  ])('hanging up on %s is counted', async (_, step) => {
    const { claude, stream } = await start([step]);
    const events = stream();
    events.on('streamEvent', () => events.abort());
    await expect(events.finalMessage()).rejects.toThrow(/abort/i);
    await expect.poll(() => claude.aborted).toBe(1);
  });

  test('a raw response is served verbatim', async () => {
    const { claude } = await start([fault.raw({ status: 502, contentType: 'text/html', body: '<p>Bad gateway' })]);
    const response = await fetch(`${claude.url}/v1/messages`, { method: 'POST', body: JSON.stringify(base) });
    expect([response.status, await response.text()]).toEqual([502, '<p>Bad gateway']);
  });
});

describe('validation', () => {
  const thought = { type: 'thinking', thinking: '', signature: 'literal' };
  const answered = (fields) => after(assistant(use('a')), user(result('a', fields)));

  test.each([
    ['a missing result', after(assistant(use('a'), use('b')), user(result('a'))), 'immediately after: b.'],
    ['text before a result', after(assistant(use('a')), user(text('x'), result('a'))), 'immediately after: a.'],
    ['an orphaned result', after(assistant(text('x')), user(result('a'))), 'messages.2.content.0: unexpected'],
    ['two results', after(assistant(use('a')), user(result('a'), result('a'))), 'single result'],
    ['a reused id', after(...[1, 2].flatMap(() => [assistant(use('a')), user(result('a'))])), 'must be unique'],
    ['a malformed id', after(assistant(use('a.b')), user(result('a.b'))), 'id: String should match'],
    ['input that is no object', after(assistant(use('a', { input: [] })), user(result('a'))), 'valid dictionary'],
    ['empty text', after(user(text(''))), 'must be non-empty'],
    ['blank text', after({ role: 'user', content: ' \n' }), 'non-whitespace'],
    ['blank text in a result', answered({ content: [text(' ')] }), 'non-whitespace'],
    ['a blank system block', { system: [text('')] }, 'system.0: text'],
    ['empty content', after(assistant(), hi), 'non-empty content'],
    ['no messages', { messages: [] }, 'at least one message'],
    ['an unknown role', after({ role: 'tool', content: 'x' }), 'role: Input should be'],
    ['a misplaced system message', after({ role: 'system', content: 'x' }, hi), '`system` message must'],
    ['an empty error', answered({ is_error: true, content: '' }), 'cannot be empty'],
    ['status with is_error', answered({ is_error: true, status: 'failed' }), 'together'],
    ['a running result without the wait tool', answered({ status: 'running' }), 'wait_20261101'],
    ['a lone surrogate', answered({ content: 'cut \ud83d' }), 'not valid JSON'],
    ['a bad tool name', { tools: [{ ...look, name: 'a b' }] }, 'tools.0.custom.name'],
    ['a repeated tool name', { tools: [look, look] }, 'names must be unique'],
    ['a schema without a type', { tools: [{ ...look, input_schema: {} }] }, 'input_schema.type: Field required'],
    ['a union at the root', { tools: [{ ...look, input_schema: { type: 'object', anyOf: [] } }] }, 'top level'],
    ['an open strict schema', { tools: [strictTool({})] }, 'additionalProperties'],
    [
      'a bound in a strict schema',
      { tools: [strictTool({ additionalProperties: false, properties: { n: { type: 'integer', minimum: 1 } } })] },
      "'minimum' is not supported",
    ],
    ['calls without tools', { ...answered(), tools: undefined }, 'must define `tools`'],
    ...['temperature', 'top_p', 'top_k'].map((name) => [name, { [name]: 0 }, `${name}: Extra`]),
    ['no max_tokens', { max_tokens: undefined }, 'max_tokens: Field required'],
    ['forced tool use on a new model', { tool_choice: { type: 'any' } }, 'not supported for this model'],
    ['thinking off on a new model', { thinking: { type: 'disabled' } }, 'thinking.type.disabled'],
    ['a prefill', after(assistant(text('Sure,'))), 'prefill'],
    ['text during a server call', after(assistant(search, use('a')), user(result('a'), text('x'))), 'srvtoolu_1'],
    ['an orphaned server result', after(assistant(found), hi), 'unexpected `tool_use_id`'],
    ['five breakpoints', { ...cached, messages: [user(...Array(4).fill(text('x', cached)))] }, 'Found 5'],
    [
      'a long cache lifetime after a short one',
      { system: [text('x', cached)], cache_control: { type: 'ephemeral', ttl: '1h' } },
      "ttl='1h'",
    ],
    ['a breakpoint on thinking', after(assistant({ ...thought, ...cached }, text('x')), hi), 'cache_control: Extra'],
    ['an unknown field', after(assistant(text('x', { parsed_output: null })), hi), 'parsed_output: Extra'],
    ['a document from the assistant', after(assistant(media('document', 'application/pdf', '%PDF-')), hi), '`user`'],
    ['cited user text', after(user(text('x', { citations: [{}] }))), 'citations'],
  ])('%s is refused, is a problem and uses no step', async (_, params, message) => {
    const { claude, ask } = await start(['Hello']);
    const error = await ask(params).catch((caught) => caught);
    expect(error).toMatchObject({ status: 400, type: 'invalid_request_error' });
    expect(error.error.error.message).toContain(message);
    expect(claude.problems).toEqual([error.error.error.message]);
    expect((await ask()).content).toEqual([text('Hello')]);
  });

  test.each([
    [
      'results in any order, then text',
      after(assistant(use('a'), use('b')), user(result('b'), result('a'), text('x'))),
    ],
    ['repeated roles', after(assistant(use('a')), assistant(use('b')), user(result('a')), user(result('b')))],
    ['a leading assistant message', { messages: [assistant(text('x')), hi] }],
    ['a result without content', answered({ content: undefined })],
    ['only results during a server call', after(assistant(search, use('a')), user(result('a')))],
    ['a late server result', after(assistant(search, use('a')), user(result('a')), assistant(found), hi)],
    ['a signature from elsewhere', after(assistant(thought, text('x')), hi)],
    ['a system message at the end', after({ role: 'system', content: 'x' })],
    ['real media', after(user(media('image', 'image/png', PNG), media('document', 'application/pdf', '%PDF-1.7')))],
    ['forced tool use on an older model', { model: 'claude-haiku-4-5-20251001', tool_choice: { type: 'any' } }],
  ])('it accepts %s', async (_, params) => {
    const { ask } = await start(['Hello']);
    expect((await ask(params)).stop_reason).toBe('end_turn');
  });

  test.each([
    ['a corrupt image', answered({ content: [media('image', 'image/jpeg', PNG)] }), 400, 'does not match'],
    ['a corrupt PDF', after(user(media('document', 'application/pdf', 'hello'))), 400, 'PDF specified'],
    ['a prompt beyond the window', { system: 'x'.repeat(20_000) }, 400, 'prompt is too long'],
    ['a body over 32 MB', { system: 'x'.repeat(32 * 1024 * 1024) }, 413, 'request_too_large'],
  ])('%s is refused but is no problem', async (_, params, status, message) => {
    const { claude, ask } = await start(['Hello'], { contextWindow: 4000 });
    await expect(ask(params)).rejects.toMatchObject({ status, message: expect.stringContaining(message) });
    await ask(after(user(media('image', 'image/png', PNG + 'x'.repeat(100_000)))));
    expect(claude.problems).toEqual([]);
  });

  test.each(['pause_turn', 'compaction'])('only the %s reply that was served can be resumed', async (stopReason) => {
    const { ask } = await start([reply({ content: ['Searching', search], stopReason }), [found, 'Done']]);
    const { content } = await ask();
    await expect(ask(after(assistant(text('Other'))))).rejects.toThrow('prefill');
    expect((await ask(after(assistant(...content)))).stop_reason).toBe('end_turn');
  });

  test('a pause in a raw response can be resumed', async () => {
    const body = JSON.stringify({ content: [search], stop_reason: 'pause_turn' });
    const { claude, ask } = await start([fault.raw({ contentType: 'application/json', body }), 'Done']);
    const { content } = await claude.client.messages.create(base);
    expect((await ask(after(assistant(...content)))).stop_reason).toBe('end_turn');
  });

  test('a transcript may end with an answer but not with a call, and all its problems are listed', () => {
    expect(transcriptProblems([hi, assistant(text('Hello'))])).toEqual([]);
    expect(transcriptProblems([user(text('\udc00'), text('')), assistant(use('a'))])).toEqual([
      expect.stringContaining('surrogate'),
      expect.stringContaining('non-empty'),
      expect.stringContaining('immediately after: a.'),
    ]);
  });
});

describe('thinking is bound to its prefix', () => {
  const BOUND = 'bound to a different conversation';

  /** Three rounds with thinking, then a new server, which has only the signatures to go by. */
  async function conversation() {
    const first = await start(() => [thinking('Hmm'), call('look', { a: 1, b: 2 })]);
    const messages = [hi];
    for (let round = 0; round < 3; round++) {
      const { content } = await first.ask({ system: 'Be brief.', messages });
      messages.push(assistant(...content), user(result(content[1].id)));
    }
    const { ask } = await start(() => 'Hello');
    return { messages: structuredClone(messages), ask: (params) => ask({ system: 'Be brief.', ...params }) };
  }

  test('a changed system prompt, tool, message or thought is refused', async () => {
    const { messages, ask } = await conversation();
    await expect(ask({ messages, system: 'Be kind.' })).rejects.toThrow(/different conversation.*`system` prompt/);
    await expect(ask({ messages, tools: [{ ...look, description: 'New' }] })).rejects.toThrow(BOUND);
    const edited = messages.with(0, user(text('Bye')));
    await expect(ask({ messages: edited })).rejects.toThrow(BOUND);
    const dropping = { type: 'adaptive', block_binding: { prefix_mismatch_behavior: 'drop_block' } };
    await ask({ messages: edited, thinking: dropping });
    messages[5].content[0].thinking = 'Edited';
    await expect(ask({ messages })).rejects.toThrow('messages.5.content.0: Invalid `signature`');
  });

  test('key order, cache marks and the form of text do not count', async () => {
    const { messages, ask } = await conversation();
    messages[0] = { role: 'user', content: 'Hi' };
    messages[1].content[1].input = { b: 2, a: 1 };
    messages[2].content[0].content = [text('ok', cached)];
    const params = { messages, system: [text('Be brief.', cached)], tools: [{ ...cached, ...look }] };
    expect((await ask(params)).stop_reason).toBe('end_turn');
  });

  test('thinking can be dropped from either end but not from the middle', async () => {
    const { messages, ask } = await conversation();
    const without = (...indexes) => ({
      messages: messages.map((message, index) => (indexes.includes(index) ? assistant(message.content[1]) : message)),
    });
    for (const indexes of [[1], [1, 3], [5], [1, 5], [1, 3, 5]]) await ask(without(...indexes));
    await expect(ask(without(3))).rejects.toThrow(BOUND);
  });
});
