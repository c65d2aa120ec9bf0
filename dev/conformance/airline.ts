import assert from 'node:assert/strict';
import type { Notifier } from 'steadyhand';
import { testAgent } from 'steadyhand/testing';
import { APPROVER, airlineAgents, type Backend } from './airline-agents.ts';
import { AirlineReplay } from './airline-replay.ts';
import { type Airline, callsIn } from './data.ts';
import { about, type Case, type Scoreboard } from './scoreboard.ts';

/** The data's own list of conversations in which one write names a payment id that no tool had returned. */
const INVENT_A_PAYMENT = ['airline-20-1', 'airline-20-3', 'airline-26-0', 'airline-26-2'];
const SHORT_RUN_EVENTS = 50;

interface Pass {
  name: string;
  address: string;
  sources: boolean;
  eventsPerRun?: number;
}

const sum = <T>(items: T[], count: (item: T) => number): number => items.reduce((all, item) => all + count(item), 0);

async function replayAll(airline: Airline, pass: Pass, board: Scoreboard): Promise<AirlineReplay[]> {
  const { name, address, sources, eventsPerRun } = pass;
  if (airline.conversations.length === 0) return [];
  const replays = new Map(airline.conversations.map((one) => [one.id, new AirlineReplay(airline, one, pass)]));
  const replayOf = (id?: string | null) => replays.get(id?.split('.').at(-1) ?? '') ?? assert.fail(`No replay ${id}.`);
  const backend: Backend = (run) => replayOf(run.conversationId).run(run);
  const notify: Notifier = async (notice) => {
    if (notice.type !== 'approval_requested') return;
    const { id: approvalId, conversationId, callId } = notice.approval;
    const { approved } = replayOf(conversationId);
    // A notice may be delivered twice.
    if (!approved.includes(callId)) approved.push(callId);
    const decision = { approvalId, verdict: 'approve', approver: APPROVER };
    await env.client.temporal.workflow.getHandle(conversationId).signal('decision', decision);
  };
  const env = await testAgent(
    { agents: airlineAgents(airline, { backend, sources }), notify, eventsPerRun },
    {
      temporal: { address },
      script: (request) => replayOf(request.metadata?.user_id).reply(request),
      claude: {
        record: false,
        onRequest: (request, raw) => replayOf(request.metadata?.user_id).meter.add(request, raw),
      },
    },
  );

  const cases = airline.conversations.map(({ id, customer }): Case => {
    const check = async (signal: AbortSignal) => {
      const replay = replayOf(id);
      const conversation = await env.start({ agent: id, id: `${name}.${id}`, user: { id: customer } });
      await replay.play(conversation, signal);
      const refusals = sources && INVENT_A_PAYMENT.includes(id) ? 1 : 0;
      about('Refusals, by the list that comes with the data', () => assert.equal(replay.refused.length, refusals));
      if (eventsPerRun) {
        const { runId, raw } = await env.client.temporal.workflow.getHandle(conversation.id).describe();
        assert(runId !== raw.workflowExecutionInfo?.firstRunId, 'The conversation never continued as new.');
      }
    };
    return [`${name} ${id}`, check];
  });
  await board.run(cases);
  await board.run([[`${name}: every request is valid`, env.close]]);

  const done = [...replays.values()];
  console.log(
    `${name}: ${done.length} conversations, ${sum(done, (one) => one.turns)} turns,`,
    `${sum(done, (one) => one.runs.length)} calls run, ${sum(done, (one) => one.approved.length)} approved by signal,`,
    `${sum(done, (one) => one.refused.length)} refused`,
  );
  return done;
}

export async function checkAirline(airline: Airline, address: string, board: Scoreboard): Promise<void> {
  const replays = await replayAll(airline, { name: 'replay', address, sources: false }, board);
  if (replays.length === 0) return;
  const meters = replays.map((replay) => replay.meter);
  const bytes = sum(meters, (meter) => meter.bytes);
  const share = (100 * sum(meters, (meter) => meter.repeatedBytes)) / bytes;
  console.log(
    `cache: ${share.toFixed(1)}% of ${(bytes / 1e6).toFixed(1)} MB in ${sum(meters, (meter) => meter.requests)} requests`,
    'repeats the previous request behind a breakpoint;',
    `${sum(meters, (meter) => meter.changes.length)} changed an earlier byte`,
  );

  const writes = airline.tools.filter((tool) => tool.writes).map((tool) => tool.name);
  const writing = airline.conversations.filter(({ messages }) =>
    callsIn(messages).some((call) => writes.includes(call.name)),
  );
  const short = writing.filter(({ id }, index) => index % 5 === 0 || INVENT_A_PAYMENT.includes(id));
  const long = writing.filter((one) => !short.includes(one) || INVENT_A_PAYMENT.includes(one.id));
  await replayAll({ ...airline, conversations: long }, { name: 'sources', address, sources: true }, board);
  const shortRuns = { name: 'sources-short-runs', address, sources: true, eventsPerRun: SHORT_RUN_EVENTS };
  await replayAll({ ...airline, conversations: short }, shortRuns, board);
}
