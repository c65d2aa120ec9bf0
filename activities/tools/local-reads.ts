import { setMaxListeners } from 'node:events';
import { asyncLocalStorage, Context } from '@temporalio/activity';
import type { Activities, AttemptInput, AttemptResult } from '../../contract/activities.ts';
import { within } from '../hook-timeout.ts';
import type { Host } from '../host.ts';
import { tracedAttempt } from '../telemetry.ts';
import { runTool } from './attempt.ts';
import { prepare, stillHolds } from './recheck.ts';

/** The workflow takes no signal or query meanwhile. */
const LOCAL_MS = 1_000;

/** Planning again may query the workflow, which is waiting for this. So that is left to the call's own activity. */
async function attempt(host: Host, call: AttemptInput): Promise<AttemptResult> {
  const deadline = Date.now() + Math.min(LOCAL_MS, call.plan.timeoutMs);
  const prepared = await prepare(host, call);
  if (!prepared?.tool.local || !(await stillHolds(host, prepared, call))) throw new Error('The tool has changed.');
  const result = await runTool(host, call, prepared, deadline);
  return result.kind === 'ok' ? { ...result, cachedAs: host.contexts.keep(result.content) } : result;
}

export function readLocallyActivity(host: Host): Activities['steadyhand.readLocally'] {
  const traced = tracedAttempt((call) => attempt(host, call));
  // Each call gets a context of its own, so that a stray error is logged for the tool that left it.
  const apart = (call: AttemptInput) => asyncLocalStorage.run(Object.create(Context.current()), traced, call);
  return (calls) => {
    // Checks and guards have longer timeouts of their own.
    const signal = AbortSignal.timeout(LOCAL_MS * 2);
    setMaxListeners(calls.length + 1, signal);
    return Promise.all(calls.map((call) => within(signal, () => apart(call)).catch(() => null)));
  };
}
