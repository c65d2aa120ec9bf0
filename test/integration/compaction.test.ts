import { EventEmitter, once } from 'node:events';
import { call, fault, reply, scriptedClaude, thinking } from 'steadyhand/testing';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { cutPoints } from '../../activities/model/compaction.ts';
import { modelReads } from '../../contract/log.ts';
import { Transcript } from '../../contract/transcript.ts';
import { agent, collect, resultsOf, tool } from '../support/agents.ts';
import { carriedInto, pageText, runsOf, say, stage, system } from '../support/long-conversations.ts';

const tools = [
  tool('page', { run: pageText }),
  tool('cards', { run: () => [{ id: 'card-7' }] }),
  tool('charge', {
    effect: 'write',
    inputSchema: { type: 'object', properties: { card: { type: 'string' } } },
    sources: { card: ['cards'] },
  }),
];
const agents = [
  agent(tools, { name: 'small', system, compactAt: 5_000 }),
  agent(tools, { name: 'large', system }),
  agent(tools, { name: 'terse', system, maxTokens: 200, request: { stop_sequences: ['\n\n'] } }),
];

let env: Awaited<ReturnType<typeof stage>>;
beforeAll(async () => {
  env = await stage({ agents }, { claude: { contextWindow: 9_000 } });
});
afterAll(() => env.close());

const asksForSummary = ({ messages }) => JSON.stringify(messages.at(-1)).includes('replaced by your summary');
const compactions = async (chat) => (await collect(chat.audit())).filter(({ type }) => type === 'compacted').length;
const readPage = (n) => [thinking(`Page ${n} is next.`), call('page', { n, size: 6_000 })];
const reading = (count) => [...Array.from({ length: count }, (_, n) => readPage(n)), 'Done.'];

/** Follows `steps`, but meets any request for a summary with `summary`. */
function summarizing(steps, summary = 'The gist.') {
  const left = [...steps];
  return (request) => (asksForSummary(request) ? summary : left.shift());
}

describe.concurrent('compaction', () => {
  test('comes before the window fills, counts its usage, keeps the record and sheds the rest', async ({ expect }) => {
    const summary = reply({ content: 'The gist.', usage: { output_tokens: 1_000_000 } });
    const { chat, requests } = await env.open('small', summarizing(reading(5), summary));
    const result = await say(chat, 'Read.');
    expect(result).toMatchObject({ status: 'answered', text: 'Done.' });
    expect(await compactions(chat)).toBe(1);
    expect(Math.floor(result.usage.outputTokens / 1_000_000)).toBe(1);

    const asking = requests.findIndex(asksForSummary);
    const { messages: older, tool_choice } = requests[asking];
    expect(tool_choice).toEqual({ type: 'none' });
    expect(requests[asking + 1].messages[0].content).toContain('The gist.');
    expect(JSON.stringify(requests.at(-1))).not.toContain('page 0 ');

    const transcript = await chat.transcript();
    expect(older.slice(0, -1)).toEqual(transcript.slice(0, older.length - 1));
    expect(resultsOf(transcript).map(({ content }) => content)).toEqual(
      [0, 1, 2, 3, 4].map((n) => pageText({ n, size: 6_000 })),
    );
    expect(transcript.filter(({ content }) => content[0].type === 'thinking')).toHaveLength(5);
    const runs = await runsOf(env, chat.id);
    expect(runs).toHaveLength(2);
    expect(carriedInto(runs[1])).toContain('The gist.');
    expect(carriedInto(runs[1])).not.toContain('page 0 ');
  });

  test('recovers from "prompt is too long", again and again', async ({ expect }) => {
    const { chat } = await env.open('large', summarizing(reading(12)));
    expect(await say(chat, 'Read.')).toMatchObject({ status: 'answered', text: 'Done.' });
    expect(await compactions(chat)).toBeGreaterThan(1);
    expect(resultsOf(await chat.transcript())).toHaveLength(12);
  });

  test('recovers from a reply that ran out of window, and keeps none of it', async ({ expect }) => {
    const overflow = reply({ content: 'Half an ans', stopReason: 'model_context_window_exceeded' });
    const { chat } = await env.open('large', summarizing([readPage(0), readPage(1), overflow, 'Done.']));
    expect(await say(chat, 'Read.')).toMatchObject({ status: 'answered', text: 'Done.' });
    expect(await compactions(chat)).toBe(1);
    expect(JSON.stringify(await chat.transcript())).not.toContain('Half an ans');
  });

  test('leaves out a message that could never fit, and the conversation goes on', async ({ expect }) => {
    const { chat, requests } = await env.open('large', summarizing(['Too much.', 'Hello.']));
    await say(chat, 'x'.repeat(60_000));
    expect(JSON.stringify(requests[0].messages)).toContain('left out');
    expect(await say(chat, 'Hello?')).toMatchObject({ text: 'Hello.' });
  });

  const stopped = (stopReason) => reply({ content: 'The gi', stopReason });
  const photo = { type: 'image', source: { type: 'url', url: 'https://photos.example/gone.jpg' } };
  const hasPhoto = ({ messages }) => JSON.stringify(messages).includes('gone.jpg');

  test.for([
    ['is longer than maxTokens', (request) => request.max_tokens < 2_000 && stopped('max_tokens')],
    ['holds a stop sequence', (request) => request.stop_sequences && stopped('stop_sequence')],
    ['runs out of window', ({ messages }) => messages.length > 8 && stopped('model_context_window_exceeded')],
    ['would read a photo that has gone bad', (request) => hasPhoto(request) && fault.status(400)],
  ])('gets a summary that %s, which no later turn could change', async ([, setback], { expect }) => {
    const summary = (request) => setback(request) || 'The gist.';
    const { chat } = await env.open('terse', summarizing(reading(7), summary));
    expect(await say(chat, [photo])).toMatchObject({ status: 'answered', text: 'Done.' });
  });

  test('goes on after a first message that left no room to summarize it', async ({ expect }) => {
    const { chat } = await env.open('large', summarizing(['Long. '.repeat(1_000), 'Hello.']));
    expect(await say(chat, 'x'.repeat(32_000))).toMatchObject({ text: expect.stringContaining('Long.') });
    expect(await say(chat, 'Hello?')).toMatchObject({ status: 'answered', text: 'Hello.' });
    expect((await chat.transcript())[0].content).toHaveLength(32_000);
  });

  test.for([
    ['is rejected', fault.status(400), 1],
    ['is cut off at every length', stopped('max_tokens'), 3],
    ['is empty', reply({ content: [] }), 1],
  ])('changes nothing if the summary %s', async ([, summary, tries], { expect }) => {
    const { chat, requests } = await env.open('small', summarizing(reading(5), summary));
    expect(await say(chat, 'Read.')).toMatchObject({ status: 'answered', text: 'Done.' });
    expect(requests.filter(asksForSummary)).toHaveLength(tries);
    expect(await compactions(chat)).toBe(0);
    expect(requests.at(-1).messages).toEqual((await chat.transcript()).slice(0, -1));
  });

  test('goes on without older messages if every summary is refused, and still knows of its writes', async ({
    expect,
  }) => {
    const steps = [call('cards'), call('charge', { card: 'card-7' }), ...reading(12)];
    const { chat, requests } = await env.open('large', summarizing(steps, stopped('refusal')));
    expect(await say(chat, 'Read it all.')).toMatchObject({ status: 'answered', text: 'Done.' });
    expect(requests.at(-1).messages[0].content).toMatch(/left out.*Read it all.*charge .*card-7.*it took effect/s);
    const records = (await collect(chat.audit())).filter(({ type }) => type === 'compacted');
    expect(records.length).toBeGreaterThan(1);
    expect(records).toMatchObject(records.map(() => ({ leftOut: true })));
    expect(JSON.stringify(records)).not.toContain('Read it all');
  });

  test('fails the turn if the account cannot pay for a summary, and tries again in the next', async ({ expect }) => {
    const summaries = [fault.status(402), 'The gist.'];
    const { chat } = await env.open(
      'large',
      summarizing(reading(6), () => summaries.shift()),
    );
    expect(await say(chat, 'Read.')).toMatchObject({ status: 'failed', reason: 'context_full' });
    expect(await say(chat, 'Go on.')).toMatchObject({ status: 'answered', text: 'Done.' });
  });

  test('an id from before the summary still has its source, and one from the summary has none', async ({ expect }) => {
    const charges = [call('charge', { card: 'card-7' }), call('charge', { card: 'card-8' })];
    const steps = [call('cards'), ...reading(5), charges, 'Charged.'];
    const { chat, requests } = await env.open('small', summarizing(steps, 'The card is card-8.'));
    await say(chat, 'Read.');
    expect(JSON.stringify(requests.at(-1).messages)).not.toContain('card-7');
    await say(chat, 'Charge.');
    expect(resultsOf(await chat.transcript()).slice(-2)).toMatchObject([
      { content: 'charge done' },
      { content: expect.stringContaining('did not come from cards'), is_error: true },
    ]);
  });

  test('a message that waited in the queue survives it', async ({ expect }) => {
    const queued = new EventEmitter();
    const isQueued = once(queued, 'queued');
    const steps = [() => isQueued.then(() => readPage(0)), ...reading(5).slice(1), 'Second.'];
    const { chat, requests } = await env.open('small', summarizing(steps));
    await chat.send('Read.');
    const second = await chat.send('And then this.');
    queued.emit('queued');
    expect(await second.result()).toMatchObject({ text: 'Second.' });
    expect(await compactions(chat)).toBeGreaterThan(0);
    expect(requests.at(-1).messages.at(-1).content).toBe('And then this.');
  });

  test('at every cut point of a ten-call batch with thinking, the API accepts both halves', async ({ expect }) => {
    const batch = [thinking('Ten at once.'), ...Array.from({ length: 10 }, (_, n) => call('page', { n, size: 9 }))];
    const one = (n) => [thinking('One more.'), call('page', { n, size: 9 })];
    const steps = [one(10), batch, [thinking('Enough.'), 'First.'], batch, one(11), 'Second.'];
    const { chat, requests } = await env.open('large', steps);
    await say(chat, 'Read.');
    await say(chat, 'Read again.');
    const { entries } = await env.client.temporal.workflow.getHandle(chat.id).query('log', { from: 0 });
    const contextOf = (log) => {
      const transcript = new Transcript('model');
      for (const entry of log.filter(modelReads)) transcript.add(entry);
      return transcript;
    };
    const { lines, setup, messages } = contextOf(entries);
    const points = cutPoints(lines);
    expect(points).toEqual([3, 5, 6, 7, 9, 11]);

    const claude = await scriptedClaude(() => 'Accepted.');
    const send = (start) =>
      claude.client.messages.create({
        ...requests[0],
        stream: false,
        messages: [...start, { role: 'user', content: 'Go on.' }],
      });
    for (const point of points) {
      const compacted = {
        type: 'compacted',
        setup,
        summary: 'The gist.',
        keepFrom: lines[point].seq,
        seq: entries.length,
      };
      const after = contextOf([...entries.slice(lines[point].since), compacted]).messages;
      expect([...resultsOf(messages.slice(0, point)), ...resultsOf(after)]).toEqual(resultsOf(messages));
      await send(messages.slice(0, point));
      await send(after);
    }
    await claude.close();
    expect(claude.problems).toEqual([]);
  });
});
