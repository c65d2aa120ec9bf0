import { testAgent } from 'steadyhand/testing';
import { expect, test } from 'vitest';
import { agent } from './support/agents.ts';

test('blank blocks part the sentences of an answer, and are not sent back to the API', async () => {
  await using env = await testAgent(agent(), { script: [['\n\n', 'Ferries run.', ' ', 'Fares rise.', '\n'], 'Yes.'] });
  const { text, conversation } = await env.ask('Any news?');
  expect(text).toBe('Ferries run. Fares rise.');
  await (await conversation.send('Really?')).result();
  expect(env.claude.requests[1].messages[1].content).toEqual([
    { type: 'text', text: 'Ferries run.' },
    { type: 'text', text: 'Fares rise.' },
  ]);
});
