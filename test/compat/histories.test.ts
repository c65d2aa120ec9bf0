import { beforeAll, describe, expect, test } from 'vitest';
import { recordedHistories } from './histories.ts';
import { collectFailedTasks, replay, tappedBundle } from './replay.ts';

const ACTIVITIES = ['model', 'tool', 'compact', 'plan', 'preview', 'reconcile', 'notify', 'seal', 'recall', 'release'];

describe.skipIf(process.env.RECORD)('recorded histories', () => {
  let code;
  let histories;
  let failedTasks;
  beforeAll(async () => {
    failedTasks = collectFailedTasks();
    [code, histories] = await Promise.all([tappedBundle(), recordedHistories()]);
  });

  test('each replays to the log that was saved with it', async () => {
    const paths = new Set(histories.flatMap((one) => one.paths));
    for (const name of ACTIVITIES) expect(paths).toContain(`activityTaskCompleted steadyhand.${name}`);
    const results = await replay(code, histories);
    expect(results).toHaveLength(histories.length);
    for (const [index, { name, log }] of histories.entries()) {
      expect(results[index], name).toEqual({ name, error: undefined, log });
    }
    expect(failedTasks).toEqual([]);
  });

  test('a changed sentence passes the replay check of Temporal, and changes the log', async () => {
    const sentence = 'the approver denied it.';
    const denied = histories.find(({ log, paths }) => JSON.stringify(log).includes(sentence) && !/carried/.test(paths));
    const [{ error, log }] = await replay(code.replace(sentence, 'the approver said no.'), [denied]);
    expect(error).toBeUndefined();
    expect(log).toHaveLength(denied.log.length);
    expect(log).not.toEqual(denied.log);
  });

  test('a history that the workflow would not have made does not replay', async () => {
    const altered = (await recordedHistories()).find((one) =>
      one.paths.includes('activityTaskCompleted steadyhand.model'),
    );
    const scheduled = altered.history.events.find((event) => event.activityTaskScheduledEventAttributes);
    scheduled.activityTaskScheduledEventAttributes.activityType.name = 'something.else';
    expect(await replay(code, [altered])).toMatchObject([{ error: expect.stringMatching(/nondeterminism/i) }]);
    await expect.poll(() => failedTasks).toEqual([expect.stringMatching(/nondeterminism/i)]);
  });
});
