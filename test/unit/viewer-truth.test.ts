import { expect, test } from 'vitest';
import { markRejected } from '../../client/events/rejected-answers.ts';
import { advance, EMPTY_TIMELINE } from '../../server/pages/chat/timeline.ts';
import { collect } from '../support/agents.ts';

test('an answer that release 1 asked for again is known by the remark after it', async () => {
  const reply = { type: 'reply' };
  const remark = (text) => ({ type: 'remark', text: `[Runtime notice, not from the user] ${text}` });
  const askedAgain = remark('Your answer does not fit the required format: it is not valid JSON.');
  const log = [
    ...[reply, { type: 'message_accepted' }, remark('An operator checked.'), askedAgain],
    ...[reply, { type: 'call_requested' }, reply, remark('Your reply was empty.')],
    ...[reply, { type: 'turn_finished', result: { status: 'answered' } }],
    ...[reply, { type: 'turn_finished', result: { reason: 'invalid_output' } }, reply],
  ];
  const marked = await collect(markRejected(log));
  expect(marked.map(({ type }) => type)).toEqual(log.map(({ type }) => type));
  expect(marked.flatMap(({ rejected }, index) => (rejected ? [index] : []))).toEqual([0, 10]);
});

test("the chat page starts over, says once that it is held up, and keeps one card for a sub-agent's approval", () => {
  const pending = { type: 'sub_agent_approval', approval: { id: 'a' }, outcome: 'pending' };
  const events = [{ type: 'message', text: 'Hi', cursor: 1 }, pending, pending, { type: 'stuck' }, { type: 'stuck' }];
  const timeline = events.reduce(advance, EMPTY_TIMELINE);
  expect(timeline.items).toMatchObject([{ kind: 'user' }, { kind: 'approval', votes: 1 }, { kind: 'notice' }]);
  expect(advance(timeline, { type: 'start_over', cursor: 2 ** 32 })).toEqual(EMPTY_TIMELINE);
});
