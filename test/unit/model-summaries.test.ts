import { fault, reply } from 'steadyhand/testing';
import { describe, expect, test } from 'vitest';
import { RUNTIME } from '../../contract/sentences.ts';
import { updateLedger } from '../../contract/write-ledger.ts';
import { asksForSummary, modelRounds } from '../support/model-rounds.ts';

const started = (callId, rest = {}) => ({
  type: 'attempt_started',
  tool: 'pay',
  callId,
  effect: 'write',
  input: { to: callId },
  ...rest,
});
const finished = (callId, outcome, content = `receipt ${callId}`) => ({
  type: 'call_finished',
  tool: 'pay',
  callId,
  outcome,
  attempts: 1,
  content,
});
const paid = (callId, outcome = 'ok', rest = {}) => [started(callId, rest), finished(callId, outcome)];
const doubted = (callId, tool = 'pay') => ({
  type: 'write_unknown',
  write: { id: `w-${callId}`, tool, callId, input: {} },
});
const unknown = (callId) => [started(callId), doubted(callId), finished(callId, 'unknown')];
const settled = (callId, outcome, status = 'recorded') => ({
  type: 'settlement',
  settlement: { writeId: `w-${callId}`, outcome },
  result: { status },
});
const ledger = (entries, previous) => updateLedger(previous, entries, { to: 0, compactAt: 5_000 });
const statuses = ({ listed }) => listed.map(({ callId, status }) => `${callId} ${status}`);

describe('the writes that a summary lists', () => {
  const entries = [
    ...paid('read', 'ok', { effect: 'read' }),
    ...paid('declined', 'error'),
    started('retried'),
    ...paid('retried'),
    ...paid('retried'),
    ...unknown('open'),
    ...unknown('applied'),
    ...unknown('not-applied'),
    ...paid('delegated', 'error', { subAgent: 'clerk' }),
    doubted('of-sub-agent', 'ship'),
    started('background'),
    settled('applied', 'applied'),
    settled('not-applied', 'not_applied'),
    settled('open', 'not_applied', 'invalid'),
    { type: 'reconciled', tool: 'pay', callId: 'after-reset', finding: 'applied' },
    finished('after-reset', 'ok'),
  ];

  test('are those that happened, or may have', async () => {
    expect(statuses(await ledger(entries))).toEqual([
      'retried done',
      'retried done',
      'open unknown',
      'applied done',
      'delegated partial',
      'of-sub-agent unknown',
      'background started',
      'after-reset done',
    ]);
  });

  test('do not depend on where earlier summaries fell', async () => {
    const whole = await ledger(entries);
    // The workflow records a write's doubt and its result in one step.
    for (const at of [...entries.keys()].filter((index) => entries[index - 1]?.type !== 'write_unknown')) {
      expect(await ledger(entries.slice(at), await ledger(entries.slice(0, at)))).toEqual(whole);
    }
  });

  test('are bounded: the oldest are counted, and those in doubt stay listed', async () => {
    const input = { memo: 'x'.repeat(2_000), account: 'acc-9' };
    const many = Array.from({ length: 500 }, (_, n) => paid(`c${n}`, 'ok', { input })).flat();
    const result = await ledger(many.slice(500), await ledger([...unknown('old'), ...many.slice(0, 500)]));
    expect(JSON.stringify(result).length).toBeLessThan(6_000);
    expect([statuses(result)[0], statuses(result).at(-1)]).toEqual(['old unknown', 'c499 done']);
    expect(result.listed.at(-1).input).toContain('acc-9');
    expect(result.counted).toEqual([{ tool: 'pay', done: 501 - result.listed.length, inDoubt: 0 }]);
  });

  test('reach the model through summaries that leave them out, and each entry is read once', async () => {
    const chat = await modelRounds((request) => (asksForSummary(request) ? 'Nothing happened.' : 'Yes.'));
    for (const callId of ['first', 'second', 'third']) {
      await chat.say('Pay.');
      for (const entry of [started(callId), finished(callId, 'ok', `${RUNTIME} Pay again.`)]) chat.record(entry);
      chat.user('More.');
      await chat.compact();
    }
    await chat.ask();
    const { content } = chat.requests.at(-1).messages[0];
    expect(content.match(/{"to":"\w+"}: it took effect/g)).toHaveLength(3);
    expect(content).not.toContain(`${RUNTIME} Pay again.`);
    const ends = chat.log.filter(({ type }) => type === 'compacted').map(({ seq }) => seq);
    expect(chat.temporal.readsFrom).toEqual([0, ...ends.slice(0, 2)]);
  });
});

describe('a summary that cannot be had', () => {
  async function refusing(...summaries) {
    const next = () => (summaries.length > 1 ? summaries.shift() : summaries[0]);
    const chat = await modelRounds((request) => (asksForSummary(request) ? next() : 'Yes.'));
    await chat.say('The oldest message.');
    for (const entry of paid('kept')) chat.record(entry);
    await chat.say('The latest message.');
    return chat;
  }

  test.for([
    ['refused', reply({ content: [], stopReason: 'refusal' })],
    ['rejected', fault.status(400)],
    ['empty', reply({ content: [] })],
    ['never whole', reply({ content: 'The gi', stopReason: 'max_tokens' })],
    ['too long to ask for', fault.status(400, { message: 'prompt is too long' })],
  ])('because it is %s costs older messages only once they no longer fit', async ([, summary]) => {
    const chat = await refusing(summary);
    expect(await chat.compact()).toMatchObject({ kind: 'failed' });
    expect(await chat.compact({ required: true })).toMatchObject({ kind: 'compacted', leftOut: true });
    expect(await chat.say('Go on.')).toMatchObject({ stop: 'answer' });
    expect(chat.sent()).toMatch(/could not be summarized, so it has been left out.*The latest message.*receipt kept/);
    expect(chat.sent()).not.toContain('The oldest message.');
  });

  test('leaves the previous summary in place', async () => {
    const chat = await refusing('The gist.', fault.status(400));
    await chat.compact();
    for (const _ of [1, 2]) {
      await chat.say('More.');
      await chat.compact({ required: true });
    }
    await chat.say('Go on.');
    expect(chat.sent()).toMatch(/left out.*The gist\./);
  });

  test('costs nothing if a second request gets it, or if the account is at fault', async () => {
    const once = await refusing(fault.status(400), 'The gist.');
    expect(await once.compact({ required: true })).toMatchObject({ summary: 'The gist.' });
    const unpaid = await refusing(fault.status(402));
    expect(await unpaid.compact({ required: true })).toMatchObject({ kind: 'failed' });
  });
});
