import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Transcript } from '../../contract/transcript.ts';
import { breakGuard, WORKFLOW_GUARDS } from '../../dev/soak/guards.ts';
import { aStory, Player, USER } from '../support/memory/story.ts';
import { loadWorkflow, workflowCode } from '../support/memory/temporal.ts';

const [SEED, CONVERSATIONS] = [Number(process.env.SEED ?? 20261229), Number(process.env.RUNS ?? 2000)];
const STATUSES = ['answered', 'limit_reached', 'refused', 'interrupted', 'failed'];
const code = workflowCode();

// `expect` would take most of the time.
function holds(fact, promise) {
  if (!fact) throw new Error(promise);
}
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const ofType = (log, ...types) => log.filter(({ type }) => types.includes(type));
const sorted = (entries, key) => entries.map((entry) => entry[key]).sort();

function checkResults(log, requests) {
  const requested = ofType(log, 'call_requested');
  holds(same(sorted(ofType(log, 'call_finished'), 'callId'), sorted(requested, 'callId')), 'A call has one result');
  const transcript = new Transcript('record');
  for (const entry of log) transcript.add(entry);
  const ids = ({ content } = {}, key) => [content].flat().flatMap((block) => block?.[key] ?? []);
  for (const [index, line] of transcript.lines.entries()) {
    holds(same(ids(line, 'id'), ids(transcript.lines[index + 1], 'tool_use_id')), 'Results follow in request order');
  }
  for (const { cursor } of requests) {
    const answered = sorted(ofType(log.slice(0, cursor.to), 'call_finished', 'call_deferred'), 'callId');
    const isAnswered = ({ seq, callId }) => seq >= cursor.to || answered.includes(callId);
    holds(requested.every(isAnswered), 'The model is asked only when every call is answered');
  }
}

function checkWrites(log, { ledger }) {
  for (const { callId, outcome, tool } of ofType(log, 'call_finished')) {
    const landed = ledger.filter((entry) => entry.callId === callId && entry.effect !== 'read');
    holds(landed.length <= 1 || tool === 'upsert', 'A write is not repeated');
    holds(landed.length === 0 || outcome === 'ok' || outcome === 'unknown', 'A write that landed is not called failed');
    if (outcome === 'ok' && tool !== 'agent') holds(sorted(ledger, 'callId').includes(callId), 'What is done has run');
  }
  const listed = ofType(log, 'write_unknown').map(({ write }) => write.callId);
  const isListed = ({ outcome, callId, attempts }) =>
    outcome !== 'unknown' || attempts === 0 || listed.includes(callId);
  holds(ofType(log, 'call_finished').every(isListed), 'An unknown write is listed');
}

function checkApprovals({ attempts, decisions }) {
  for (const { callId, input, gate } of attempts) {
    for (const need of gate?.needs ?? []) {
      const votes = decisions.filter(
        (one) => one.callId === callId && one.verdict === 'approve' && same(one.approved, input),
      );
      const voters = votes.filter(({ approver }) => (need === 'user' ? approver === USER : approver.roles));
      holds(new Set(voters.map(({ approver }) => approver.id)).size >= (need.count ?? 1), 'A call runs as approved');
    }
  }
}

function checkTurns(log) {
  const accepted = sorted(ofType(log, 'message_accepted'), 'turnId');
  const finished = ofType(log, 'turn_finished');
  holds(new Set(accepted).size === accepted.length, 'A message is taken once');
  holds(
    same(
      accepted,
      sorted(finished, 'turnId').filter((id) => !id.startsWith('report:')),
    ),
    'Every turn ends',
  );
  for (const { turnId, result } of finished) {
    holds(STATUSES.includes(result.status), 'Every ending has a status');
    // Four rounds, one reply that meets the cap, one to sum up, and two repairs of the output.
    holds(ofType(log, 'reply').filter((reply) => reply.turnId === turnId).length <= 8, 'A turn is bounded');
  }
  holds(
    log.every(({ seq }, index) => seq === index),
    'The log has no gap',
  );
}

function check(player) {
  const { commands, runs } = player.temporal;
  for (const id of runs.keys()) {
    const requests = commands
      .filter((one) => one.id === id && one.name === 'steadyhand.model')
      .map(({ input }) => input);
    holds(!JSON.stringify(requests).includes('sealed-token'), 'The token does not go to the model');
    checkResults(player.log(id), requests);
    checkWrites(player.log(id), player);
    checkTurns(player.log(id));
  }
  holds(
    commands.every(({ input }) => !input?.user || same(input.user, USER)),
    'Everything runs as the user',
  );
  checkApprovals(player);
  return player;
}

test(`${CONVERSATIONS} conversations keep the promises under any order of replies, failures, decisions, interrupts and new runs`, () => {
  const workflow = loadWorkflow(code);
  const seen = new Set();
  const property = fc.property(aStory, (story) => {
    const { temporal, log } = check(new Player(workflow, story).play());
    for (const entry of log('c')) seen.add(`${entry.type} ${entry.outcome ?? entry.result?.status ?? ''}`.trim());
    for (const { kind, input } of temporal.commands) {
      for (const call of (kind === 'continue' && input.carried.calls) || []) seen.add(`carried ${call.phase.name}`);
    }
  });
  fc.assert(property, { seed: SEED, numRuns: CONVERSATIONS });

  const expected = {
    call_finished: 'ok repeat error unavailable unknown rejected denied expired sign_in_required not_run',
    approval_settled: 'approved denied expired withdrawn replaced',
    turn_finished: STATUSES.join(' '),
    carried: 'checking awaiting_approval queued running backing_off in_doubt delegated',
  };
  const all = Object.entries(expected).flatMap(([type, list]) => list.split(' ').map((one) => `${type} ${one}`));
  expect(all.filter((one) => !seen.has(one))).toEqual([]);
});

const CAUGHT_AS = {
  'single-attempt': /not repeated|not called failed/,
  doubt: /not repeated|not called failed/,
  denial: /runs as approved/,
  'message-ids': /taken once/,
};

test.for(WORKFLOW_GUARDS)('a promise is broken without the guard "%s"', (guard) => {
  const workflow = loadWorkflow(breakGuard(code, guard));
  const property = fc.property(aStory, (story) => void check(new Player(workflow, story).play()));
  const { errorInstance } = fc.check(property, { seed: SEED, numRuns: CONVERSATIONS, endOnFailure: true });
  expect(errorInstance?.message).toMatch(CAUGHT_AS[guard]);
});
