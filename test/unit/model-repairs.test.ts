import { call, fault, reply, scriptedClaude, thinking, transcriptProblems } from 'steadyhand/testing';
import { describe, expect, test } from 'vitest';
import { say } from '../../contract/sentences.ts';
import { tool } from '../support/agents.ts';
import { asksForSummary, modelRounds } from '../support/model-rounds.ts';

const file = (id) => ({ type: 'document', source: { type: 'file', file_id: id } });
const image = (type, bytes) => ({
  type: 'image',
  source: { type: 'base64', media_type: `image/${type}`, data: Buffer.from(bytes, 'hex').toString('base64') },
});
const hex = (number, digits) => number.toString(16).padStart(digits, '0');
const littleEndian = (number, bytes) =>
  hex(number, bytes * 2)
    .match(/../g)
    .reverse()
    .join('');
/** Only the header, whose height tells one from another. */
const png = (width, height = 1) => image('png', `89504e470d0a1a0a0000000d49484452${hex(width, 8)}${hex(height, 8)}`);
const thoughtful = () => [thinking('Hm.'), 'Seen.'];

describe('a file that the API cannot read', () => {
  test.for(['deleted', 'forbidden'])('is set aside alone when it is %s, new or long accepted', async (why) => {
    const unreadableFiles = { file_1: why };
    const chat = await modelRounds(thoughtful, { claude: { unreadableFiles } });
    expect(await chat.say([file('file_1'), file('file_12'), file('file_3')])).toMatchObject({ stop: 'answer' });
    unreadableFiles.file_12 = why;
    expect(await chat.say([file('file_4')])).toMatchObject({ stop: 'answer' });
    await chat.say('And now?');
    expect(chat.requests).toHaveLength(5);
    expect(chat.sent().match(/file_\d+/g)).toEqual(['file_3', 'file_4']);
    expect(chat.transcript()[0].content[0].text).toBe(say.fileUnavailable);
  });

  test('is found in a result, when the error does not name it', async () => {
    const script = (request) => (JSON.stringify(request).includes('file_bad') ? fault.status(403) : call('fetch'));
    const chat = await modelRounds(script, { tools: [tool('fetch')] });
    chat.finish((await chat.say([file('file_good')])).calls[0], [file('file_bad')]);
    expect(await chat.ask()).toMatchObject({ kind: 'reply' });
    expect(chat.sent()).toContain('file_good');
  });

  test('is not blamed for a 404 that is about the model', async () => {
    const chat = await modelRounds(() => fault.status(404));
    expect(await chat.say([file('file_1')])).toMatchObject({
      kind: 'failed',
      blameContent: false,
      amendments: undefined,
    });
  });

  test('does not stand in the way of a summary', async () => {
    const unreadableFiles = {};
    const chat = await modelRounds((request) => (asksForSummary(request) ? 'The gist.' : thoughtful()), {
      claude: { unreadableFiles },
    });
    await chat.say([file('file_1')]);
    await chat.say('More');
    unreadableFiles.file_1 = 'deleted';
    expect(await chat.compact()).toMatchObject({ summary: 'The gist.' });
  });
});

describe('large images', () => {
  test('past 20, the oldest give way, and the model always sees the newest', async () => {
    const chat = await modelRounds(() => [thinking('Look.'), call('shoot')], { tools: [tool('shoot')] });
    let { calls } = await chat.say('Go');
    for (let n = 1; n <= 28; n++) {
      chat.finish(calls[0], [png(2400, n)]);
      ({ calls } = await chat.ask());
      expect(chat.sent()).toContain(png(2400, n).source.data);
    }
    expect(chat.requests).toHaveLength(1 + 28 + 2);
    expect(chat.sent().split(say.olderImage)).toHaveLength(1 + 12);
    expect(JSON.stringify(chat.transcript())).toContain(png(2400, 1).source.data);
  });

  test('of 25 in one message, the last 20 stay, also when only the error code says why', async () => {
    const details = { error_code: 'image_dimensions_too_large', max_side_length_pixels: 2000 };
    const body = JSON.stringify({ error: { type: 'invalid_request_error', message: 'Too large.', details } });
    const chat = await modelRounds([fault.raw({ status: 400, contentType: 'application/json', body }), 'Seen.']);
    const images = Array.from({ length: 25 }, (_, n) => png(100, n + 1));
    await chat.say(images);
    expect(chat.requests[1].messages[0].content.slice(4)).toEqual([
      { type: 'text', text: say.olderImage },
      ...images.slice(5),
    ]);
  });

  test('a request of too many bytes costs the new ones only if they are its bulk', async () => {
    const chat = await modelRounds(['Seen.', fault.status(413), fault.status(413), 'Seen.']);
    await chat.say(Array(10).fill(png(100)));
    expect(await chat.say([png(200)])).toMatchObject({ kind: 'context_full', certain: true });
    expect(await chat.say(Array(15).fill(png(300)))).toMatchObject({ amendments: [{ change: 'media' }] });
  });

  test('one that is too large by itself costs no older image', async () => {
    const chat = await modelRounds(() => 'Seen.');
    await chat.say(Array.from({ length: 22 }, () => png(100)));
    await chat.say([png(8001)]);
    expect(chat.sent()).toContain(say.mediaRejected);
    expect(chat.sent()).not.toContain(say.olderImage);
  });

  test("the scripted API does not measure a test's made-up bytes", () => {
    const starts = { png: '89504e470d0a1a0a', gif: '47494638', jpeg: 'ffd8ff', webp: '524946460000000057454250' };
    for (const filler of ['c1', 'ff', '7f']) {
      const content = Object.entries(starts).map(([type, start]) => image(type, start + filler.repeat(100_000)));
      expect(transcriptProblems([{ role: 'user', content }])).toEqual([]);
    }
  });

  test.for([
    ['PNG', png],
    ['GIF', (side) => image('gif', `474946383961${littleEndian(side, 2)}0100`)],
    ['JPEG', (side) => image('jpeg', `ffd8ffe000040000ffc0001108${hex(side, 4)}000103`)],
    [
      'WebP',
      (side) => image('webp', `524946460000000057454250565038580a00000000000000${littleEndian(side - 1, 3)}000000`),
    ],
  ])('the scripted API measures a %s', ([, sized]) => {
    const problems = (count, side) => transcriptProblems([{ role: 'user', content: Array(count).fill(sized(side)) }]);
    expect([problems(20, 8000), problems(21, 2000)]).toEqual([[], []]);
    expect(problems(21, 2001)[0]).toContain('many-image requests: 2000 pixels');
    expect(problems(1, 8001)[0]).toContain('8000 pixels');
  });
});

describe('a code container', () => {
  const container = (expiresInMs) => ({
    id: 'container_1',
    expires_at: new Date(Date.now() + expiresInMs).toISOString(),
  });
  const running = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'code_execution', input: {} };
  const fromCode = {
    ...call('pay', {}, 'toolu_1'),
    caller: { type: 'code_execution_20260120', tool_id: 'srvtoolu_1' },
  };

  test('is used while it lasts. Once it has expired, the model is told once', async () => {
    const replies = [60_000, -1].map((ms) => reply({ content: thoughtful(), container: container(ms) }));
    const chat = await modelRounds([...replies, thoughtful, thoughtful]);
    for (const message of ['One', 'Two', 'Three', 'Four']) await chat.say(message);
    expect(chat.requests.map((request) => request.container)).toEqual([undefined, 'container_1', undefined, undefined]);
    expect(chat.sent().split('container has expired')).toHaveLength(2);
  });

  test("that expired while its code waited for a tool is given up, and the tool's result stays", async () => {
    const waiting = reply({ content: [thinking('Run.'), running, fromCode], container: container(-1) });
    const chat = await modelRounds([waiting, thoughtful, thoughtful], { tools: [tool('pay', { effect: 'write' })] });
    chat.finish((await chat.say('Go')).calls[0], 'Paid.');
    expect(await chat.ask()).toMatchObject({ stop: 'answer' });
    expect(chat.requests.at(-1).messages.slice(-2)).toMatchObject([
      { content: [{ content: 'Paid.' }] },
      { content: say.containerExpired },
    ]);
    expect(await chat.say('And now?')).toMatchObject({ stop: 'answer' });
    expect(transcriptProblems(chat.transcript())).toEqual([]);
  });

  test('that the API has lost early is given up too', async () => {
    const lost = fault.status(404, { message: 'Container not found: container_1' });
    const chat = await modelRounds([reply({ content: 'Ran.', container: container(60_000) }), lost, 'Again.']);
    await chat.say('One');
    expect(await chat.say('Two')).toMatchObject({ stop: 'answer' });
    expect(chat.requests[2].container).toBeUndefined();
  });

  test('must be named while its code waits, says the scripted API', async () => {
    const claude = await scriptedClaude();
    const messages = [
      { role: 'user', content: 'Go' },
      { role: 'assistant', content: [running, fromCode] },
      { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'toolu_1' }] },
    ];
    const tools = [{ name: 'pay', input_schema: { type: 'object' } }];
    const sending = claude.client.messages.create({ model: 'claude-opus-5-6', max_tokens: 9, tools, messages });
    await expect(sending).rejects.toThrow('container_id is required');
    await claude.close();
  });
});
