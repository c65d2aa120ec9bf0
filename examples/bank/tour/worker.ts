// One worker process. The tour starts several, and kills most of them.
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { createWorker } from 'steadyhand/worker';
import config from '../steadyhand.config.ts';

Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { filter: { core: 'ERROR' } } } });
process.once('disconnect', () => process.exit());

const worker = await createWorker(config);
process.send?.('ready');
await worker.run();
process.exit();
