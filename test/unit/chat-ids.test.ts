import fc from 'fast-check';
import { expect, test } from 'vitest';
import { latestBranch, nextBranchId } from '../../dist/server/auth/chat-ids.js';
import { hasId, messageIdOf, turnIdOf } from '../../dist/server/protocols/messages.js';

const user = { id: 'c-1' };

/** A chat with this many edits, whose oldest conversations are gone and whose newest are not yet in the search index. */
function chatWith({ edits, gone = 0, unlisted = 0 }) {
  const ids = ['first'];
  while (ids.length <= edits) ids.push(nextBranchId(user, ids.at(-1)));
  const kept = ids.slice(gone);
  const cost = { reads: 0, searches: 0 };
  const conversations = {
    async owner(id) {
      cost.reads++;
      return kept.includes(id) ? { id, status: id === ids.at(-1) ? 'idle' : 'closed' } : undefined;
    },
    async *idsStartingWith(prefix) {
      cost.searches++;
      yield* kept.slice(0, kept.length - unlisted).filter((id) => id.startsWith(prefix));
    },
  };
  return { caller: { user, client: { conversations } }, ids, cost };
}

test("a chat's id, and that of any of its forks, leads to the latest", async () => {
  const property = fc.asyncProperty(fc.nat(200), fc.nat(), fc.nat(), fc.nat(), async (edits, old, late, from) => {
    const gone = old % (edits + 1);
    const { caller, ids } = chatWith({ edits, gone, unlisted: late % (edits + 1 - gone) });
    expect((await latestBranch(caller, ids[from % ids.length])).id).toBe(ids.at(-1));
  });
  await fc.assert(property, { seed: 15 });
});

test('an open chat costs no search, and many edits cost few reads', async () => {
  const [plain, edited] = [chatWith({ edits: 0 }), chatWith({ edits: 200 })];
  for (const { caller } of [plain, edited]) await latestBranch(caller, 'first');
  expect([plain.cost, edited.cost.searches]).toEqual([{ reads: 2, searches: 0 }, 0]);
  expect(edited.cost.reads).toBeLessThan(30);
});

test("a turn is found by the page's id for its message, whatever that id is, and holds only plain characters", () => {
  const property = fc.property(
    fc.string({ unit: 'binary', maxLength: 80 }),
    fc.stringMatching(/^[\w-]{1,70}$/),
    (...ids) => {
      for (const id of ids) {
        const logged = { turnId: turnIdOf(user, { id, text: 'Pay', files: [] }), text: 'guarded' };
        expect(logged.turnId).toMatch(/^[\w.-]{1,90}$/);
        const names = [id, messageIdOf(logged.turnId), `user:${logged.turnId}`, `${id}x`];
        expect(names.map((name) => hasId(user, logged, name))).toEqual([true, true, true, false]);
      }
    },
  );
  fc.assert(property, { seed: 15 });
});
