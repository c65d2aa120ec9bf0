import { type Client, ScheduleAlreadyRunning, type ScheduleHandle } from '@temporalio/client';
import type { morningDigest } from './workflows.ts';

/** Creates an office's schedule, unless it is there already. */
export async function scheduleDigest(client: Client, office: string, taskQueue: string): Promise<ScheduleHandle> {
  const scheduleId = `morning-digest-${office}`;
  try {
    return await client.schedule.create<typeof morningDigest>({
      scheduleId,
      spec: { cronExpressions: ['0 7 * * MON-FRI'], timezone: 'UTC' },
      action: { type: 'startWorkflow', workflowType: 'morningDigest', args: [office], taskQueue },
      // A run that still waits for people is not joined by a second one.
      policies: { overlap: 'SKIP' },
    });
  } catch (error) {
    if (error instanceof ScheduleAlreadyRunning) return client.schedule.getHandle(scheduleId);
    throw error;
  }
}
