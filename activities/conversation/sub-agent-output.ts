import { WorkflowFailedError } from '@temporalio/client';
import type { Activities } from '../../contract/activities.ts';
import { explain, hasCode } from '../../temporal/failures.ts';
import { type Host, temporalOf } from '../host.ts';
import { isOpenActivity } from './sealing.ts';

/** A sub-agent signals its end just before it ends, so this waits a little. */
const WAIT_MS = 5_000;

export const outputOfActivity =
  (host: Host): Activities['steadyhand.outputOf'] =>
  async (id) => {
    const { client, settings } = temporalOf(host);
    try {
      return { output: await client.withDeadline(Date.now() + WAIT_MS, () => client.workflow.getHandle(id).result()) };
    } catch (error) {
      if (await isOpenActivity(host)(id)) return 'running';
      if (error instanceof WorkflowFailedError || hasCode(explain(error, settings, id), 'not_found')) return {};
      throw error;
    }
  };
