import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'steadyhand/client';
import { call, fault, scriptedClaude, thinking } from 'steadyhand/testing';
import { expect, onTestFinished, test } from 'vitest';
import { resultsOf, textOf } from '../support/agents.ts';
import { startBackend } from '../support/kill-backend.ts';
import { poll } from '../support/poll.ts';

const temporal = { address: process.env.STEADYHAND_TEST_ADDRESS, taskQueue: `fork-kill-${randomUUID()}`, tls: false };
const messages = [
  { role: 'user', content: 'I am Ann.' },
  { role: 'assistant', content: 'Hello.' },
];

test('an import, a fork and a title outlive a killed worker, and the write that it was making is not repeated', async () => {
  let isKilled = false;
  function model(request) {
    const [last] = request.messages.slice(-1);
    if (resultsOf([last]).length > 0 || textOf(last.content) === 'Hi') return [thinking('Done.'), 'Noted.'];
    const isInFork = textOf(last.content) === 'Write again';
    return isInFork && !isKilled ? fault.stall('Half') : [thinking('Write.'), call('write', { order: 'A' })];
  }
  const [backend, claude, client] = await Promise.all([startBackend(), scriptedClaude(model), connect({ temporal })]);
  onTestFinished(() => Promise.all([backend.close(), claude.close(), client.close()]));
  async function startWorker() {
    const settings = { ANTHROPIC_BASE_URL: claude.url, ANTHROPIC_API_KEY: 'scripted', BACKEND_URL: backend.url };
    const env = { ...process.env, ...settings, WORKER_TEMPORAL: JSON.stringify(temporal) };
    const child = fork(new URL('../support/kill-worker.mjs', import.meta.url), { execArgv: [], env });
    onTestFinished(() => void child.kill('SIGKILL'));
    await once(child, 'message');
    return child;
  }
  const start = (more) => client.conversations.start({ agent: 'clerk', user: { id: 'u' }, messages, ...more });
  const requestsWith = (text) => claude.requests.filter((request) => JSON.stringify(request.messages).includes(text));

  const victim = await startWorker();
  const chat = await start({ title: 'Before' });
  await (await chat.send('Hi')).result();
  const writing = await chat.send('Write');
  await poll(() => backend.held.has('A')).toBe(true);
  backend.held.get('A').commit();
  const branch = await chat.fork({ before: writing.id });
  const again = await branch.send('Write again');
  await poll(() => requestsWith('Write again').length).toBeGreaterThan(0);
  victim.kill('SIGKILL');
  await once(victim, 'exit');
  isKilled = true;

  // Neither needs a worker.
  const late = await start({ labels: { made: 'meanwhile' } });
  await branch.update({ title: 'After' });
  expect(await client.conversations.find(late.id)).toMatchObject({ labels: { made: 'meanwhile' } });

  await startWorker();
  const results = await Promise.all([writing.result(), again.result(), (await late.send('Hi')).result()]);
  expect(results.map(({ status }) => status)).toEqual(['answered', 'answered', 'answered']);
  expect(backend.entries('A')).toHaveLength(1);
  const [first, ...later] = requestsWith('Write again').map((request) => request.messages);
  expect(first.slice(0, 2)).toEqual(messages);
  for (const read of later) expect(read.slice(0, first.length)).toEqual(first);
  expect(resultsOf(later.at(-1))[0].content).toContain('could do it twice');
  expect(await client.conversations.find(branch.id)).toMatchObject({ title: 'After', forkedFrom: chat.id });
  expect(claude.problems).toEqual([]);
});
