import { fileURLToPath } from 'node:url';
import { Client } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { steadyhandPlugin } from 'steadyhand/worker';
import { scheduleDigest } from './schedule.ts';
import config from './steadyhand.config.ts';
import type { Activities } from './workflows.ts';

const taskQueue = 'accounts';

const activities: Activities = {
  async publishDigest({ office, date, summary, chase }) {
    console.log(`Digest: ${JSON.stringify({ office, date, summary, chase })}`);
  },
};

const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
const worker = await Worker.create({
  connection,
  taskQueue,
  workflowsPath: fileURLToPath(new URL('workflows.ts', import.meta.url)),
  activities,
  plugins: [steadyhandPlugin(config)],
});
const { scheduleId } = await scheduleDigest(new Client({ connection }), 'north', taskQueue);
console.log(`To run it now: temporal schedule trigger --schedule-id ${scheduleId}`);
await worker.run();
await connection.close();
