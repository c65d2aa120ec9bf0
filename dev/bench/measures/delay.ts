import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { fault } from 'steadyhand/testing';
import { type Options, openArena } from '../arena.ts';
import { AGENT } from '../contenders/task.ts';
import { ANSWER } from '../model.ts';
import { figure, type Row } from '../row.ts';
import { median } from '../sampling.ts';

export async function failover(options: Options): Promise<Row[]> {
  await using arena = await openArena(options, 'default');
  const first = await arena.worker('steadyhand');
  let [killedAt, seconds] = [0, Number.NaN];
  arena.model.script = async () => {
    if (killedAt > 0) {
      seconds = (performance.now() - killedAt) / 1000;
      return ANSWER;
    }
    await arena.worker('steadyhand');
    killedAt = performance.now();
    await first.stop('SIGKILL');
    return fault.stall();
  };
  await arena.ask('steadyhand', {});
  return [
    {
      measure: '`kill -9` in a model call, until another worker asks again',
      steadyhand: figure(seconds, 's', 1),
      target: 'within 15 s',
      met: seconds <= 15,
    },
  ];
}

/** Streams a reply in which each word is the time at which it was sent. */
async function streamClock(response: ServerResponse, words: number): Promise<void> {
  const send = (type: string, fields = {}) =>
    response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  const usage = { input_tokens: 1, output_tokens: words };
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  send('message_start', { message: { id: 'msg_1', role: 'assistant', model: AGENT.model, content: [], usage } });
  send('content_block_start', { index: 0, content_block: { type: 'text', text: '' } });
  for (let word = 0; word < words; word++) {
    await sleep(20);
    send('content_block_delta', { index: 0, delta: { type: 'text_delta', text: `${performance.now().toFixed(1)} ` } });
  }
  send('content_block_stop', { index: 0 });
  send('message_delta', { delta: { stop_reason: 'end_turn' }, usage });
  send('message_stop');
  response.end();
}

export async function lag(options: Options): Promise<Row[]> {
  const words = options.quick ? 50 : 250;
  const model = createServer((_request, response) => void streamClock(response, words)).unref();
  await once(model.listen(0, '127.0.0.1'), 'listening');
  await using arena = await openArena(options, 'default');
  await arena.worker('steadyhand', `http://127.0.0.1:${(model.address() as AddressInfo).port}`);
  const chat = await arena.start();
  const lags: number[] = [];
  const watch = async () => {
    for await (const event of chat.events()) {
      if (event.type === 'turn_finished') return;
      if (event.type !== 'text') continue;
      for (const sentAt of event.delta.trim().split(' ')) lags.push(performance.now() - Number(sentAt));
    }
  };
  await Promise.all([watch(), chat.send('What time is it?')]);
  model.close();
  if (lags.length !== words) throw new Error(`The viewer saw ${lags.length} of ${words} words.`);
  return [
    {
      measure: 'Lag from model to viewer',
      steadyhand: `${figure(median(lags), 'ms')} median, ${figure(Math.max(...lags), 'ms')} at most`,
      target: 'median at most 200 ms',
      met: median(lags) <= 200,
    },
  ];
}
