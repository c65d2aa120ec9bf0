import { ToolError } from 'steadyhand';
import { call, reply } from 'steadyhand/testing';
import { z } from 'zod';
import { tool } from '../support/agents.ts';
import { latch, stage } from '../support/stage.ts';

const scenario = stage();
const throws = (error) => () => {
  throw error;
};

scenario(
  'a tool that throws, an unknown name, bad arguments and a good call get four results, in order, in one message',
  {
    tools: [
      tool('broken', { run: throws(new Error('ECONNRESET at db.internal')) }),
      tool('typed', { inputSchema: z.object({ cents: z.int() }) }),
      tool('good'),
    ],
    script: [
      [call('broken', {}, 'a'), call('missing', {}, 'b'), call('typed', { cents: 'ten' }, 'c'), call('good', {}, 'd')],
      'Done',
    ],
  },
  async ({ expect, ask, requests, handle }) => {
    await ask();
    const results = requests[1].messages.at(-1).content;
    expect(results.map((result) => [result.tool_use_id, result.is_error])).toEqual([
      ['a', true],
      ['b', true],
      ['c', true],
      ['d', undefined],
    ]);
    expect(results.map((result) => result.content)).toEqual([
      'broken is unavailable and changed nothing. Do not retry; tell the user.',
      expect.stringContaining('"missing" is not available'),
      'typed was not run: cents: Invalid input: expected number, received string. Fix that and call it again.',
      'good done',
    ]);
    const { events } = await handle.fetchHistory();
    expect(JSON.stringify(events)).not.toContain('db.internal');
    expect(events.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? [])).toEqual(
      ['model', 'tool.broken', 'tool.good', 'model'].map((name) => `steadyhand.${name}`),
    );
  },
);

const cycle = { name: 'loop' };
cycle.self = cycle;
const RETURNS = [
  [undefined, /succeeded and returned no content/],
  [null, /succeeded and returned no content/],
  ['', /succeeded and returned no content/],
  [' \n', /succeeded and returned no content/],
  [[{ type: 'text', text: '' }], /succeeded and returned no content/],
  [{ cents: 12345678901234567890n }, /^{"cents":"12345678901234567890"}$/],
  [cycle, /^{"name":"loop","self":"\[Circular.*\]"}$/],
  [new Map([['a', new Set([1])]]), /^{"a":\[1\]}$/],
  [{ toJSON: throws(new Error('No.')) }, /succeeded, but its result could not be shown/],
  [[], /^\[\]$/],
  [0, /^0$/],
  [[{ type: 'text', text: 'A note', id: 7 }], /^\[{"type":"text"/],
];
scenario(
  'whatever a write returns, it gets an explicit result and is never reported as failed',
  {
    tools: [tool('give', { effect: 'write', run: ({ n }) => RETURNS[n][0] })],
    script: [RETURNS.map((_, n) => call('give', { n })), 'Done'],
  },
  async ({ expect, ask, results }) => {
    await ask();
    expect((await results()).map(({ content, is_error }) => [content, is_error])).toEqual(
      RETURNS.map(([, text]) => [expect.stringMatching(text), undefined]),
    );
  },
);

const payment = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('card'), last4: z.string() }),
  z.object({ kind: z.literal('iban'), iban: z.string() }),
]);
const plainSchema = {
  type: 'object',
  properties: { size: { enum: ['s', 'm'], default: 'm' }, n: { type: 'integer' } },
  required: ['n'],
};
scenario(
  'a nested union arrives intact, and a plain JSON Schema is validated and gives its defaults',
  {
    tools: [
      tool('pay', { inputSchema: z.object({ payment }), run: (input) => input }),
      tool('plain', { inputSchema: plainSchema, run: (input) => input }),
    ],
    script: [
      [
        call('pay', { payment: { kind: 'iban', iban: 'X1' } }),
        call('plain', { n: 1 }),
        call('plain', { n: 1, size: 'xl' }),
      ],
      'Done',
    ],
  },
  async ({ expect, ask, results, requests }) => {
    await ask();
    expect(requests[0].tools[0].input_schema.properties.payment.oneOf).toHaveLength(2);
    expect(requests[0].tools[1].input_schema).toEqual(plainSchema);
    expect((await results()).map(({ content }) => content)).toEqual([
      '{"payment":{"kind":"iban","iban":"X1"}}',
      '{"n":1,"size":"m"}',
      expect.stringMatching(/size: must be equal to one of the allowed values \(\["s","m"\]\)/),
    ]);
  },
);

const tries = { absent: 0, down: 0, slow: 0, aborted: 0 };
scenario(
  'a definite no is tried once; a read that is down gets bounded attempts; one that times out is tried again',
  {
    tools: [
      tool('absent', { run: () => tries.absent++ + throws(new ToolError('No order 7.'))() }),
      tool('down', { run: () => tries.down++ + throws(new ToolError('The shop gave 503.', { retry: true }))() }),
      tool('slow', {
        timeout: '1500ms',
        run: (_, { attempt, signal }) => {
          tries.slow++;
          signal.addEventListener('abort', () => tries.aborted++);
          return attempt === 1 ? new Promise(() => {}) : 'At last';
        },
      }),
    ],
    script: [[call('absent'), call('down'), call('slow')], 'Done'],
  },
  async ({ expect, ask, results, audit }) => {
    await ask();
    expect((await results()).map(({ content }) => content)).toEqual([
      'No order 7.',
      expect.stringMatching(/unavailable.*503.*Do not retry/),
      'At last',
    ]);
    await expect.poll(() => tries).toEqual({ absent: 1, down: 3, slow: 2, aborted: 1 });
    const attempts = Object.fromEntries((await audit('call_finished')).map((record) => [record.tool, record.attempts]));
    expect(attempts).toEqual({ absent: 1, down: 3, slow: 2 });
  },
);

const pool = { now: 0, most: 0, full: latch() };
scenario(
  'calls run side by side, up to the limit',
  {
    limits: { concurrency: 3 },
    tools: [
      tool('work', {
        async run({ n }) {
          pool.most = Math.max(pool.most, ++pool.now);
          await pool.full.opened;
          pool.now--;
          return n;
        },
      }),
    ],
    script: [Array.from({ length: 8 }, (_, n) => call('work', { n })), 'Done'],
  },
  async ({ expect, chat, results, audit }) => {
    const turn = await chat.send('Go');
    await expect.poll(() => pool.now).toBe(3);
    expect(await audit('attempt_started')).toHaveLength(3);
    pool.full.open();
    await turn.result();
    expect(pool.most).toBe(3);
    expect((await results()).map(({ content }) => content).join('')).toBe('01234567');
  },
);

let page = 0;
const busy = (request) => (request.tool_choice?.type === 'none' ? 'In sum' : call('look', { page: page++ }));
scenario(
  'the default cap is 20 rounds, after which the model sums up',
  { tools: [tool('look')], script: busy },
  async ({ expect, ask, results, requests }) => {
    expect(await ask()).toMatchObject({ status: 'limit_reached', reason: 'rounds', text: 'In sum' });
    const all = await results();
    expect(all.filter((result) => !result.is_error)).toHaveLength(20);
    expect(all.slice(20)).toMatchObject([{ is_error: true, content: expect.stringContaining('not run') }]);
    expect(requests.map((request) => request.tools.length)).toEqual(Array(23).fill(1));
  },
);

scenario(
  'rounds count per turn, and a model that ignores the last request still cannot run a call',
  {
    limits: { rounds: 1 },
    tools: [tool('look')],
    script: [call('look'), 'One', call('look'), call('look'), ['Just one more', call('look')]],
  },
  async ({ expect, ask, audit }) => {
    expect((await ask()).status).toBe('answered');
    expect(await ask()).toMatchObject({ status: 'limit_reached', text: 'Just one more' });
    expect(await audit('attempt_started')).toHaveLength(2);
  },
);

scenario(
  'the cap on calls lets those within it run',
  { limits: { calls: 2 }, tools: [tool('look')], script: [[1, 2, 3].map((n) => call('look', { n })), 'In sum'] },
  async ({ expect, ask, results, requests }) => {
    expect(await ask()).toMatchObject({ status: 'limit_reached', reason: 'calls' });
    expect((await results()).map((result) => result.is_error)).toEqual([undefined, undefined, true]);
    expect(requests[1].tool_choice).toBeUndefined();
  },
);

const costing = (content) => reply({ content, usage: { input_tokens: 600, output_tokens: 0 } });
for (const [measure, cap] of [
  ['tokens', 1000],
  ['dollars', 1],
]) {
  const prices = { 'claude-sonnet-5-6': { input: 1000, output: 0 } };
  const script = () => [costing(call('look')), costing(call('look')), costing('In sum')];
  scenario(
    `the cap on ${measure} stops a turn, and not the next`,
    { prices, limits: { [measure]: cap }, tools: [tool('look')], script: [...script(), 'Next'] },
    async ({ expect, ask, audit }) => {
      expect(await ask()).toMatchObject({
        status: 'limit_reached',
        reason: measure,
        text: 'In sum',
        usage: { inputTokens: 1800 },
      });
      expect(await audit('attempt_started')).toHaveLength(1);
      expect((await ask()).status).toBe('answered');
    },
  );
}

scenario(
  'the same call with the same result is warned, then stopped',
  {
    tools: [tool('look')],
    script: [
      call('look', { a: 1, b: 2 }),
      call('look', { b: 2, a: 1 }),
      call('look', { a: 1, b: 2 }),
      call('look', { a: 1, b: 2 }),
      'Stuck',
    ],
  },
  async ({ expect, ask, results, requests }) => {
    expect(await ask()).toMatchObject({ status: 'limit_reached', reason: 'repeats', text: 'Stuck' });
    expect((await results()).map(({ content }) => content)).toEqual([
      'look done',
      'look done',
      expect.stringContaining('same result 3 times'),
      expect.stringContaining('Call no more tools'),
    ]);
    expect(requests[4].tool_choice).toBeUndefined();
  },
);
