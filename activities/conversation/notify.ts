import { ApplicationFailure, activityInfo, log } from '@temporalio/activity';
import type { Activities } from '../../contract/activities.ts';
import { within } from '../hook-timeout.ts';
import type { Host } from '../host.ts';
import { Scrubber } from '../scrubbing.ts';

export const notifyActivity =
  ({ config }: Host): Activities['steadyhand.notify'] =>
  async (notice) => {
    const signal = AbortSignal.timeout(activityInfo().startToCloseTimeoutMs);
    try {
      await within(signal, () => config.notify?.(notice, { signal }));
    } catch (error) {
      log.error('The notifier threw', { noticeId: notice.id, error: new Scrubber().error(error) });
      throw ApplicationFailure.create({
        message: "The notifier failed. The worker's log says why.",
        category: 'BENIGN',
      });
    }
  };
