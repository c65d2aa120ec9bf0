import { MockActivityEnvironment } from '@temporalio/testing';
import { DefaultLogger } from '@temporalio/worker';
import { agentTool, defineGuard } from 'steadyhand';
import { call, thinking } from 'steadyhand/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { guardCall, guardContent, guardsOf } from '../../activities/policy/guards.ts';
import { Scrubber } from '../../activities/scrubbing.ts';
import { agent, tool } from '../support/agents.ts';
import { memoryConversation } from '../support/memory/conversation.ts';
import { modelRounds } from '../support/model-rounds.ts';

const user = { id: 'u' };
const rule = { kind: 'guard', name: 'g' };
const inActivity = (work) =>
  new MockActivityEnvironment({}, { logger: new DefaultLogger('ERROR', () => {}) }).run(work);
const guardsOn = (point, check, timeout = '5s') => [defineGuard({ name: 'g', [point]: check, timeout })];
const ask = (point, guards) =>
  inActivity(() =>
    point === 'call'
      ? guardCall(guards, { tool: 't', input: {}, user }, new Scrubber())
      : guardContent(guards, { point, tool: 't', user }, 'Text'),
  );

describe.each(['message', 'call', 'result', 'answer'])('a guard on each %s', (point) => {
  test('blocks if it throws or times out, and its error is not passed on', async () => {
    const throws = () => Promise.reject(new Error('Internal'));
    for (const guards of [guardsOn(point, throws), guardsOn(point, () => new Promise(() => {}), '5ms')]) {
      expect(await ask(point, guards)).toEqual({ rule, blocked: expect.not.stringContaining('Internal') });
    }
  });

  test('blocks if it gives no verdict that it may', async () => {
    const misplaced = point === 'call' ? { replace: 'x' } : { approval: { by: 'user' } };
    const approvals = [[], undefined, {}, { by: 'user', when: () => false }, { by: 'user', background: true }];
    const verdicts = [true, false, 'ok', 0, [], {}, { block: '' }, { block: false }, { replace: 5 }, { allow: true }];
    const all = [...verdicts, misplaced, { replace: 'x', block: 'y' }, ...approvals.map((approval) => ({ approval }))];
    for (const verdict of all) {
      const guards = guardsOn(point, () => verdict);
      expect(await ask(point, guards), JSON.stringify(verdict)).toEqual({ rule, blocked: expect.stringMatching(/\w/) });
    }
  });
});

test('each guard gets the text as the one before it left it', async () => {
  const guards = ['a', 'b'].map((name) => defineGuard({ name, message: ({ text }) => ({ replace: text + name }) }));
  expect(await ask('message', guards)).toMatchObject({ content: 'Textab' });
});

describe('a replaced answer', () => {
  const hiding = (by) => guardsOn('answer', ({ text }) => ({ replace: text.replaceAll('4242', by) }));

  test('goes back to the API with valid thinking, and its calls stand', async () => {
    const script = [
      [thinking('One'), 'Card 42', '42', thinking('Two'), call('look')],
      [thinking('Three'), '4242'],
      'Bye',
    ];
    const rounds = await modelRounds(script, { tools: [tool('look')], guards: hiding('') });
    const first = await rounds.say('Go');
    expect(first.content.map(({ type, text }) => text ?? type)).toEqual(['thinking', 'Card ', 'tool_use']);
    rounds.finish(first.calls[0], 'Seen');
    expect((await rounds.ask()).content.at(-1).text).toBe('[Removed by a check.]');
    expect(await rounds.say('More')).toMatchObject({ kind: 'reply', amendments: undefined });
    expect(rounds.requests).toHaveLength(3);
  });

  test('is what typed output is read from, even if the model wrote it with escapes', async () => {
    const script = [String.raw`{"card":"\u0034242 \\u0034 \u0022"}`];
    const rounds = await modelRounds(script, { output: z.object({ card: z.string() }), guards: hiding('****') });
    expect((await rounds.say('Go')).output).toEqual({ value: { card: String.raw`**** \u0034 "` } });
  });
});

test('a message is blocked if its guards cannot be run at all', () => {
  const chat = memoryConversation({ policy: { guards: ['message'] } });
  chat.send();
  chat.end('guardMessage', { failure: {} });
  expect(chat.log('turn_finished')).toMatchObject([{ result: { status: 'refused', reason: 'guard' } }]);
  expect(chat.activities()).toEqual([]);
});

test.for(['call', 'result'])("a worker that lacks a sub-agent's guarded parent blocks each %s", async (point) => {
  const guards = guardsOf({ agents: new Map([['helper', agent()]]) }, { agent: 'helper', guardedBy: ['parent'] });
  expect(await ask(point, guards)).toMatchObject({ rule: { kind: 'guard' }, blocked: expect.any(String) });
});

test('a sub-agent cannot be put in the background by afterUntrusted', () => {
  const afterUntrusted = { by: 'user', background: true };
  expect(() => agentTool({ agent: agent(), description: 'Helps.', afterUntrusted })).toThrow(/background/);
});
