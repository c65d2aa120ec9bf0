import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Transcript } from '../../contract/transcript.ts';
import { breakGuard, WORKFLOW_GUARDS } from '../../dev/soak/guards.ts';
import { totalsOf } from '../../workflows/rules/ledger.ts';
import { holds, ofType, same, sorted } from '../support/memory/facts.ts';
import { LIMIT, Shop } from '../support/memory/shop.ts';
import { aStory, Player, USER } from '../support/memory/story.ts';
import { loadWorkflow, workflowCode } from '../support/memory/temporal.ts';
import { THEME_NAMES, World } from '../support/memory/world.ts';
import { checkWorld } from '../support/memory/world-checks.ts';

const [SEED, CONVERSATIONS] = [Number(process.env.SEED ?? 20261229), Number(process.env.RUNS ?? 2000)];
const STATUSES = ['answered', 'limit_reached', 'refused', 'interrupted', 'failed', 'handed_off'];
const code = workflowCode();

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
    holds(landed.length <= 1 || landed[0].effect === 'idempotent-write', 'A write is not repeated');
    holds(landed.length === 0 || outcome === 'ok' || outcome === 'unknown', 'A write that landed is not called failed');
    if (outcome === 'ok' && !['agent', 'office'].includes(tool))
      holds(sorted(ledger, 'callId').includes(callId), 'What is done has run');
  }
  const listed = ofType(log, 'write_unknown').map(({ write }) => write.callId);
  const isListed = ({ outcome, callId, attempts }) =>
    outcome !== 'unknown' || attempts === 0 || listed.includes(callId);
  holds(ofType(log, 'call_finished').every(isListed), 'An unknown write is listed');
}

function checkApprovals({ attempts, decisions }) {
  for (const { callId, input, needs, terms } of attempts) {
    for (const need of needs) {
      const votes = decisions.filter(
        (one) => one.callId === callId && one.verdict === 'approve' && same(one.approved, input) && one.terms === terms,
      );
      const voters = votes.filter(({ approver }) => (need === 'user' ? approver === USER : approver.roles));
      holds(new Set(voters.map(({ approver }) => approver.id)).size >= (need.count ?? 1), 'A call runs as approved');
    }
  }
}

function checkBudget({ shop, ledger, log, temporal }) {
  const total = (calls) => calls.reduce((sum, [, { amount }]) => sum + amount, 0);
  const landed = [...shop.calls].filter(([id]) => ledger.some(({ callId }) => callId === id));
  holds(total(landed.filter(([, { isLetPast }]) => !isLetPast)) <= LIMIT, 'The budget holds');
  const { spent, reserved } = totalsOf(shop.budget, 0, undefined);
  holds(spent + reserved >= total(landed), 'The budget counts what has landed');
  holds(spent <= total(landed), 'The budget counts nothing else as spent');
  // Only a conversation that is cancelled ends with unknown writes.
  const isCancelled =
    temporal.runs.get('c').end.kind === 'cancelled' || ofType(log('c'), 'closed')[0]?.reason === 'cancelled';
  holds(
    reserved === 0 || (isCancelled && ofType(log('c'), 'write_unknown').length > 0),
    'No reservation is left behind',
  );
}

const READS = ['read', 'solo', 'lookup', 'question', 'follow_up', 'hand_off', 'withdraw'];

function checkOrder(log) {
  const isWrite = ({ name, input }) => name && !READS.includes(name) && !(name === 'agent' && input.n === 0);
  const [attempts, ends] = [ofType(log, 'attempt_started'), ofType(log, 'call_finished')];
  for (const { content } of ofType(log, 'reply')) {
    const writes = content.filter(isWrite);
    for (const [index, { id }] of writes.entries()) {
      const start = attempts.find(({ callId }) => callId === id);
      const hasSucceeded = (earlier) =>
        ends.some(
          ({ callId, seq, outcome }) => callId === earlier.id && seq < start.seq && ['ok', 'repeat'].includes(outcome),
        );
      holds(!start || writes.slice(0, index).every(hasSucceeded), 'A write runs after those before it have succeeded');
    }
  }
}

function checkTurns(log) {
  const accepted = sorted(ofType(log, 'message_accepted'), 'turnId');
  const finished = ofType(log, 'turn_finished');
  holds(new Set(accepted).size === accepted.length, 'A message is taken once');
  const ended = finished.flatMap(({ turnId, joined = [] }) => [turnId, ...joined]);
  const begun = [...ofType(log, 'turn_started').map(({ turnId }) => turnId), ...accepted];
  holds(same([...new Set(begun)].sort(), ended.sort()), 'Every turn ends');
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

const aWorld = fc.record({
  theme: fc.constantFrom(...THEME_NAMES),
  policy: fc.constantFrom({}, {}, { guards: ['message'] }, { conversation: { tokens: 120 } }),
});
const anyStory = fc.record({
  story: aStory,
  hasShop: fc.boolean(),
  writesInOrder: fc.boolean(),
  world: fc.option(aWorld, { nil: undefined, freq: 2 }),
});

function check(workflow, { story, hasShop, writesInOrder, world }) {
  const parts = { shop: hasShop ? new Shop() : undefined, world: world && new World(world.theme) };
  const player = new Player(workflow, { ...story, writesInOrder, ...world?.policy }, parts).play();
  const { commands, runs } = player.temporal;
  const requestsOf = (id) =>
    commands.filter((one) => one.id === id && one.name === 'steadyhand.model').map(({ input }) => input);
  for (const id of runs.keys()) {
    const requests = requestsOf(id);
    holds(!JSON.stringify(requests).includes('sealed-token'), 'The token does not go to the model');
    const log = player.log(id);
    checkResults(log, requests);
    checkWrites(log, player);
    checkTurns(log);
    if (writesInOrder) checkOrder(log);
  }
  holds(
    commands.every(({ input }) => !input?.user || same(input.user, USER)),
    'Everything runs as the user',
  );
  checkApprovals(player);
  if (hasShop) checkBudget(player);
  if (world) checkWorld(player, requestsOf);
  return player;
}

test(`${CONVERSATIONS} conversations keep the promises under any order of replies, failures, signals and new runs`, () => {
  const workflow = loadWorkflow(code);
  const seen = new Set();
  const property = fc.property(anyStory, (story) => {
    const { temporal, log } = check(workflow, story);
    for (const entry of log('c')) seen.add(`${entry.type} ${entry.outcome ?? entry.result?.status ?? ''}`.trim());
    for (const { type, rule } of log('c')) if (rule) seen.add(`${type} for_${rule.kind}`);
    for (const { type, request, result, why, from } of log('c'))
      seen.add(`${type} ${request ? `${request}:${result.status}` : (why ?? from ?? 'any')}`);
    for (const { kind, input } of temporal.commands) {
      for (const call of (kind === 'continue' && input.carried.calls) || []) seen.add(`carried ${call.phase.name}`);
    }
  });
  fc.assert(property, { seed: SEED, numRuns: CONVERSATIONS });

  const expected = {
    call_finished:
      'ok repeat error unavailable unknown rejected denied expired sign_in_required not_run for_budget for_terms for_order',
    approval_settled: 'approved denied expired withdrawn replaced for_terms',
    turn_finished: STATUSES.join(' '),
    carried:
      'checking awaiting_approval queued running backing_off in_doubt delegated reserving awaiting_earlier_writes waiting cancelling',
    receipt:
      'completion:recorded completion:already_settled completion:invalid completion:not_found tell:recorded tell:closed unschedule:recorded unschedule:already_settled withdraw:recorded hand_off:recorded say:recorded say:not_allowed say:not_handed_off hand_back:recorded',
    call_deferred: 'goes_on steered',
    told: 'backend follow_up',
    call_progress: 'any',
    context: 'any',
  };
  const all = Object.entries(expected).flatMap(([type, list]) => list.split(' ').map((one) => `${type} ${one}`));
  expect(all.filter((one) => !seen.has(one))).toEqual([]);
});

/** The first promise that edited code breaks, in stories that have these parts. */
function brokenBy(edited, parts) {
  expect(edited === code, 'The edit no longer applies').toBe(false);
  const workflow = loadWorkflow(edited);
  const property = fc.property(anyStory, (story) => void check(workflow, { ...story, world: undefined, ...parts }));
  return fc.check(property, { seed: SEED, numRuns: CONVERSATIONS, endOnFailure: true }).errorInstance?.message;
}

const CAUGHT_AS = {
  'single-attempt': /not repeated|not called failed/,
  doubt: /not repeated|not called failed/,
  denial: /runs as approved/,
  'message-ids': /taken once/,
};

test.for(WORKFLOW_GUARDS)('a promise is broken without the guard "%s"', (guard) => {
  expect(brokenBy(breakGuard(code, guard))).toMatch(CAUGHT_AS[guard]);
});

test.for([
  ['reserving', /call\.plan\.spends \? "reserving"/, 'false ? ""', /budget holds|budget counts what/],
  ['holding what is unknown', /if \(outcome !== "unknown"\)(?=\s+settleHolds)/, '', /stays reserved/],
  ['giving up on a ledger', /hold\.abandonedAt = now/, '', /left behind/],
  ['replacing an approval', /replaceApproval\(moment, call\);/, ';', /runs as approved/],
  ['stopping later writes', /if \(!succeeded\(outcome\)/, 'if (false', /runs after those before/],
])('a promise is broken without %s', ([, from, to, promise]) => {
  expect(brokenBy(code.replace(from, to), { hasShop: true })).toMatch(promise);
});

const emptied = (name) => [new RegExp(`(?<=function ${name}\\(.*\\) \\{)`), 'return;'];
const GUARDED = { guards: ['message'] };

test.for([
  [
    'refusing a second completion',
    'jobs',
    [/!call\.plan\.waitsFor && call\.completions\.length > 0/, 'false'],
    /first completion/,
  ],
  ['taking an early completion', 'jobs', [/phase\.attemptStarted === true/, 'false'], /in time is recorded/],
  ['asking who completes', 'jobs', [/if \(by && !\(sameUser/, 'if (false && !(sameUser'], /foreign or invalid/],
  ['seeing a job through', 'jobs', [/!phase\.expired && hasBackground\(moment\.state\)/, 'false'], /goes on/],
  ['doubting a job at a close', 'jobs', [/if \(!finding && !phase\.expired\)/, 'if (false)'], /not called failed/],
  ['making way', 'questions', emptied('makeWay'), /waits only for calls/],
  ['holding approvals', 'approvals', [/call\.held \|\| parent\?\.held/, 'parent?.held'], /No approval releases/],
  [
    "holding a sub-agent's approvals",
    'sub-agents',
    [/call\.held \|\| parent\?\.held/, 'call.held'],
    /No approval releases/,
  ],
  ['refusing outdated writes', 'approvals', emptied('isOutOfDate'), /planned before/],
  ['passing held calls', 'sub-agents', [/(?<=const isOnHold = .*=> )held/, 'false'], /waits only|never waits/],
  [
    'stopping a withdrawn call',
    'approvals',
    [
      /call\.phase = \{ name: "refused", answer: \{ outcome: "not_run", content, expected/,
      '({}).phase = { answer: { expected',
    ],
    /withdrawn call/,
  ],
  ['waiting for an event', 'news', [/Date\.parse\(at\) <= now/, 'true'], /before its time/],
  ['scheduling what is overdue', 'news', [/at > 0 && schedule/, 'at > now && schedule'], /cancelled in time/],
  ['remembering events', 'news', emptied('rememberNews'), /once|Every turn ends/],
  ['staying open for events', 'news', [/ && nextAlarm\(state\) === void 0/, ''], /keeps a conversation open/],
  ['posting answers', 'news', [/if \(cause && status/, 'if (false && status'], /reaches the notifier/],
  [
    'caps',
    'news',
    [/if \(cap && spend\.tokens === 0/, 'if (false'],
    /against the caps/,
    { conversation: { tokens: 30 } },
  ],
  ['silence for staff', 'news', [/manner === "staff" \|\| state\.handOff && !turn\.handsOff/, 'false'], /silent/],
  ['passing on quiet news', 'news', [/record\(moment, \{ type: "joined", turnId: next\.id \}\)/, ''], /reads once all/],
  ['placing context in its turn', 'news', [/"context", turnId: turn\.id/, '"context", turnId: "m0"'], /prefix/],
  ['guarding what steers', 'questions', [/takeUserMessage\(moment, id, messageAt\)/, ''], /guards have not/, GUARDED],
])('a rule of waiting and waking is broken without %s', ([, theme, edit, rule, policy = {}]) => {
  expect(brokenBy(code.replace(...edit), { hasShop: false, world: { theme, policy } })).toMatch(rule);
});
