import { call, fault, testAgent, thinking } from 'steadyhand/testing';
import { createWorker } from 'steadyhand/worker';
import { describe, test } from 'vitest';
import { agent, resultsOf, tool } from '../support/agents.ts';
import { runsOf, say, scheduledIn } from '../support/long-conversations.ts';

async function alsoServing(env, options) {
  const worker = await createWorker({ ...options, temporal: env.temporal, anthropic: env.claude.client });
  void worker.run();
  return { [Symbol.asyncDispose]: worker.shutdown };
}

describe.concurrent('scheduling', () => {
  test('refresh() moves a conversation to the current prompt and tools, without its old thinking', async ({
    expect,
  }) => {
    const references = (...names) => names.map((tool_name) => ({ type: 'tool_reference', tool_name }));
    const search = [
      { type: 'server_tool_use', id: 'srvtoolu_1', name: 'tool_search_tool_bm25', input: { query: 'any' } },
      {
        type: 'tool_search_tool_result',
        tool_use_id: 'srvtoolu_1',
        content: { type: 'tool_search_tool_search_result', tool_references: references('gone', 'kept') },
      },
    ];
    const [gone, kept] = ['gone', 'kept'].map((name) => tool(name, { deferLoading: true }));
    const script = [
      [thinking('Hm.'), ...search, 'One.'],
      [thinking('Hm.'), 'Two.'],
      [thinking('Hm.'), call('added')],
      'Three.',
    ];
    await using env = await testAgent(agent([tool('old'), gone, kept], { system: 'Old.' }), { script });
    const { conversation: chat } = await env.ask('One?');
    await env.restartWorker(agent([tool('added'), kept], { system: 'New.' }));
    await say(chat, 'Two?');
    await chat.refresh();
    expect(await say(chat, 'Three?')).toMatchObject({ text: 'Three.' });
    const thoughts = (messages) => messages.filter(({ content }) => content[0].type === 'thinking').length;
    expect(
      env.claude.requests.map(({ system, tools, messages }) => [system[0].text, tools[0].name, thoughts(messages)]),
    ).toEqual([
      ['Old.', 'old', 0],
      ['Old.', 'old', 1],
      ['New.', 'added', 0],
      ['New.', 'added', 1],
    ]);
    expect(thoughts(await chat.transcript())).toBe(3);
    // The API rejects a reference to a tool that the request does not have.
    const found = (messages) => messages[1].content.at(-2).content.tool_references;
    expect(found(env.claude.requests.at(-1).messages)).toEqual(references('kept'));
    expect(found(await chat.transcript())).toEqual(references('gone', 'kept'));
  });

  test('the fallback model answers from the third overload on, and only while it lasts', async ({ expect }) => {
    const [main, fallback] = ['claude-sonnet-5-6', 'claude-opus-5-6'];
    const failing = (status) => Array(3).fill(fault.status(status));
    const script = [...failing(529), 'From the fallback.', ...failing(500), 'From the usual one.'];
    await using env = await testAgent(agent([], { fallbackModel: fallback }), { script });
    const { text, conversation } = await env.ask('One?');
    expect([text, (await say(conversation, 'Two?')).text]).toEqual(['From the fallback.', 'From the usual one.']);
    expect(env.claude.requests.map(({ model }) => model)).toEqual([main, main, main, fallback, main, main, main, main]);
  });

  test("every run and activity has the tenant's or user's fairness key, and the given priority", async ({ expect }) => {
    const script = ({ messages }) => (messages.length < 3 ? call('look') : 'Done.');
    await using env = await testAgent({ agents: [agent([tool('look')])], eventsPerRun: 12 }, { script });
    const priorityOf = async (user, priority) => {
      const chat = await env.client.conversations.start({ agent: 'helper', user, priority });
      await say(chat, 'Look.');
      const runs = await runsOf(env, chat.id);
      expect(runs.length).toBeGreaterThan(1);
      const started = runs.map(({ events }) => events[0].workflowExecutionStartedEventAttributes);
      const keys = [...started, ...scheduledIn(runs)].map(({ priority }) => [
        priority.fairnessKey,
        priority.priorityKey,
      ]);
      expect(new Set(keys.map(String)).size).toBe(1);
      return started[0].priority;
    };
    const [ann, bob, cat, dan, eve] = await Promise.all([
      priorityOf({ id: 'ann', tenant: 'acme' }),
      priorityOf({ id: 'bob', tenant: 'acme' }, { priorityKey: 1 }),
      priorityOf({ id: 'cat' }),
      priorityOf({ id: 'dan' }),
      priorityOf({ id: 'eve' }, { fairnessKey: 'gold', fairnessWeight: 4 }),
    ]);
    expect(bob).toMatchObject({ fairnessKey: ann.fairnessKey, priorityKey: 1 });
    expect(new Set([ann, cat, dan].map((one) => one.fairnessKey)).size).toBe(3);
    expect(eve).toMatchObject({ fairnessKey: 'gold', fairnessWeight: 4 });
  });

  test('a tool with its own task queue runs only on the worker that serves it', async ({ expect }) => {
    const taskQueue = `vault-${crypto.randomUUID()}`;
    const main = `main-${taskQueue}`;
    const on = (place) => agent([tool('vault', { taskQueue, run: () => place }), tool('plain', { run: () => place })]);
    const script = [[call('vault'), call('plain')], 'Done.'];
    await using env = await testAgent(on('outside'), { script, temporal: { taskQueue: main }, taskQueues: [main] });
    await using _inside = await alsoServing(env, { agents: [on('inside')], taskQueues: [taskQueue] });
    const { conversation } = await env.ask('Open it.');
    expect(resultsOf(await conversation.transcript())).toMatchObject([{ content: 'inside' }, { content: 'outside' }]);
  });

  test('modelCallsPerSecond holds across two workers', async ({ expect }) => {
    const config = { agents: [agent()], modelCallsPerSecond: 4 };
    const times = [];
    await using env = await testAgent(config, { script: () => times.push(Date.now()) && 'Done.' });
    await using _second = await alsoServing(env, config);
    const results = await Promise.all(Array.from({ length: 24 }, () => env.ask('Hello.')));
    // The server allows a first burst. Two separate limits of 4 would let all through in 2 s.
    expect(times.at(-1) - times[0]).toBeGreaterThan(3_000);
    const [model] = scheduledIn(await runsOf(env, results[0].conversation.id));
    expect(model.taskQueue.name).not.toBe(env.temporal.taskQueue);
    // Without this, a turn would wait for ever on that queue after a deploy that has no limit.
    expect(Number(model.scheduleToStartTimeout.seconds)).toBe(300);
  });
});
