import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { unpackRelease1 } from '../compat/release-1.ts';
import { aStory, Player } from '../support/memory/story.ts';
import { loadWorkflow, workflowCode } from '../support/memory/temporal.ts';

const [SEED, CONVERSATIONS] = [Number(process.env.SEED ?? 20261229), Number(process.env.RUNS ?? 200)];

/** What a replay depends on. Today's inputs may hold more than release 1's, and two have a new form. */
const commandsOf = ({ temporal }) =>
  temporal.commands.map(({ id, kind, name, ms, to, of, input }) => ({
    what: [id, kind, name, ms, to, of?.kind, of?.name].join(' '),
    input: kind === 'continue' || name === 'steadyhand.recall' ? undefined : input,
  }));
const logsOf = (player) => [...player.temporal.runs.keys()].map(player.log);

let released;
beforeAll(async () => {
  const folder = await unpackRelease1();
  released = loadWorkflow(workflowCode(join(folder, 'dist/workflows/conversation.js')));
  await rm(folder, { recursive: true });
});

function replaysAlike(code) {
  const today = loadWorkflow(code);
  return fc.property(aStory, (story) => {
    const carried = [];
    const keep = (input) => carried[carried.push(input) - 1];
    const original = new Player(released, story, { resets: true, carry: keep }).play();
    const replay = new Player(today, story, {
      resets: true,
      carry: () => carried.shift(),
      patched: () => false,
    }).play();
    expect(commandsOf(replay)).toMatchObject(commandsOf(original));
    expect(logsOf(replay)).toEqual(logsOf(original));
  });
}

// Recorded histories show few of the ways in which events can share a task.
test('whatever happened to a conversation of release 1, a replay gives the same commands and the same log', () => {
  fc.assert(replaysAlike(workflowCode()), { seed: SEED, numRuns: CONVERSATIONS });
});

test('one more promise between an event and its effect changes a replay', () => {
  const slower = workflowCode().replace('await resolveDoubt(', 'await 0; $&');
  expect(fc.check(replaysAlike(slower), { seed: SEED, numRuns: 2000, endOnFailure: true }).failed).toBe(true);
});
