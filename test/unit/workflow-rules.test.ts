// The real workflow in memory. Limits come from a defined agent, and the test plays the model and the tools.
import { transcriptProblems } from 'steadyhand/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Transcript } from '../../contract/transcript.ts';
import { agent, resultsOf } from '../support/agents.ts';
import { memoryConversation, planned, USAGE } from '../support/memory/conversation.ts';

/** A conversation that must leave a valid transcript. */
function open(limits = {}, policy = {}) {
  const chat = memoryConversation({ policy: { ...agent([], { limits }).limits, ...policy } });
  function transcript() {
    const view = new Transcript('record');
    for (const entry of chat.log()) view.add(entry);
    return view.messages;
  }
  onTestFinished(() => expect(transcriptProblems(transcript())).toEqual([]));
  const runId = () => chat.temporal.runs.get(chat.id).runId;
  return {
    ...chat,
    runId,
    results: () => resultsOf(transcript()),
    turns: () => chat.log('turn_finished').map(({ result }) => result),
    outcomes: () => chat.log('call_finished').map(({ outcome }) => outcome),
    /** Fills the run with signals that change nothing, until a new run has begun. */
    forceNextRun() {
      const full = runId();
      for (let signals = 0; signals < 50 && runId() === full; signals++) chat.signal('nothing');
      expect(runId()).not.toBe(full);
    },
  };
}

const contents = (results) => results.map(({ content }) => content);
const write = { effect: 'write' };
const byUser = { ...write, gate: { needs: ['user'], expiresInMs: 3_000 } };
const dropped = { failure: { type: 'Error', message: 'socket hang up' } };

test('a tool that asks to run alone does, in its place in the order', () => {
  const chat = open();
  chat.send();
  chat.reply([...'abScd'].map((id) => planned(id, 'any', { id }, { alone: id === 'S' })));
  while (chat.running().length > 0) chat.succeed(chat.running().at(-1));
  chat.reply('Done');
  const signs = { attempt_started: '+', call_finished: '-' };
  const order = chat.log().flatMap(({ type, callId }) => (signs[type] ? signs[type] + callId : []));
  expect(order.join('')).toBe('+a+b-b-a+S-S+c+d-d-c');
});

describe('caps', () => {
  test.each([
    ['tokens', 1000],
    ['dollars', 1],
  ])('a conversation past its cap on %s asks the model nothing more', (measure, cap) => {
    const chat = open({ conversation: { [measure]: cap } });
    const costing = { usage: { ...USAGE, inputTokens: 600, outputTokens: 0, dollars: 0.6 } };
    chat.send();
    chat.reply([planned('a', 'look')], costing);
    chat.succeed('a');
    chat.reply([planned('b', 'look')], costing);
    chat.reply('In sum', costing);
    expect(chat.turns()[0].reason).toBe(`conversation_${measure}`);
    chat.send();
    expect(chat.turns()[1]).toMatchObject({ status: 'limit_reached', reason: `conversation_${measure}` });
    expect(chat.temporal.commands.filter(({ name }) => name === 'steadyhand.model')).toHaveLength(3);
  });

  test('the cap on calls in a conversation counts across turns', () => {
    const chat = open({ conversation: { calls: 1 } });
    chat.send();
    chat.reply([planned('a', 'look')]);
    chat.succeed('a');
    chat.reply('One');
    chat.send();
    chat.reply([planned('b', 'look')]);
    chat.reply('Two');
    expect(chat.turns().map(({ reason }) => reason)).toEqual([undefined, 'conversation_calls']);
  });

  test('polling whose result changes is left alone', () => {
    const chat = open();
    chat.send();
    for (let n = 0; n < 7; n++) {
      chat.reply([planned(`poll-${n}`, 'poll')]);
      chat.succeed(`poll-${n}`, `${Math.floor(n / 2)}%`);
    }
    chat.reply('Ready');
    expect(chat.turns()[0].status).toBe('answered');
    expect(contents(chat.results()).join('')).toBe('0%0%1%1%2%2%3%');
  });
});

describe('writes', () => {
  test('the same gated write twice in one reply is one approval', () => {
    const chat = open();
    chat.send();
    chat.reply(['a', 'b'].map((id) => planned(id, 'charge', { cents: 5 }, byUser)));
    const { approvals } = chat.state();
    expect(approvals).toHaveLength(1);
    chat.signal('decision', { approvalId: approvals[0].id, verdict: 'deny', approver: { id: 'u' } });
    chat.reply('Done');
    expect(chat.outcomes()).toEqual(['denied', 'denied']);
  });

  test('an interrupt between the attempts of a doubtful write leaves it unknown', () => {
    const chat = open();
    chat.send();
    chat.reply([planned('a', 'charge', {}, { effect: 'idempotent-write' })]);
    chat.end('a', dropped);
    expect(chat.log('attempt_failed')).toHaveLength(1);
    chat.signal('interrupt');
    expect(chat.turns()).toMatchObject([{ status: 'interrupted', unknownWrites: [{ tool: 'charge' }] }]);
  });
});

describe('continue-as-new', () => {
  const smallRuns = { eventsPerRun: 25 };

  test('an approval expires at its first deadline, and the round keeps its finished results', () => {
    const chat = open({}, smallRuns);
    chat.send();
    chat.reply([planned('a', 'cards'), planned('b', 'rush', {}, byUser)]);
    chat.succeed('a', '[{"id":"card-7"}]');
    chat.advance(2_000);
    chat.forceNextRun();
    expect(chat.log('approval_settled')).toEqual([]);
    chat.advance(1_000);
    chat.reply('Too late.');
    const [requests, [settled]] = [chat.log('approval_requested'), chat.log('approval_settled')];
    expect(requests).toHaveLength(1);
    expect(settled).toMatchObject({ approvalId: requests[0].approval.id, outcome: 'expired' });
    expect(settled.at).toBeGreaterThanOrEqual(Date.parse(requests[0].approval.expiresAt));
    expect(chat.log('attempt_started')).toMatchObject([{ tool: 'cards' }]);
    expect(contents(chat.results())).toEqual(['[{"id":"card-7"}]', expect.stringContaining('in time')]);
  });

  test('an unknown write still blocks its repeat, and can be settled', () => {
    const chat = open({}, smallRuns);
    chat.send();
    chat.reply([planned('a', 'flaky', {}, write)]);
    chat.end('a', dropped);
    chat.reply('Unsure.');
    chat.forceNextRun();
    chat.send();
    chat.reply([planned('b', 'flaky', {}, write)]);
    chat.reply('Still unsure.');
    expect(chat.results().at(-1).content).toContain('still unknown');
    const writeId = chat.turns()[0].unknownWrites[0].id;
    chat.signal('settlement', { writeId, outcome: 'applied', operator: { id: 'o-1' } });
    expect(chat.log('settlement')).toMatchObject([{ result: { status: 'recorded' } }]);
  });

  test("a turn's and a conversation's budgets and usage carry over", () => {
    const chat = open({ rounds: 3, conversation: { calls: 5 } }, smallRuns);
    let n = 0;
    function readUntilStopped() {
      chat.send();
      while (!chat.activities()[0].input.sumUp) {
        chat.reply([planned(`page-${++n}`, 'page', { n })]);
        for (const id of chat.running()) chat.succeed(id);
      }
      chat.reply('Stopped.');
      return chat.turns().at(-1);
    }
    const firstRun = chat.runId();
    const first = readUntilStopped();
    expect(chat.runId()).not.toBe(firstRun);
    const second = readUntilStopped();
    expect([first.reason, second.reason]).toEqual(['rounds', 'conversation_calls']);
    expect(chat.results().filter((result) => !result.is_error)).toHaveLength(5);
    expect(chat.state().usage.inputTokens).toBe(first.usage.inputTokens + second.usage.inputTokens);
  });
});
