// One worker process. The tour starts several, and kills most of them.
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { createWorker } from 'steadyhand/worker';
import config from '../steadyhand.config.ts';

// After a crash, a query that waited may be refused and asked again. The SDK logs that as an error.
const logger = new DefaultLogger('ERROR', ({ message, meta }) => {
  if (!/this query waited for a worker/.test(meta?.error?.message)) console.error(message, meta);
});
Runtime.install({ logger, telemetryOptions: { logging: { filter: { core: 'ERROR' } } } });
process.once('disconnect', () => process.exit());

const worker = await createWorker(config);
process.send?.('ready');
await worker.run();
process.exit();
