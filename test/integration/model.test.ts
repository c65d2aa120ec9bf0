import { call, fault, reply, thinking } from 'steadyhand/testing';
import { tool } from '../support/agents.ts';
import { stage } from '../support/stage.ts';

const scenario = stage();
const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const image = (data) => ({ type: 'image', source: { type: 'base64', media_type: 'image/png', data } });
const paused = (text) => reply({ content: text, stopReason: 'pause_turn' });
const never = tool('never', {
  effect: 'write',
  run() {
    throw new Error('This must not run.');
  },
});
const text = (request) => JSON.stringify(request.messages);

const arrivals = [];
const timed = (step) => () => {
  arrivals.push(Date.now());
  return step;
};
scenario(
  'a 429, a 529 and a stalled stream: it waits as told, notices the stall and finishes',
  {
    stallTimeout: '2s',
    script: [timed(fault.status(429, { retryAfter: 1 })), timed(fault.status(529)), fault.stall('Hal'), 'Hello'],
  },
  async ({ expect, ask, requests }) => {
    expect(await ask()).toMatchObject({ status: 'answered', text: 'Hello' });
    expect(arrivals[1] - arrivals[0]).toBeGreaterThanOrEqual(990);
    expect(requests).toHaveLength(4);
    expect(requests.every((request) => request.stream)).toBe(true);
  },
);

scenario(
  'every failure that may pass is tried again, and nothing of a broken stream is kept',
  {
    tools: [never],
    script: [
      ...[408, 409, 500, 504, ...Array(12).fill(529)].map((status) => fault.status(status)),
      fault.status(400, { headers: { 'x-should-retry': 'true' } }),
      fault.drop(call('never')),
      fault.earlyEnd(call('never')),
      fault.streamError('overloaded_error', 'Half'),
      'Whole',
    ],
  },
  async ({ expect, ask, chat }) => {
    expect(await ask()).toMatchObject({ status: 'answered', text: 'Whole' });
    expect(await chat.transcript()).toHaveLength(2);
  },
);

for (const [step, reason] of [
  [fault.status(400), 'invalid_request_error'],
  [fault.status(401), 'authentication_error'],
  [fault.status(402), 'billing_error'],
  [fault.status(403), 'permission_error'],
  [fault.status(404), 'not_found_error'],
  [fault.status(429, { errorCode: 'enforced_spend_limit_reached' }), 'enforced_spend_limit_reached'],
  [fault.status(429, { errorCode: 'contract_spend_limit_reached' }), 'contract_spend_limit_reached'],
  [fault.status(429, { retryAfter: 86_400 }), 'rate_limit_error'],
  [fault.status(500, { headers: { 'x-should-retry': 'false' } }), 'api_error'],
  [reply({ content: ['Odd', call('never')], stopReason: 'new_reason' }), 'unknown_stop_reason'],
]) {
  scenario(
    `${reason} fails the turn at once, and the next message works`,
    { tools: [never], script: [step, 'Back'] },
    async ({ expect, ask, requests }) => {
      expect(await ask('First')).toMatchObject({ status: 'failed', reason, detail: expect.any(String) });
      expect(requests).toHaveLength(1);
      expect(await ask('Second')).toMatchObject({ status: 'answered', text: 'Back' });
      expect(text(requests[1])).toContain('First');
    },
  );
}

scenario(
  'an overload that outlasts the retries fails the turn with its cause',
  { retry: { maximumAttempts: 2, initialInterval: 10 }, script: [fault.status(529), fault.status(529), 'Back'] },
  async ({ expect, ask }) => {
    expect(await ask()).toMatchObject({ status: 'failed', reason: 'overloaded_error' });
    expect((await ask()).status).toBe('answered');
  },
);

scenario(
  'pause_turn twice gives the whole answer',
  { script: [paused('One, '), paused('two, '), 'three.'] },
  async ({ expect, ask, requests }) => {
    expect(await ask()).toMatchObject({ status: 'answered', text: 'One, two, three.' });
    expect(requests[2].messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'assistant']);
  },
);

let searches = 0;
scenario(
  'pause_turn without end reaches the limit, and the unfinished server call does not poison the next turn',
  {
    limits: { rounds: 3 },
    script: (request) =>
      text(request).includes('Stop')
        ? 'Stopped'
        : paused([
            thinking('Search.'),
            { type: 'server_tool_use', id: `srvtoolu_${searches++}`, name: 'web_search', input: {} },
          ]),
  },
  async ({ expect, ask, requests }) => {
    expect(await ask()).toMatchObject({ status: 'limit_reached', reason: 'rounds' });
    expect(requests).toHaveLength(4);
    expect(await ask('Stop')).toMatchObject({ status: 'answered', text: 'Stopped' });
  },
);

const cutOff = reply({ content: ['Part', call('never')], stopReason: 'max_tokens' });
scenario(
  'a cut-off call is not run, and the request is repeated with more room',
  { tools: [never], maxTokens: 1000, script: [cutOff, 'Whole'] },
  async ({ expect, ask, requests, audit }) => {
    expect((await ask()).text).toBe('Whole');
    expect(requests.map((request) => request.max_tokens)).toEqual([1000, 2000]);
    expect(await audit('call_requested')).toEqual([]);
  },
);

scenario(
  'a reply that is always cut off ends the turn with its text',
  { tools: [never], script: [cutOff, cutOff, cutOff] },
  async ({ expect, ask, audit }) => {
    expect(await ask()).toMatchObject({ status: 'limit_reached', reason: 'max_tokens', text: 'Part' });
    expect(await audit('call_requested')).toEqual([]);
  },
);

const refusal = reply({
  content: ['Sure, I', call('never')],
  stopReason: 'refusal',
  stop_details: { type: 'refusal', category: 'cyber', explanation: 'Not that.' },
});
scenario(
  'a refusal is discarded, and what caused it cannot refuse every later turn',
  { tools: [never], script: (request) => (text(request).includes('Forbidden') ? refusal : 'Gladly') },
  async ({ expect, ask, chat }) => {
    expect(await ask('Forbidden')).toMatchObject({
      status: 'refused',
      text: '',
      detail: expect.stringContaining('Not that.'),
    });
    expect(await chat.transcript()).toEqual([{ role: 'user', content: 'Forbidden' }]);
    expect(await ask('Allowed')).toMatchObject({ status: 'answered', text: 'Gladly' });
  },
);

scenario(
  'text that the API rejects fails one turn, and gives way in the next',
  { script: (request) => (text(request).includes('Poison') ? fault.status(400) : 'Fine') },
  async ({ expect, ask, requests }) => {
    expect((await ask('Poison')).status).toBe('failed');
    expect((await ask('Hello')).status).toBe('answered');
    const before = requests.length;
    expect((await ask('Again')).status).toBe('answered');
    expect(requests).toHaveLength(before + 1);
  },
);

scenario(
  'a 400 that no content caused costs no content',
  { script: [fault.status(400), fault.status(400), 'Seen'] },
  async ({ expect, ask, requests }) => {
    expect((await ask([image(PNG)])).status).toBe('failed');
    expect((await ask()).status).toBe('answered');
    expect(text(requests.at(-1))).toContain(PNG);
  },
);

for (const stopReason of ['schema_enforcement_failed', 'server_timeout']) {
  const dropped = reply({ content: call('never'), stopReason });
  scenario(
    `${stopReason} drops the reply, a bounded number of times`,
    { tools: [never], script: [dropped, 'Fine', dropped, dropped, dropped] },
    async ({ expect, ask, audit }) => {
      expect((await ask()).text).toBe('Fine');
      expect(await ask()).toMatchObject({ status: 'failed', reason: stopReason });
      expect(await audit('call_requested')).toEqual([]);
    },
  );
}

scenario(
  'calls in a reply that ended for another reason are not run',
  { tools: [never], script: [reply({ content: ['Bye', call('never')], stopReason: 'stop_sequence' })] },
  async ({ expect, ask, audit }) => {
    expect(await ask()).toMatchObject({ status: 'answered', text: 'Bye' });
    expect(await audit('call_requested')).toEqual([]);
  },
);

const sse = (events) => events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
const halfCall = sse([
  {
    type: 'message_start',
    message: { id: 'm', role: 'assistant', model: 'x', content: [], usage: { input_tokens: 1, output_tokens: 1 } },
  },
  { type: 'content_block_start', index: 0, content_block: { type: 'tool_use', id: 't1', name: 'never', input: {} } },
  {
    type: 'content_block_delta',
    index: 0,
    delta: { type: 'input_json_delta', partial_json: '{"cents": 100, "to": "acc' },
  },
  { type: 'content_block_stop', index: 0 },
  { type: 'message_delta', delta: { stop_reason: 'tool_use' }, usage: { output_tokens: 5 } },
  { type: 'message_stop' },
]);
scenario(
  'a call with incomplete JSON is not run with the arguments that the SDK makes up',
  { tools: [never], script: [fault.raw({ contentType: 'text/event-stream', body: halfCall }), 'Fine'] },
  async ({ expect, ask, audit }) => {
    expect((await ask()).text).toBe('Fine');
    expect(await audit('call_requested')).toEqual([]);
  },
);

scenario(
  'an empty reply is left out and the model is nudged',
  { tools: [tool('look')], script: [call('look'), reply({ content: [] }), [' \n', 'Here']] },
  async ({ expect, ask, requests }) => {
    expect((await ask()).text).toBe('Here');
    expect(requests[2].messages.at(-1)).toEqual({ role: 'user', content: expect.stringContaining('empty') });
  },
);

scenario(
  'a call id that comes twice, and lone surrogates from anyone, do not make the transcript invalid',
  {
    tools: [tool('look', { run: () => 'half \ud83d, \\ud83d, whole 😀' })],
    script: [[call('look', {}, 'same'), call('look', {}, 'same')], call('look', { a: '\udc00' }, 'same'), 'Done'],
  },
  async ({ expect, ask, results }) => {
    expect((await ask('Broken \ud83d')).status).toBe('answered');
    expect((await results()).map((result) => result.tool_use_id)).toEqual(['same', 'same_2', 'same_3']);
    expect((await results())[0].content).toBe('half \ufffd, \\ud83d, whole 😀');
  },
);

scenario(
  'thinking that the API calls unbound is dropped for good, and kept in the record',
  {
    script: [
      [thinking('Hm.'), 'One'],
      fault.status(400, { message: 'The block is bound to a different conversation.' }),
      'Two',
      'Three',
    ],
  },
  async ({ expect, ask, requests, chat }) => {
    await ask();
    expect((await ask()).text).toBe('Two');
    await ask();
    expect(requests.map((request) => text(request).includes('Hm.'))).toEqual([false, true, false, false]);
    expect(JSON.stringify(await chat.transcript())).toContain('Hm.');
  },
);

scenario(
  'what a declined model said before a fallback block is not sent back or run',
  {
    tools: [never],
    script: [[thinking('First.'), 'A', call('never'), { type: 'fallback', to: { model: 'claude-opus-5' } }, 'B']],
  },
  async ({ expect, ask, chat }) => {
    expect((await ask()).text).toBe('AB');
    expect((await chat.transcript())[1].content.map(({ type }) => type)).toEqual(['text', 'fallback', 'text']);
  },
);

scenario(
  'a good image passes in messages and results; a corrupt one gives way to a notice',
  {
    tools: [
      tool('photo', { run: () => [image(PNG)] }),
      tool('scan', { run: () => [{ type: 'text', text: 'Scan:' }, image('bm90IGFuIGltYWdl')] }),
    ],
    script: [call('photo'), call('scan'), 'Seen', 'Still here'],
  },
  async ({ expect, ask, requests, results }) => {
    expect((await ask([{ type: 'text', text: 'Look' }, image(PNG)])).text).toBe('Seen');
    expect((await ask()).text).toBe('Still here');
    const [photo, scan] = await results();
    expect(photo.content).toEqual([image(PNG)]);
    expect(scan.content.map((block) => block.text)).toEqual(['Scan:', expect.stringContaining('did not accept')]);
    expect(text(requests.at(-1)).split(PNG)).toHaveLength(3);
  },
);

const webSearch = { type: 'web_search_20250305', name: 'web_search' };
const usage = {
  input_tokens: 1000,
  output_tokens: 100,
  cache_read_input_tokens: 10_000,
  cache_creation_input_tokens: 2000,
};
scenario(
  'request parameters pass through, caching is on, and usage is priced',
  {
    tools: [tool('look')],
    serverTools: [webSearch],
    thinking: { type: 'adaptive' },
    effort: 'low',
    request: { metadata: { user_id: 'x' } },
    script: [reply({ content: 'Hi', usage })],
  },
  async ({ expect, ask, requests }) => {
    const result = await ask();
    const cached = { cache_control: { type: 'ephemeral' } };
    expect(requests[0]).toMatchObject({
      ...cached,
      system: [cached],
      tools: [{ name: 'look' }, { ...webSearch, ...cached }],
    });
    expect(requests[0]).toMatchObject({
      thinking: { type: 'adaptive' },
      output_config: { effort: 'low' },
      metadata: { user_id: 'x' },
    });
    expect(result.usage).toEqual({
      inputTokens: 1000,
      outputTokens: 100,
      cacheReadTokens: 10_000,
      cacheWriteTokens: 2000,
      dollars: expect.closeTo(0.009, 9),
    });
  },
);

scenario(
  'caching can be switched off',
  { tools: [tool('look')], cache: false, script: ['Hi'] },
  async ({ expect, ask, requests }) => {
    await ask();
    expect(JSON.stringify(requests[0])).not.toContain('cache_control');
  },
);

scenario(
  'a Bedrock model gets its breakpoint on the last block',
  { model: 'global.anthropic.claude-opus-5-6', script: ['Hi'] },
  async ({ expect, ask, requests }) => {
    await ask();
    expect(requests[0].cache_control).toBeUndefined();
    expect(requests[0].messages[0].content[0].cache_control).toEqual({ type: 'ephemeral' });
  },
);
