import { randomBytes } from 'node:crypto';
import { call } from 'steadyhand/testing';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { SIZES } from '../../contract/sizes.ts';
import { agent, collect, resultsOf, tool } from '../support/agents.ts';
import { pages, pageText, runsOf, say, segmentsOf, stage, system } from '../support/long-conversations.ts';
import { poll } from '../support/poll.ts';

const file = (type, media_type, start, bytes = 5_000_000) => ({
  type,
  source: {
    type: 'base64',
    media_type,
    data: Buffer.concat([Buffer.from(start, 'hex'), randomBytes(bytes)]).toString('base64'),
  },
});
const photo = file('image', 'image/jpeg', 'ffd8ff');
const pdf = file('document', 'application/pdf', '255044462d');
const caption = { type: 'text', text: 'All statements.' };

const tools = [
  tool('page', { run: pageText }),
  tool('brief', { run: pageText, resultLimit: 10 }),
  tool('scan', { run: ({ kind }) => [kind === 'photo' ? photo : pdf] }),
  tool('archive', { run: () => [file('document', 'application/pdf', '255044462d', 16_000_000), caption] }),
  tool('later', { effect: 'write', approval: { by: 'user', background: true } }),
  tool('gated', { effect: 'write', approval: { by: 'user' } }),
];

let env: Awaited<ReturnType<typeof stage>>;
beforeAll(async () => {
  env = await stage(agent(tools, { system, limits: { rounds: 100, concurrency: 20 } }));
});
afterAll(() => env.close());

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Puts 4.5 MB into a run with a few signals, which the workflow refuses. */
async function fillHistory({ id }) {
  for (let n = 0; n < 9; n++) await env.client.temporal.workflow.getHandle(id).signal('decision', 'x'.repeat(500_000));
}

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

  test("a tool's own limit cuts its text, and a file past the limit is left out with a notice", async ({ expect }) => {
    const calls = [call('brief', { n: 1, size: 10 }), call('brief', { n: 2, size: 11 }), call('archive')];
    const { chat } = await env.open('helper', [calls, 'Done.']);
    expect(await say(chat, 'Read.')).toMatchObject({ status: 'answered' });
    expect(resultsOf(await chat.transcript()).map(({ content }) => content)).toEqual([
      'page 1 abc',
      expect.stringMatching(/^page 2 abc\n\n\[Cut: this is the first 10 of 11/),
      [{ type: 'text', text: expect.stringContaining('may total 20 MB') }, caption],
    ]);
  });

  test('a run is left once its history is large, however few its events', async ({ expect }) => {
    const { chat } = await env.open('helper', ['Still here.']);
    await fillHistory(chat);
    expect(await say(chat, 'Hello?')).toMatchObject({ text: 'Still here.' });
    await poll(() => runsOf(env, chat.id), { interval: 500 }).toHaveLength(2);
    const [first, second] = await runsOf(env, chat.id);
    expect(first.events.length).toBeLessThan(100);
    expect(second.bytes).toBeLessThan(1_000_000);
  });

  test("a viewer sees the end of a conversation whose last run is over gRPC's default of 4 MB", async ({ expect }) => {
    await using own = await stage(agent([], { system }));
    const { chat } = await own.open('helper', ['Hello.']);
    await say(chat, 'Hello?');
    await own.stopWorker();
    await own.client.temporal.workflow.getHandle(chat.id).signal('close');
    await fillHistory(chat);
    await own.restartWorker();
    expect(await collect(chat.events())).toContainEqual(expect.objectContaining({ type: 'turn_finished' }));
    expect((await runsOf(own, chat.id)).map(({ bytes }) => bytes > 4.5e6)).toEqual([true]);
  });

  test('a call is refused while too much waits for people, and fits once that is decided', async ({ expect }) => {
    const wordy = (n) => call('later', { pad: String(n).repeat(200_000) });
    const { chat } = await env.open('helper', (_request, n) => (n < 4 || n === 6 ? wordy(n) : 'Done.'));
    expect(await say(chat, 'Ask.')).toMatchObject({ status: 'answered' });
    expect(resultsOf(await chat.transcript()).at(-1).content).toContain('too many calls are already waiting');
    const { approvals } = await chat.state();
    expect(approvals).toHaveLength(3);

    await env.client.approvals.decide(approvals[0].id, { verdict: 'deny', approver: { id: chat.id } });
    await say(chat, 'And now?');
    await say(chat, 'Ask again.');
    expect((await chat.state()).approvals).toHaveLength(3);
  });

  test('a message at the limit arrives whole, and one over it is refused with the limit named', async ({ expect }) => {
    const { chat, requests } = await env.open('helper', ['Read.']);
    const longest = `${'语"'.repeat(SIZES.messageCharacters / 2 - 1)}😀`;
    await expect(chat.send(`${longest}!`)).rejects.toMatchObject({
      code: 'too_large',
      message: expect.stringContaining('400000 characters'),
    });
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
