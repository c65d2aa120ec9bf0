// The process that runs one version of the config. Ending it is the only sure way to be rid of that version's modules,
// timers and connections. It loads the SDKs while it waits, so that a reload costs only the config.
import { SteadyhandError } from '../../contract/errors.ts';
import { scriptedClaude } from '../../testing/scripted-claude.ts';
import { defaultModelClient } from '../../workers/host.ts';
import { loadEnvFile } from '../env-file.ts';
import { CommandError, EXIT, messageOf } from '../failure.ts';
import { type LoadedConfig, loadConfig } from '../load-config.ts';
import { warn } from '../output.ts';
import { prepareWorker, runUntil } from '../run-worker.ts';
import { startDevApi } from './api.ts';
import { filesBehind, placeOf, trackImports } from './imports.ts';
import type { Assignment, Order, Report } from './messages.ts';
import { devRecord, fillDevRecord } from './record.ts';
import { refreshConversations } from './refresh.ts';
import { scriptedReply } from './scripted-model.ts';

const report = (message: Report) => new Promise((sent) => process.send?.(message, undefined, undefined, sent));

const ordered = <Type extends Order['type']>(type: Type) =>
  new Promise<Extract<Order, { type: Type }>>((resolve) => {
    process.on('message', (order: Extract<Order, { type: Type }>) => order.type === type && resolve(order));
  });

async function modelFor({ anthropic }: LoadedConfig, { scripted }: Assignment['options']) {
  const real = scripted ? undefined : (anthropic ?? (await defaultModelClient().catch(() => undefined)));
  if (real) return { anthropic: real, scripted: false };
  return { anthropic: (await scriptedClaude(scriptedReply, { record: false, strict: false })).client, scripted: true };
}

async function runConfig({ options, temporal, uiUrl, workflowBundle, isFirst, hasHistory }: Assignment): Promise<void> {
  const [run, refresh, stop] = [ordered('run'), ordered('refresh'), ordered('stop')];
  const problems = loadEnvFile();
  // The command has printed these once already.
  if (!isFirst) for (const problem of problems) warn('invalid_settings', problem, options);
  const reportFiles = trackImports((files) => void report({ type: 'files', files }));
  const loaded = await loadConfig(options).finally(reportFiles);
  const { record, isNew } = await devRecord(loaded, options);
  const config = { ...loaded.config, record: record ?? false } as const;
  const { anthropic, scripted } = await modelFor(loaded, options);
  const api = await startDevApi({ ...loaded, config }, { temporal, uiUrl, user: options.user });
  const { directory } = loaded;
  const worker = await prepareWorker({ ...config, directory, anthropic, temporal, workflowBundle }, options);
  const agents = config.agents.map(({ name }) => name);
  await report({ type: 'loaded', port: Number(new URL(api.url).port), agents, scripted, record: record?.location });

  await run;
  // A record that exists may never have been filled. A reload can also bring the first record.
  if (record && (isFirst ? hasHistory : isNew)) void fillDevRecord(record, temporal, options);
  void refresh.then(async ({ known }) =>
    report({ type: 'refreshed', ...(await refreshConversations(config.agents, known, temporal, options)) }),
  );
  await runUntil(
    worker,
    stop.then(() => undefined),
    () => void report({ type: 'stopping' }),
  );
  await api.close();
  await record?.close();
}

// A terminal signals the whole process group, and the command decides when this process stops.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => undefined);
process.on('disconnect', () => process.exit(EXIT.failed));

try {
  const [assignment] = await Promise.all([ordered('load'), report({ type: 'waiting' })]);
  await runConfig(assignment);
  process.exit();
} catch (error) {
  if (process.env.STEADYHAND_DEBUG) console.error(error);
  const code = error instanceof SteadyhandError || error instanceof CommandError ? error.code : 'failed';
  const place = placeOf(error);
  await report({ type: 'files', files: filesBehind(error) });
  await report({ type: 'failed', code, message: `${messageOf(error).trim()}${place ? `\n  at ${place}` : ''}` });
  process.exit(EXIT.failed);
}
