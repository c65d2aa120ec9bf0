import { randomBytes } from 'node:crypto';
import { call } from 'steadyhand/testing';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { SIZES } from '../contract/sizes.ts';
import { agent, resultsOf, tool } from './support/agents.ts';
import { pages, pageText, runsOf, say, segmentsOf, stage, system } from './support/long-conversations.ts';

const file = (type, media_type, start) => ({
  type,
  source: {
    type: 'base64',
    media_type,
    data: Buffer.concat([Buffer.from(start, 'hex'), randomBytes(5_000_000)]).toString('base64'),
  },
});
const photo = file('image', 'image/jpeg', 'ffd8ff');
const pdf = file('document', 'application/pdf', '255044462d');

const tools = [
  tool('page', { run: pageText }),
  tool('scan', { run: ({ kind }) => [kind === 'photo' ? photo : pdf] }),
  tool('gated', { effect: 'write', approval: { by: 'user' } }),
];

let env: Awaited<ReturnType<typeof stage>>;
beforeAll(async () => {
  env = await stage(agent(tools, { system, limits: { rounds: 100, concurrency: 20 } }));
});
afterAll(() => env.close());

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

describe('history after 100 rounds', () => {
  test.concurrent.for([
    [2_000, 1_000_000],
    [20_000, 5_000_000],
  ])('of %i-byte results is at most %i bytes', async ([size, most], { expect }) => {
    const reader = agent(tools, { system, limits: { rounds: 100 } });
    await using own = await stage(reader, { claude: { strict: false }, keepRequests: false });
    const { chat, requests } = await own.open('helper', pages(100, size));
    expect(await say(chat, 'Read.')).toMatchObject({ status: 'answered' });
    expect(requests).toHaveLength(101);
    const held = await Promise.all([chat.id, ...(await segmentsOf(own, chat.id))].map((id) => runsOf(own, id)));
    const bytes = sum(held.flat().map((run) => run.bytes));
    expect(bytes).toBeGreaterThan(100 * size);
    expect(bytes).toBeLessThanOrEqual(most);
  });
});

// One at a time: together they keep the shared server busy enough to delay other files' queries.
describe('limits', () => {
  test('a result of 3 MB, and twelve of 200 KB at once, are cut with a notice', async ({ expect }) => {
    const twelve = Array.from({ length: 12 }, (_, n) => call('page', { n, size: 200_000 }));
    const { chat, requests } = await env.open('helper', [call('page', { n: 12, size: 3_000_000 }), twelve, 'Done.']);
    expect(await say(chat, 'Read.')).toMatchObject({ status: 'answered' });
    const results = resultsOf(requests.at(-1).messages).map(({ content }) => content);
    expect(
      results.map((text) => /^page (\d+).*\n\n\[Cut: this is the first 100000 of (\d+)/.exec(text)?.slice(1)),
    ).toEqual([['12', '3000000'], ...twelve.map((_, n) => [`${n}`, '200000'])]);
  });

  test('a message at the limit arrives whole, and one over it is refused with the limit named', async ({ expect }) => {
    const { chat, requests } = await env.open('helper', ['Read.']);
    const longest = `${'语"'.repeat(SIZES.messageCharacters / 2 - 1)}😀`;
    await expect(chat.send(`${longest}!`)).rejects.toMatchObject({ code: 'too_large', message: /400000 characters/ });
    await expect(chat.send([pdf, pdf, pdf, pdf])).rejects.toThrow('20 MB');
    await say(chat, longest);
    expect(requests[0].messages.map(({ content }) => content === longest)).toEqual([true]);
  });

  test('calls and arguments past the limits of a reply are answered without being run', async ({ expect }) => {
    const calls = Array.from({ length: SIZES.callsPerReply + 2 }, (_, n) => call('page', { n, size: 1 }));
    const wordy = [0, 1].map((n) => call('page', { n, size: 1, pad: 'x'.repeat(150_000) }));
    const { chat } = await env.open('helper', [calls, wordy, 'Done.']);
    expect(await say(chat, 'Read.')).toMatchObject({ status: 'answered' });
    expect(resultsOf(await chat.transcript()).map(({ content }) => content)).toEqual([
      ...calls.slice(0, -2).map((_, n) => `page ${n} `),
      ...[0, 1].map(() => expect.stringContaining('may hold 100 calls')),
      'page 0 ',
      expect.stringContaining('may total 256 KB'),
    ]);
  });

  test('a message that finds the queue full is refused with the limit named', async ({ expect }) => {
    const { chat } = await env.open('helper', [call('gated')]);
    await chat.send('Wait.');
    await env.waitForApprovals(chat);
    const handle = env.client.temporal.workflow.getHandle(chat.id);
    for (let n = 0; n < SIZES.queuedMessages; n++) await handle.signal('message', { content: `m${n}` });
    await expect(chat.send('One more.')).rejects.toMatchObject({
      code: 'queue_full',
      message: expect.stringContaining('100 messages'),
    });
    expect(await chat.state()).toMatchObject({ queuedMessages: 100 });
  });

  test.for([
    ['photo', photo],
    ['PDF', pdf],
  ])(
    'a 5 MB %s reaches the model in a message and in a result, but not the history',
    async ([kind, block], { expect }) => {
      const { chat, requests } = await env.open('helper', [call('scan', { kind }), 'Seen.']);
      expect(await say(chat, [block])).toMatchObject({ text: 'Seen.' });
      for (const messages of [requests[1].messages, await chat.transcript()]) {
        const found = [messages[0].content[0], resultsOf(messages)[0].content[0]];
        expect(found.map(({ source }) => source?.data === block.source.data)).toEqual([true, true]);
      }
      expect(sum((await runsOf(env, chat.id)).map((run) => run.bytes))).toBeLessThan(50_000);
    },
  );
});
