import assert from 'node:assert/strict';
import type { Conversation } from 'steadyhand/client';
import { type TestEnvironment, testAgent } from 'steadyhand/testing';
import { airlineAgents } from './airline-agents.ts';
import { type Airline, type Message, messagesOf } from './data.ts';
import { about, type Case, type Scoreboard } from './scoreboard.ts';

type History = NonNullable<Parameters<TestEnvironment['start']>[0]>['messages'];

const NEXT = { role: 'user', content: 'Is there anything else?' };

/** Imports each conversation whole, then forks it before the customer's last message. No tool may run. */
export async function checkImports(airline: Airline, address: string, board: Scoreboard): Promise<void> {
  if (airline.conversations.length === 0) return;
  const lastRead = new Map<unknown, Message[]>();
  const backend = () => assert.fail('A tool ran.');
  const env = await testAgent(
    { agents: airlineAgents(airline, { backend, sources: false }) },
    {
      temporal: { address },
      script: () => 'No.',
      claude: { record: false, onRequest: (request) => lastRead.set(request.metadata?.user_id, messagesOf(request)) },
    },
  );

  const cases = airline.conversations.map(({ id, customer, messages }): Case => {
    const check = async (signal: AbortSignal) => {
      async function expectRead(subject: string, chat: Conversation, history: Message[]): Promise<void> {
        const { status } = await (await chat.send(NEXT.content)).result({ signal });
        about(subject, () => assert.deepEqual([status, lastRead.get(id)], ['answered', [...history, NEXT]]));
        await chat.close();
      }
      const chat = await env.start({ agent: id, user: { id: customer }, messages: messages as History });
      await expectRead('The request after the import', chat, messages);
      const last = messages.findLastIndex(({ role, content }) => role === 'user' && typeof content === 'string');
      const fork = await chat.fork({ before: `imported:${last}` });
      await expectRead('The request after the fork', fork, messages.slice(0, last));
    };
    return [`import ${id}`, check];
  });
  await board.run(cases);
  await board.run([['import: every request is valid', env.close]]);
  const count = airline.conversations.reduce((sum, { messages }) => sum + messages.length, 0);
  console.log(`import: ${cases.length} conversations of ${count} messages imported and forked`);
}
