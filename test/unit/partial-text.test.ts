import fc from 'fast-check';
import { fault, reply } from 'steadyhand/testing';
import { describe, expect, test } from 'vitest';
import { DraftSlicer } from '../../activities/model/draft-slicer.ts';
import { Drafts } from '../../client/events/drafts.ts';
import { addPiece, isWhole, pieceIn, toHeartbeat } from '../../contract/drafts.ts';
import { agent } from '../support/agents.ts';
import { modelRounds } from '../support/model-rounds.ts';

const overTheWire = (value) => JSON.parse(JSON.stringify(value));
const whole = (text, fields = {}) => ({ id: 'a', seq: 3, text, thinking: '', from: [0, 0], ...fields });

/** The pieces of a reply that grows by `step` characters every 125 ms, and then stands still for `stalled` beats. */
function piecesOf(length, step, stalled = 0) {
  const slicer = new DraftSlicer(4);
  return Array.from({ length: length / step + stalled }, (_, beat) =>
    slicer.next({ id: 'a', seq: 3, text: 'x'.repeat(Math.min(length, (beat + 1) * step)), thinking: '' }, beat * 125),
  );
}

const sent = (pieces) => pieces.reduce((total, { text }) => total + text.length, 0);

describe('pieces of a draft', () => {
  const words = fc.string({ unit: 'binary', maxLength: 400, size: 'max' });
  const beat = fc.record({
    text: words,
    thinking: words,
    ms: fc.nat(300),
    isSeen: fc.boolean(),
    startsOver: fc.nat(20).map((n) => n === 7),
  });

  test('a viewer that misses any of them holds a true beginning, and has it all once the reply stands still', () => {
    const property = fc.property(fc.array(beat, { maxLength: 60, size: 'max' }), fc.nat(3), (beats, extra) => {
      const slicer = new DraftSlicer(1 + extra);
      let [draft, now, held] = [{ id: '0', seq: 3, text: '', thinking: '' }, 0, undefined];
      const receive = (piece) => {
        held = addPiece(held, pieceIn(overTheWire(toHeartbeat(piece, 1)), 1));
        expect(held.id).toBe(draft.id);
        expect([draft.text.startsWith(held.text), draft.thinking.startsWith(held.thinking)]).toEqual([true, true]);
      };
      for (const { text, thinking, ms, isSeen, startsOver } of beats) {
        if (startsOver) draft = { id: `${draft.id}+`, seq: 3, text: '', thinking: '' };
        draft = { ...draft, text: draft.text + text, thinking: draft.thinking + thinking };
        now += ms;
        const piece = slicer.next(draft, now);
        if (isSeen) receive(piece);
      }
      const longestWaitMs = (draft.text.length + draft.thinking.length) / 2 + 1_500;
      for (let waited = 0; waited <= longestWaitMs; waited += 1_500) receive(slicer.next(draft, now + waited));
      expect(held).toEqual(draft);
    });
    fc.assert(property, { seed: 14, numRuns: 100 });
  });

  test('a viewer that sees one in four is never behind', () => {
    let held;
    for (const [beat, piece] of piecesOf(20_000, 50).entries()) {
      if (beat % 4 !== 3) continue;
      held = addPiece(held, piece);
      expect(held.text).toHaveLength((beat + 1) * 50);
    }
  });

  test.for([25, 500])('at %i characters a beat, they add up to a multiple of the reply, however long', (step) => {
    for (const length of [4_000, 16_000, 64_000]) {
      const seconds = length / step / 8;
      expect(sent(piecesOf(length, step))).toBeLessThanOrEqual(7 * length + 2_000 * seconds);
    }
  });

  test('a long reply that stands still is not sent with every beat', () => {
    const stalled = piecesOf(64_000, 500, 800).slice(-790);
    expect(stalled.filter(isWhole).length).toBeGreaterThan(1);
    expect(sent(stalled)).toBeLessThan(64_000 + 2_000 * 100);
  });

  test("release 1's heartbeats are whole drafts, and those of a failed attempt are none", () => {
    const old = { id: 'a', seq: 3, attempt: 2, text: 'Hello', thinking: '', spent: {} };
    expect(pieceIn(old, 2)).toEqual(whole('Hello'));
    expect([pieceIn(old, 3), pieceIn({ spent: {} }, 1), pieceIn(undefined, 1)]).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
  });
});

describe('which draft is shown', () => {
  const call = (sender, attempt = 1, piece = undefined) => ({ sender, attempt, piece, textless: false });
  const shown = (drafts, logLength = 3) => {
    drafts.update(logLength);
    return drafts.current?.text;
  };

  test('a broadcast waits until Temporal names its sender, and asks for that once', () => {
    const drafts = new Drafts();
    expect(drafts.takeMessage({ sender: 'one', piece: whole('He') })).toBe(true);
    expect(drafts.takeMessage({ sender: 'one', piece: whole('llo', { from: [2, 0] }) })).toBe(false);
    expect(shown(drafts)).toBeUndefined();
    drafts.takeCall(call('one'));
    expect([shown(drafts), drafts.comesByHeartbeat]).toEqual(['Hello', false]);
  });

  test('an attempt that has timed out loses its text, and what it still sends is not shown', () => {
    const drafts = new Drafts();
    drafts.takeCall(call('one', 1, whole('It is 5')));
    expect(shown(drafts)).toBe('It is 5');
    drafts.takeCall(call('two', 2));
    expect(shown(drafts)).toBeUndefined();
    drafts.takeMessage({ sender: 'two', piece: whole('It is 7', { id: 'b' }) });
    drafts.takeMessage({ sender: 'one', piece: whole('It is 5, surely') });
    expect(shown(drafts)).toBe('It is 7');
  });

  test("the next call's text waits for the log, and the last call's stays until then", () => {
    const drafts = new Drafts();
    drafts.takeCall(call('one', 1, whole('Looking.')));
    shown(drafts);
    drafts.takeCall(call('two', 1, whole('Found', { id: 'b', seq: 7 })));
    expect([shown(drafts, 3), shown(drafts, 7)]).toEqual(['Looking.', 'Found']);
  });
});

describe('the partialText option', () => {
  const STORY = 'Once upon a time there was a ledger that always balanced.';
  const slowly = reply({ content: STORY, chunkDelayMs: 200 });
  const texts = ({ heartbeats }) => heartbeats.flatMap((heartbeat) => pieceIn(heartbeat, 1)?.text ?? []);

  test('slowed, the first words leave at once and the rest wait', async () => {
    const chat = await modelRounds([slowly], { partialText: '30 days' });
    await chat.say('Go');
    expect([...new Set(texts(chat))]).toEqual([STORY.slice(0, 15)]);
  });

  test('off, heartbeats go on with what was spent, and hold no text', async () => {
    const chat = await modelRounds([fault.stall(STORY)], { partialText: false });
    chat.say('Go').catch(() => undefined);
    await expect.poll(() => chat.heartbeats.at(-1), { timeout: 20_000 }).toMatchObject({ spent: { outputTokens: 19 } });
    expect(JSON.stringify(chat.heartbeats)).not.toContain('Once');
  });

  test.for([0, -1, 'often', null, {}])('%j is refused', (partialText) => {
    expect(() => agent([], { partialText })).toThrow(/invalid partialText.*Use a duration/);
  });
});
