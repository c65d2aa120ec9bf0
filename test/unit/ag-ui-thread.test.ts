import { HttpAgent } from '@ag-ui/client';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { eventsOfRun } from '../../dist/server/protocols/ag-ui/run.js';
import { Thread } from '../../dist/server/protocols/ag-ui/thread.js';
import { frame } from '../../dist/server/streaming/streams.js';

const words = fc.constantFrom('', 'Yes.', 'No, not yet.');
const round = fc.record({
  dropped: fc.option(fc.record({ text: words, thinking: words })),
  text: words,
  thinking: words,
  calls: fc.array(fc.constantFrom('plain', 'deferred', 'unknown'), { maxLength: 2 }),
});
const turns = fc.array(fc.record({ guarded: fc.boolean(), rounds: fc.array(round, { maxLength: 3 }) }), {
  minLength: 1,
  maxLength: 3,
});

const deltas = (turnId, reply) =>
  ['thinking', 'text'].filter((type) => reply[type]).map((type) => ({ type, turnId, delta: reply[type] }));

/** The conversation's events, in the groups that are stored together. A draft's group is never stored. */
function* groupsOf(story) {
  const later = [];
  for (const [index, { guarded, rounds }] of story.entries()) {
    const turnId = `turn-${index}`;
    yield { events: [{ type: 'message', turnId, text: 'Hello' }] };
    if (guarded) yield { events: [{ type: 'message_guarded', turnId, rule: { kind: 'guard' }, text: 'Hi' }] };
    yield { events: later.splice(0) };
    for (const [number, { dropped, calls, ...reply }] of rounds.entries()) {
      if (dropped) yield { isDraft: true, events: [...deltas(turnId, dropped), { type: 'reset' }] };
      yield { events: [...deltas(turnId, reply), { type: 'reply', turnId, ...reply }] };
      for (const [place, kind] of calls.entries()) {
        const call = { turnId, callId: `${turnId}-${number}-${place}`, tool: 'pay' };
        const finished = { type: 'call_finished', ...call, outcome: kind === 'unknown' ? kind : 'ok' };
        yield { events: [{ type: 'call_requested', ...call, input: { place } }] };
        yield { events: [{ type: 'call_started', ...call }] };
        yield { events: [kind === 'deferred' ? { type: 'call_deferred', ...call } : finished] };
        if (kind === 'deferred') later.push(finished);
        if (kind !== 'unknown') continue;
        yield { events: [{ type: 'write_unknown', turnId, write: { id: call.callId, ...call } }] };
        later.push({ type: 'write_settled', writeId: call.callId, outcome: 'applied' });
      }
    }
  }
}

const stored = (groups) => groups.flatMap(({ isDraft, events }) => (isDraft ? [] : events));

/** The published client, with its checks of the protocol, on a server that is a function. */
class Page extends HttpAgent {
  constructor() {
    super({ url: '/' });
  }

  follow(past, live) {
    this.fetch = async (_, { body }) => {
      const input = JSON.parse(body);
      const thread = new Thread(input, past);
      const { threadId, runId } = input;
      const events = [...thread.catchUp(), ...live.flatMap((event) => [...thread.take(event)])];
      const frames = [{ type: 'RUN_STARTED', threadId, runId }, ...events].map((event) => frame(event));
      return new Response(frames.join(''), { headers: { 'content-type': 'text/event-stream' } });
    };
    return this.runAgent();
  }

  get shown() {
    return this.messages
      .filter(({ content, toolCalls }) => content || toolCalls)
      .map(({ content, ...rest }) => ({ ...rest, content: content || undefined }));
  }
}

test('wherever a connection drops, and whatever is missed, the page ends with the messages that a new one gets', async () => {
  const warn = vi.spyOn(console, 'warn');
  onTestFinished(() => warn.mockRestore());
  const property = fc.asyncProperty(turns, fc.nat(), fc.nat(), fc.nat(), async (story, drop, part, back) => {
    const groups = [...groupsOf(story)];
    const droppedAt = drop % groups.length;
    const backAt = droppedAt + (back % (groups.length - droppedAt + 1));
    const eventsIn = (...range) => groups.slice(...range).flatMap(({ events }) => events);
    const [page, fresh] = [new Page(), new Page()];
    await page.follow([], [...eventsIn(0, droppedAt), ...groups[droppedAt].events.slice(0, part % 3)]);
    await page.follow(stored(groups.slice(0, backAt)), eventsIn(backAt));
    await fresh.follow(stored(groups), []);
    expect(page.shown).toEqual(fresh.shown);
  });
  await fc.assert(property, { seed: 15, numRuns: 80 });
  expect(warn).not.toHaveBeenCalled();
});

test('after a workflow reset the page has only what still holds', async () => {
  const reply = (text) => [...deltas('t', { text }), { type: 'reply', turnId: 't', text }];
  const message = { type: 'message', turnId: 't', text: 'Hello' };
  const page = new Page();
  await page.follow([message, ...reply('Old')], [{ type: 'start_over' }, message, ...reply('New')]);
  expect(page.shown.map(({ content }) => content)).toEqual(['Hello', 'New']);
});

test.each([
  ['outlasts its stream', AbortSignal.abort(), 'run_expired', 0],
  ['meets a fault', new AbortController().signal, 'internal', 1],
])('a run that %s ends with an error that gives nothing away', async (_, expiry, code, reports) => {
  const timeout = vi.spyOn(AbortSignal, 'timeout').mockReturnValue(expiry);
  onTestFinished(() => timeout.mockRestore());
  const state = () => Promise.reject(new Error('SECRET'));
  const caller = { client: { conversations: { get: () => ({ state }) } }, onError: vi.fn() };
  const input = { threadId: 't', runId: 'r', messages: [] };
  const run = { input, chat: { id: 'c' }, past: { state: { cursor: 0 }, events: [] }, thread: new Thread(input, []) };
  const events = [];
  for await (const event of eventsOfRun(caller, run, new AbortController().signal)) events.push(event);
  expect(events.at(-1)).toMatchObject({ type: 'RUN_ERROR', code, message: expect.not.stringContaining('SECRET') });
  expect(caller.onError).toHaveBeenCalledTimes(reports);
});
