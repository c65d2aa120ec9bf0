import { reply, testAgent } from 'steadyhand/testing';
import { expect, test } from 'vitest';
import { agent, collect } from '../support/agents.ts';

test('blank blocks part the sentences of an answer, and are not sent back to the API', async () => {
  const content = ['\n\n', 'Ferries run.', ' ', 'Fares rise.', '\n'];
  await using env = await testAgent(agent(), { script: [reply({ content, chunkDelayMs: 60 }), 'Yes.'] });
  const conversation = await env.start();
  const turn = await conversation.send(['Any', 'news?'].map((text) => ({ type: 'text', text })));
  const events = await collect(turn.events());
  const text = 'Ferries run. Fares rise.';
  expect(events.filter(({ type }) => type !== 'text')).toMatchObject([
    { type: 'message', text: 'Any\nnews?' },
    { type: 'turn_started' },
    { type: 'reply', text },
    { type: 'turn_finished', result: { text } },
  ]);
  expect(events.map(({ delta }) => delta ?? '').join('')).toBe(text);
  await (await conversation.send('Really?')).result();
  expect(env.claude.requests[1].messages[1].content).toEqual([
    { type: 'text', text: 'Ferries run.' },
    { type: 'text', text: 'Fares rise.' },
  ]);
});
