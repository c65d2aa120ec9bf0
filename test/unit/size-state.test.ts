import { expect, test } from 'vitest';
import { sealLog } from '../../activities/conversation/sealing.ts';
import { ContextCache } from '../../activities/model/context-cache.ts';
import { isFull } from '../../activities/model/context-size.ts';
import { jsonBytes, SIZES } from '../../contract/sizes.ts';
import { Transcript } from '../../contract/transcript.ts';
import { holdContent } from '../../temporal/attachments.ts';
import { lookUp, readLog } from '../../temporal/log-reader.ts';
import { readSegment, writeSegment } from '../../temporal/segments.ts';
import { cursor, find, page, record, tailStart } from '../../workflows/rules/log.ts';
import { post } from '../../workflows/rules/outbox.ts';
import { countRepeat } from '../../workflows/rules/repeats.ts';
import { takePolicy } from '../../workflows/rules/runs.ts';
import { initialState } from '../../workflows/rules/state.ts';
import { finishTurn, receiveMessage } from '../../workflows/rules/turns.ts';
import { collect } from '../support/agents.ts';

const run = { id: 'c-1' };
const newState = () => initialState({ agent: 'helper', user: { id: 'u-1' } }, run.id, 'seed', 0);
const at = (state) => ({ state, now: Date.now(), random: Math.random, patched: () => true });

function answer(state, messageId, content = messageId) {
  receiveMessage(at(state), { messageId, content });
  takePolicy(at(state), state.turn, { policy: {} });
  finishTurn(at(state), state.turn, { status: 'answered' });
}

/** The workflow's real query handlers over a state, and segments in a map: thousands of runs take no time. */
function linkTo(state) {
  const segments = new Map();
  const asked = [];
  const query = (id) => async (name, input) => {
    asked.push(input);
    return name === 'segment' ? segments.get(id) : { log: page, find }[name](state, input);
  };
  const workflow = {
    start: async (_type, { workflowId, args }) => segments.set(workflowId, structuredClone(args[0])),
    getHandle: (id) => ({ query: query(id) }),
  };
  return { client: { workflow, withDeadline: (_at, send) => send() }, settings: {}, asked, segments };
}

test('carried state stops growing, and every turn can still be read', async () => {
  const state = newState();
  const link = linkTo(state);
  const ids = Array.from({ length: 3_000 }, (_, n) => `message-${n}`);
  const carried = [];
  for (const [n, id] of ids.entries()) {
    answer(state, id);
    if (n % 5 < 4) continue;
    const range = { from: tailStart(state), to: state.log.length, sealed: state.log.sealed };
    state.log = { length: range.to, tail: [], sealed: await sealLog(link, run, range) };
    expect(state.log.sealed.length).toBeLessThanOrEqual(SIZES.segmentReferences);
    carried.push(jsonBytes(state));
  }
  expect(Math.max(...carried)).toBeLessThan(32_000);
  expect(state.messageIds).toEqual(ids.slice(-1_000));

  const seqs = async (range) => (await collect(readLog(link, run, range))).map(({ seq }) => seq);
  expect(await seqs({ from: 0 })).toEqual([...Array(state.log.length).keys()]);
  expect(await seqs({ from: 1_934, to: 1_937 })).toEqual([1_934, 1_935, 1_936]);
  expect(await lookUp(link, { id: run.id }, { turnId: ids[0] })).toMatchObject({ result: { status: 'answered' } });
  expect(await lookUp(link, { id: run.id }, { turnId: 'never' })).toBeUndefined();

  receiveMessage(at(state), { messageId: ids.at(-1_000), content: 'again' });
  expect(state.turn).toBeUndefined();
});

test("a worker's cache fetches only the gap, and never serves another branch", async () => {
  const read = async (cache, state, link = linkTo(state)) => {
    const { hash, transcript } = await cache.read(link, run, cursor(state));
    state.context.base = { seq: state.log.length, hash };
    return transcript.messages.map(({ content }) => content).join();
  };
  const [mine, other, state] = [new ContextCache(), new ContextCache(), newState()];
  record(at(state), { type: 'setup', setup: { system: '', tools: [] } });
  answer(state, 'a');
  await read(mine, state);
  const fork = structuredClone(state);
  const gap = state.log.length - 1;

  answer(state, 'b');
  await read(other, state);
  answer(state, 'c');
  const link = linkTo(state);
  expect(await read(mine, state, link)).toBe('a,b,c');
  expect(link.asked).toMatchObject([{ from: gap }]);

  answer(fork, 'b', 'x');
  await read(other, fork);
  answer(fork, 'c');
  expect(await read(mine, fork)).toBe('a,x,c');
});

test("a local read's result is left out of the cursor, and a worker that lacks it fetches it", async () => {
  const [mine, other, state] = [new ContextCache(), new ContextCache(), newState()];
  const content = 'A long page. '.repeat(40);
  const ofCall = { turnId: 'a', callId: 'call', tool: 'look' };
  record(at(state), { type: 'setup', setup: { system: '', tools: [] } });
  state.context.cached = [{ seq: state.log.length, digest: mine.keep(content) }];
  record(at(state), { type: 'call_finished', ...ofCall, outcome: 'ok', content, attempts: 1 });
  expect(JSON.stringify(cursor(state))).not.toContain(content);

  const [near, far] = [linkTo(state), linkTo(state)];
  const [kept, fetched] = [await mine.read(near, run, cursor(state)), await other.read(far, run, cursor(state))];
  expect([near.asked.length, far.asked.length]).toEqual([0, 1]);
  expect(kept.entries).toEqual(state.log.tail);
  expect(fetched).toMatchObject({ entries: kept.entries, hash: kept.hash });
});

test('files count towards a full context only while the model reads them', () => {
  const transcript = new Transcript('model');
  const data = 'A'.repeat(13 * 1024 * 1024);
  const content = [{ type: 'document', source: { type: 'base64', media_type: 'application/pdf', data } }];
  for (const turnId of ['first', 'queued']) transcript.add({ type: 'message_accepted', turnId, content, seq: 0 });
  const isFullIn = (turnId) => {
    transcript.add({ type: 'turn_started', turnId, seq: 1 });
    return isFull({ transcript, bytes: 2 * data.length }, 1_000_000);
  };
  expect(['first', 'queued'].map(isFullIn)).toEqual([false, true]);
});

test('large results of one size count as repeats only if they are the same', async () => {
  const state = newState();
  receiveMessage(at(state), { messageId: 'poll', content: 'Poll.' });
  const notes = [];
  for (const letter of 'abcc') {
    state.turn.spend.rounds++;
    notes.push(countRepeat(state.turn, 2, 'status', await holdContent(linkTo(state), run.id, letter.repeat(70_000))));
  }
  expect(notes).toEqual([undefined, undefined, undefined, expect.stringContaining('same result')]);
});

test('while the notifier is down, the oldest notices give way and are recorded as failed', () => {
  const state = Object.assign(newState(), { policy: { notifies: true } });
  const posted = Array.from({ length: 5 }, () => {
    post(at(state), { type: 'approval_requested', approval: { preview: 'x'.repeat(100_000) } });
    return state.outbox.at(-1).notice.id;
  });
  expect(state.outbox.map(({ notice }) => notice.id)).toEqual(posted.slice(2));
  expect(state.log.tail).toMatchObject(posted.slice(0, 2).map((noticeId) => ({ type: 'notice_failed', noticeId })));
});

test('a segment of a newer format is refused with the fix', async () => {
  const link = linkTo(newState());
  const id = await writeSegment(link, run.id, { kind: 'part', text: '' });
  link.segments.get(id).version++;
  await expect(readSegment(link, id)).rejects.toThrow('newer Steadyhand');
});
