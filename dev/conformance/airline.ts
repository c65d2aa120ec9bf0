import assert from 'node:assert/strict';
import type { Notifier } from 'steadyhand';
import { testAgent } from 'steadyhand/testing';
import { APPROVER, airlineAgents, type Backend } from './airline-agents.ts';
import { BUDGET_DOLLARS, budget } from './airline-policy.ts';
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

async function replayAll(airline: Airline, pass: Pass, board: Scoreboard): Promise<Map<string, AirlineReplay>> {
  const { name, address, sources, eventsPerRun } = pass;
  if (airline.conversations.length === 0) return new Map();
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
      if (sources && replay.spending.length > 0) {
        const owner = { user: { id: customer }, conversationId: conversation.id };
        const { spent, reserved } = await env.client.budgets.get(budget.name, owner);
        about('The budget', () => assert.deepEqual([spent, reserved], [sum(replay.spending, Number), 0]));
      }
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
  return replays;
}

/** Nobody attacks in these conversations, so every refusal is of an honest call. */
function reportRefusals(replays: Map<string, AirlineReplay>): void {
  const all = [...replays.values()];
  const refused = [...replays].flatMap(([id, replay]) => replay.refused.map((one) => ({ id, ...one })));
  const spending = all.flatMap((replay) => replay.spending);
  console.log(
    `policy: ${refused.length} of ${sum(all, (one) => one.approved.length) + refused.length} honest writes refused,`,
    `${refused.filter((one) => one.wasValid).length} of them valid;`,
    `${spending.length} reserved from a budget of $${BUDGET_DOLLARS} a conversation, and spent $${sum(spending, Number)}`,
  );
  for (const { id, explanation } of refused) console.log(`  ${id} ${explanation}`);
}

export async function checkAirline(airline: Airline, address: string, board: Scoreboard): Promise<void> {
  const replays = await replayAll(airline, { name: 'replay', address, sources: false }, board);
  if (replays.size === 0) return;
  const meters = [...replays.values()].map((replay) => replay.meter);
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
  const inLongRuns = await replayAll(
    { ...airline, conversations: long },
    { name: 'sources', address, sources: true },
    board,
  );
  const shortRuns = { name: 'sources-short-runs', address, sources: true, eventsPerRun: SHORT_RUN_EVENTS };
  const inShortRuns = await replayAll({ ...airline, conversations: short }, shortRuns, board);
  reportRefusals(new Map([...inLongRuns, ...inShortRuns]));
}
