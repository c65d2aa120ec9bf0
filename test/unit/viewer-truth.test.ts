import { expect, test } from 'vitest';
import { markRejected } from '../../client/events/rejected-answers.ts';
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
