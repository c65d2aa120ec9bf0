import { createServer } from 'steadyhand/server';
import { testAgent } from 'steadyhand/testing';
import { afterAll, expect, test } from 'vitest';
import { agent, collect } from '../support/agents.ts';

const env = await testAgent(agent(), { script: () => 'Seen.' });
afterAll(() => env.close());

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const base64 = (text) => Buffer.from(text).toString('base64');
const pdf = (bytes) => base64('%PDF-1.4\n'.padEnd(bytes, 'x'));

async function conversation(limits) {
  const server = createServer({ client: env.client, agents: ['helper'], authenticate: () => ({ id: 'u' }), limits });
  const chat = await env.start({ user: { id: 'u' } });
  async function request(path, body) {
    const init = body && { method: 'POST', body: JSON.stringify(body) };
    const response = await server.request(`/v1/conversations/${chat.id}${path}`, init);
    return { ...(await response.json()), status: response.status };
  }
  return { chat, request };
}

test('files are known by their bytes, reach the model, and can be read back', async () => {
  const { chat, request } = await conversation();
  const files = [
    { name: 'photo.jpg', mediaType: 'image/jpeg', data: `data:image/jpeg;base64,${PNG.replace(/.{40}/g, '$&\r\n')}` },
    { name: ' bill.pdf ', data: pdf(2 * 1024 * 1024) },
    { data: base64('\ufeffWärme') },
  ];
  const { turnId } = await request('/messages', { text: '', files });
  expect((await chat.turn(turnId).result()).text).toBe('Seen.');
  const { messages, cursor: until } = await request('');
  expect(messages[0].attachments).toEqual([
    { kind: 'image', mediaType: 'image/png' },
    { kind: 'document', name: 'bill.pdf', mediaType: 'application/pdf' },
    { kind: 'document', mediaType: 'text/plain' },
  ]);
  const events = await collect(chat.events({ until }));
  const filesAt = (type) => request(`/files/${events.find((event) => event.type === type).cursor}`);
  expect((await filesAt('message')).files.map(({ data }) => data)).toEqual([PNG, files[1].data, base64('Wärme')]);
  const others = [filesAt('reply'), request('/files/9999'), request('/files/x')];
  expect((await Promise.all(others)).map(({ status }) => status)).toEqual([404, 404, 400]);
});

test('staff see that a message has a file, but not its name, which a guard may have changed', async () => {
  const { chat, request } = await conversation();
  await chat.handOff({ to: { role: 'support' } });
  const { turnId } = await request('/messages', {
    text: 'Look',
    files: [{ name: 'card 4242.txt', data: base64('Hi') }],
  });
  await chat.turn(turnId).result();
  const authenticate = () => ({ id: 'e-1', roles: ['support'] });
  const server = createServer({ client: env.client, agents: ['helper'], authenticate });
  const { messages } = await (await server.request(`/v1/hand-offs/${chat.id}`)).json();
  const { body } = await server.request(`/v1/hand-offs/${chat.id}/events`);
  let frames = '';
  for await (const chunk of body.pipeThrough(new TextDecoderStream())) {
    frames += chunk;
    if (frames.includes('"attachments"')) break;
  }
  expect(messages[0].attachments).toEqual([{ kind: 'document', mediaType: 'text/plain' }]);
  expect(frames).toContain(JSON.stringify(messages[0].attachments));
});

test('a file that cannot be used is refused by name, and nothing is sent', async () => {
  const { chat, request } = await conversation();
  const wide = Buffer.from(PNG, 'base64');
  wide.writeUInt32BE(9000, 16);
  for (const [file, status, detail] of [
    [{ data: 'https://files.example/a.png' }, 400, 'is not in base64'],
    [{ data: '' }, 400, 'is empty'],
    [{ data: base64(' \n') }, 400, 'is empty'],
    [{ data: Buffer.from('Hi', 'utf16le').toString('base64') }, 400, 'cannot be read'],
    [{ data: base64('<html>'), mediaType: 'application/pdf' }, 400, 'cannot be read'],
    [{ data: wide.toString('base64') }, 413, 'has a side of over 8000 pixels'],
    [
      { data: Buffer.concat([Buffer.from(PNG, 'base64'), Buffer.alloc(9e6)]).toString('base64') },
      413,
      'is over 3.75 MB',
    ],
    [{ data: base64('x'.repeat(400_001)) }, 413, 'has over 400000 characters'],
  ]) {
    expect(await request('/messages', { text: 'Look', files: [{ name: 'a', ...file }] })).toMatchObject({
      status,
      detail: expect.stringContaining(`The file "a" ${detail}`),
    });
  }
  expect(await chat.transcript()).toEqual([]);
});

test('fileBytes limits the files, bodyBytes still limits the rest, and 0 refuses files', async () => {
  const { request } = await conversation({ bodyBytes: 200, fileBytes: 3_000 });
  const statusOf = async (text, ...sizes) =>
    (await request('/messages', { text, files: sizes.map((size) => ({ data: pdf(size) })) })).status;
  expect([await statusOf('Hi', 1_500, 1_500), await statusOf('Hi', 1_500, 1_501)]).toEqual([202, 413]);
  expect([await statusOf('x'.repeat(200)), await statusOf('Hi', 9_000)]).toEqual([413, 413]);
  const without = await conversation({ fileBytes: 0 });
  expect((await without.request('/messages', { text: 'Hi', files: [{ data: PNG }] })).detail).toContain(
    'takes no files',
  );
});
