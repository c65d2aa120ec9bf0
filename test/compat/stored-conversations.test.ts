import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { replayConversation } from 'steadyhand/testing';
import { beforeAll, describe, expect, test } from 'vitest';
import { fixture } from './release-1.ts';
import { resume } from './shop/resume.mjs';
import { shop } from './shop/shop.mjs';

/** States that release 1 carried, their segments, and what `resume` saw when release 1 itself went on from them. */
const stored = JSON.parse(gunzipSync(readFileSync(fixture('conversations.json.gz'))).toString());

describe('a state that release 1 carried answers the same queries, and ends in the same way', () => {
  let seen;
  beforeAll(async () => {
    seen = await resume(stored, process.env.STEADYHAND_TEST_ADDRESS);
  });

  test.each(Object.entries(stored.seen))('%s', (id, expected) => {
    // An approval that the state does not name yet gets a random id.
    const carried = JSON.stringify(stored.states);
    const answered = expected.answered.map((one) => (carried.includes(one) ? one : expect.any(String)));
    // A later release may add fields to what it writes, but none to what was written.
    expect(seen[id]).toMatchObject({ ...expected, answered });
    expect(seen[id].past).toEqual(expected.past);
  });
});

test('a recording of release 1 replays', async () => {
  const writes = [];
  const agent = shop({ commit: ({ tool, order }) => writes.push(`${tool} ${order}`) });
  await replayConversation(agent, fixture('recording.json'), { tools: 'real' });
  expect(writes).toEqual(['refund B2', 'wire C3']);
});
