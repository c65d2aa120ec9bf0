import assert from 'node:assert/strict';
import { defineAgent, defineTool } from 'steadyhand';
import type { Conversation } from 'steadyhand/client';
import { fault, type ScriptedRequest, testAgent } from 'steadyhand/testing';
import { blocksOf, callsIn, messagesOf, type Recording, resultsIn } from './data.ts';
import { type PlannedRequest, type PlannedTurn, planOf, toolNamesOf } from './recording-plan.ts';
import { about, type Case, type Scoreboard } from './scoreboard.ts';

interface Run {
  id: string;
  name: string;
  input: unknown;
}

/** One recording's plan, and what has happened so far in its current turn. */
interface Replay {
  turns: PlannedTurn[];
  planned: PlannedRequest[];
  requests: ScriptedRequest[];
  runs: Run[];
}

const resultOf = (callId: string): string => `The result of ${callId}.`;
const inOrder = (runs: Run[]): Run[] =>
  runs.map(({ id, name, input }) => ({ id, name, input })).sort((a, b) => a.id.localeCompare(b.id));

function agentFor(recording: Recording, replay: Replay) {
  const tools = toolNamesOf(recording).map((name) =>
    defineTool({
      name,
      description: `The recording's ${name} tool.`,
      inputSchema: { type: 'object' },
      effect: 'read',
      run(input, { callId }) {
        replay.runs.push({ id: callId, name, input });
        return resultOf(callId);
      },
    }),
  );
  const { name } = recording;
  return defineAgent({ name, model: 'claude-sonnet-5-6', tools, request: { metadata: { user_id: name } } });
}

function checkRequest(request: ScriptedRequest, planned: PlannedRequest, previous?: ScriptedRequest): void {
  const messages = messagesOf(request);
  assert.deepEqual(messages.filter(({ role }) => role === 'assistant').flatMap(blocksOf), planned.echo);
  assert.deepEqual(
    resultsIn(messages),
    callsIn(messages).map(({ id }) => ({ type: 'tool_result', tool_use_id: id, content: resultOf(id) })),
  );
  if (planned.container) assert.equal(request.container, planned.container);
  if (planned.moreTokens) assert(previous && request.max_tokens > previous.max_tokens, 'max_tokens did not grow.');
}

async function play(replay: Replay, conversation: Conversation, signal: AbortSignal): Promise<void> {
  for (const [index, turn] of replay.turns.entries()) {
    Object.assign(replay, { planned: turn.requests, requests: [], runs: [] });
    const { status, text, reason, detail, usage } = await (await conversation.send('Go on.')).result({ signal });
    const { dollars: _, ...tokens } = usage;
    const { requests, runs } = replay;
    const check = (subject: string, assertion: () => void) => about(`Turn ${index + 1}, ${subject}`, assertion);
    check('the ending', () =>
      assert.deepEqual(
        { status, reason, text: text.trim() },
        { reason: undefined, ...turn.ending, text: turn.ending.text.trim() },
      ),
    );
    check('the detail', () => assert(!turn.detail || detail?.includes(turn.detail), detail));
    check('the calls run', () => assert.deepEqual(inOrder(runs), inOrder(turn.calls)));
    check('the usage', () => assert.deepEqual(tokens, turn.tokens));
    check('the number of requests', () => assert.equal(requests.length, turn.requests.length));
    for (const [at, planned] of turn.requests.entries()) {
      check(`request ${at + 1}`, () => checkRequest(requests[at] as ScriptedRequest, planned, requests[at - 1]));
    }
  }
}

export async function checkRecordings(recordings: Recording[], address: string, board: Scoreboard): Promise<void> {
  if (recordings.length === 0) return;
  const replays = new Map(
    recordings.map((one): [string, Replay] => [one.name, { turns: planOf(one), planned: [], requests: [], runs: [] }]),
  );
  const replayOf = (name?: string | null) => replays.get(name ?? '') ?? assert.fail(`No recording ${name}.`);
  const script = (request: ScriptedRequest) => {
    const { planned, requests } = replayOf(request.metadata?.user_id);
    const next = planned[requests.push(request) - 1] ?? assert.fail('The turn made one request too many.');
    return fault.raw(next.response);
  };
  const agents = recordings.map((one) => agentFor(one, replayOf(one.name)));
  const env = await testAgent({ agents }, { temporal: { address }, script, claude: { record: false } });
  await board.run(
    [...replays].map(
      ([name, replay]): Case => [
        `recording ${name}`,
        async (signal) => play(replay, await env.start({ agent: name }), signal),
      ],
    ),
  );
  await board.run([['recordings: every request is valid', env.close]]);
  console.log(`recordings: ${recordings.length} files, ${recordings.flatMap((one) => one.exchanges).length} responses`);
}
