import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkHistory } from '../../client/history/check.ts';
import { forkLog } from '../../client/history/fork-log.ts';
import { pointBefore, turnBegunBy } from '../../client/history/fork-point.ts';
import { checksDue, importedEntries } from '../../client/history/import.ts';
import { asSaid } from '../../contract/beginning.ts';
import { Transcript } from '../../contract/transcript.ts';
import { updateLedger } from '../../contract/write-ledger.ts';
import { holds, ofType, same } from '../support/memory/facts.ts';
import { aStory, Player } from '../support/memory/story.ts';
import { loadWorkflow, workflowCode } from '../support/memory/temporal.ts';
import { THEME_NAMES, World } from '../support/memory/world.ts';

// With this seed, so few chains reach every kind of entry and catch each broken rule below.
const [SEED, CHAINS] = [Number(process.env.SEED ?? 7), Number(process.env.RUNS ?? 80)];
const code = workflowCode();
const WORDS = ['imported_message', 'imported', 'copied', 'remark', 'forked'];

const IMPORTED = importedEntries(
  checkHistory([
    { role: 'user', content: 'Before' },
    { role: 'assistant', content: [{ type: 'tool_use', id: 'imported', name: 'write', input: {} }] },
    { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'imported', content: 'Done' }] },
    { role: 'user', content: 'Thanks' },
  ]),
  0,
);

/** A conversation, the moment in it at which it is forked, and the turn that the fork leaves out. */
const aLink = fc.record({
  story: aStory,
  theme: fc.option(fc.constantFrom(...THEME_NAMES), { nil: undefined }),
  hasGuards: fc.boolean(),
  moment: fc.noBias(fc.nat(99)),
  turn: fc.noBias(fc.nat(99)),
});
const aChain = fc.record({ isImported: fc.boolean(), links: fc.array(aLink, { minLength: 3, maxLength: 3 }) });

function messagesOf(entries, view = 'model') {
  const transcript = new Transcript(view);
  for (const entry of entries) transcript.add(entry);
  return transcript.messages;
}

function checkPairs(messages) {
  const ids = ({ content } = {}, key) => [content].flat().flatMap((block) => block?.[key] ?? []);
  const isAnswered = (message, index) => same(ids(message, 'id'), ids(messages[index + 1], 'tool_use_id'));
  holds(messages.every(isAnswered), 'Every call has its result');
}

/** Plays a conversation that begins with these entries, and gives it a new title at each request. */
function play(workflow, { story, theme, hasGuards }, { entries, ...rest }) {
  const onCommand = ({ id }, { name }) =>
    id === 'c' && name === 'steadyhand.model' && temporal.signal('c', 'description', { title: `At ${temporal.now}` });
  const policy = theme && hasGuards && { guards: ['message'] };
  const player = new Player(
    workflow,
    { ...story, ...policy },
    { world: theme && new World(theme), onCommand, entries },
  );
  const { temporal } = player;
  const beginning = entries.length > 0 ? { sealed: [], length: entries.length, contextFrom: 0, ...rest } : undefined;
  player.play({ beginning, description: { labels: { a: 'b' } } });

  const log = player.log('c');
  checkPairs(messagesOf(log, 'record'));
  const isBlocked = ({ tool, key }) =>
    rest.blockers?.some((one) => one.tool === tool && (!one.key || !key || one.key === key));
  holds(!ofType(log, 'attempt_started').some(isBlocked), 'A write that is in doubt in the source is not repeated');
  const steps = temporal.commands.filter(({ id }) => id === 'c').map(({ name }) => name);
  if (policy && rest.unguarded && steps.includes('steadyhand.model')) {
    holds(steps.slice(0, steps.indexOf('steadyhand.model')).includes('steadyhand.guardHistory'), 'Guards come first');
  }
  const { title, labels } = ofType(log, 'described').at(-1);
  const { memo, searchAttributes } = temporal.runs.get('c').info;
  holds(same(memo.steadyhandDescription, { title, labels }) && labels.a === 'b', 'A list has the latest description');
  holds(searchAttributes.SteadyhandWaitingFor.join().includes('label:'), 'A label can be searched for to the end');
  return log;
}

/** The log as a query at that moment would have given it. Call ids are made unique among the chain's links. */
function logAt(log, moment, inherited, link) {
  const { at } = log[inherited + Math.floor(((log.length - inherited) * moment) / 100)];
  const entries = log.filter((entry) => entry.seq < inherited || entry.at <= at);
  return JSON.parse(JSON.stringify(entries).replace(/call-(?=\d)/g, `link${link}-`));
}

async function checkFork(entries, point, fork, done) {
  holds(
    fork.entries.every(({ type, seq }, index) => WORDS.includes(type) && seq === index),
    'A fork has words alone',
  );
  const read = messagesOf(fork.entries);
  checkPairs(read);
  const said = entries.map(asSaid);
  const lastReply = said.slice(0, point).findLastIndex(({ type }) => type === 'reply');
  if (ofType(said.slice(lastReply + 1, point), 'compacted').length === 0) {
    const sent = messagesOf(entries.slice(0, lastReply + 1));
    holds(same(read.slice(0, sent.length), sent), 'What was sent stays as it was');
  }
  holds(same(messagesOf(fork.entries.slice(fork.contextFrom)), read), 'The context lacks nothing');
  const begun = fork.entries.map(asSaid).flatMap((entry) => turnBegunBy(entry) ?? []);
  holds(
    same(
      begun,
      said.slice(0, point).flatMap((entry) => turnBegunBy(entry) ?? []),
    ),
    'A fork ends at its point',
  );

  const text = JSON.stringify(messagesOf(fork.entries, 'record'));
  const { listed } = await updateLedger(undefined, fork.entries, { to: 0, compactAt: 1e6 });
  for (const { callId } of done) {
    const told = [
      `"tool_use_id":"${callId}","content":"(?!\\w+ (is|has|had|\\(call) )`,
      `call ${callId}\\) with [^:]*(:[^ ][^:]*)*: it took effect`,
      `call ${callId},? (is no longer|which went on)`,
    ];
    holds(new RegExp(told.join('|')).test(text), 'A fork is told of every write');
    holds(listed.filter((one) => one.callId === callId && !one.writeId).length === 1, 'A summary lists a write once');
  }
}

async function check(workflow, { isImported, links }, seen = new Set()) {
  let start = isImported ? { entries: IMPORTED, ...checksDue(IMPORTED) } : { entries: [] };
  const done = [];
  for (const [index, link] of links.entries()) {
    const entries = logAt(play(workflow, link, start), link.moment, start.entries.length, index);
    const writes = ofType(entries, 'attempt_started').flatMap(({ effect, callId }) =>
      effect === 'read' ? [] : callId,
    );
    done.push(...ofType(entries, 'call_finished').filter((one) => one.outcome === 'ok' && writes.includes(one.callId)));
    const turns = entries
      .map(asSaid)
      .flatMap((one) => (one.type === 'imported_message' ? one.turnId : (turnBegunBy(one) ?? [])));
    const before = turns[link.turn % (turns.length + 1)];
    const point = pointBefore('c', entries, before);
    start = forkLog({ id: 'c', entries, subAgents: [] }, { point, before, now: 0 });
    await checkFork(entries, point, start, done);
    for (const { type } of start.entries.map(asSaid)) seen.add(type);
    if (start.blockers.length > 0) seen.add('blockers');
  }
}

test(`${CHAINS} chains of an import and three forks, each at any moment and turn, copy words and never effects`, async () => {
  const [workflow, seen] = [loadWorkflow(code), new Set()];
  const property = fc.asyncProperty(aChain, (chain) => check(workflow, chain, seen));
  await fc.assert(property, { seed: SEED, numRuns: CHAINS });
  const kinds =
    'imported joined context told handed_off staff_message call_deferred message_guarded compacted blockers';
  expect(kinds.split(' ').filter((kind) => !seen.has(kind))).toEqual([]);
});

test.for([
  ["the source's blockers", 'state.inherited?.blockers ?? []]', '[]]', /not repeated/],
  ['guarding the history', 'if (inherited.unguarded)', 'if (false)', /Guards come first/],
])('a promise is broken without %s', async ([, from, to, promise]) => {
  const workflow = loadWorkflow(code.replace(from, to));
  const property = fc.asyncProperty(aChain, (chain) => check(workflow, chain));
  const { errorInstance } = await fc.check(property, { seed: SEED, numRuns: CHAINS, endOnFailure: true });
  expect(errorInstance?.message).toMatch(promise);
});
