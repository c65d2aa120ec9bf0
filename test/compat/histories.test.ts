import { DefaultLogger, Runtime } from '@temporalio/worker';
import { beforeAll, describe, expect, test } from 'vitest';
import { recordedHistories } from './histories.ts';
import { replay, tappedBundle } from './replay.ts';

const ACTIVITIES = ['model', 'tool', 'compact', 'plan', 'preview', 'reconcile', 'notify', 'seal', 'recall', 'release'];

describe.skipIf(process.env.RECORD)('recorded histories', () => {
  let code;
  let histories;
  beforeAll(async () => {
    Runtime.install({
      logger: new DefaultLogger('ERROR'),
      telemetryOptions: { logging: { filter: { core: 'ERROR' }, forward: {} } },
    });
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
  });

  test('a changed sentence passes the replay check of Temporal, and changes the log', async () => {
    const sentence = 'the approver denied it.';
    const denied = histories.find(({ log, paths }) => JSON.stringify(log).includes(sentence) && !/carried/.test(paths));
    const [{ error, log }] = await replay(code.replace(sentence, 'the approver said no.'), [denied]);
    expect(error).toBeUndefined();
    expect(log).toHaveLength(denied.log.length);
    expect(log).not.toEqual(denied.log);
  });

  test.for(['first', 'last'])(
    'a history whose %s task the workflow would not have made does not replay',
    async (which) => {
      const isSchedule = (event) => event.activityTaskScheduledEventAttributes;
      const altered = (await recordedHistories()).find(({ history }) => history.events.filter(isSchedule).length > 2);
      const { events } = altered.history;
      const index = which === 'first' ? events.findIndex(isSchedule) : events.findLastIndex(isSchedule);
      isSchedule(events[index]).activityType.name = 'something.else';
      if (which === 'last') events.length = index + 1;
      expect(await replay(code, [altered])).toMatchObject([{ error: expect.stringMatching(/nondeterminism/i) }]);
    },
  );
});
