import { ApplicationFailure } from '@temporalio/activity';
import type { Activities, CallInput } from '../../contract/activities.ts';
import { cut } from '../../contract/sizes.ts';
import type { Rule } from '../../definitions/approval-rule.ts';
import { ToolError } from '../../definitions/tool-error.ts';
import { withHeartbeat } from '../heartbeat.ts';
import type { Host } from '../host.ts';
import { isByUser, rulesFor } from './gate.ts';
import { prepare } from './recheck.ts';
import { ToolSession } from './session.ts';

const PREVIEW_CHARACTERS = 4_000;

function logAndFail(hook: string, session: ToolSession, error: unknown): never {
  session.logError(`${hook} threw`, error);
  throw ApplicationFailure.create({ message: `${hook} failed. The worker's log says why.`, category: 'BENIGN' });
}

/** Asks the backend what became of a write, by `reconcile`, or by the `cancel` that stops its job. */
export const findingActivity =
  (host: Host, name: 'reconcile' | 'cancel'): Activities['steadyhand.reconcile' | 'steadyhand.cancel'] =>
  (call) =>
    withHeartbeat(async () => {
      const prepared = await prepare(host, call);
      const hook = prepared?.tool[name];
      // "Unknown" from `cancel` would say that the job has been stopped.
      if (!hook && name === 'cancel') throw ApplicationFailure.nonRetryable('The tool no longer has a cancel hook.');
      if (!hook) return { status: 'unknown' };
      const session = new ToolSession(host, prepared.tool, call);
      const finding = await session
        .use((context) => hook(prepared.value, context))
        .catch((error: unknown) => logAndFail(name, session, error));
      if (finding?.status === 'applied') return { status: 'applied', ...(await session.keep(finding.result)) };
      return { status: finding?.status === 'not_applied' ? 'not_applied' : 'unknown' };
    });

/** Without a `reader`, the text is for everyone who decides the call. */
export async function describeCall(host: Host, call: CallInput, reader?: 'user' | 'staff') {
  const prepared = await prepare(host, call);
  if (!prepared?.asPlanned) return undefined;
  const { tool, value } = prepared;
  const applying = await rulesFor(tool, value, call.user, call.plan.terms?.value);
  // A user who confirms reads the preview, and a role's may hold what is only for staff.
  const userReads = reader === 'user' || call.plan.gate?.needs.includes('user') || call.plan.gate?.hasStaffPreview;
  const suits = (rule: Rule) => (reader === 'staff' ? !isByUser(rule) : isByUser(rule) || !userReads);
  const describe = [...applying, ...tool.rules].find((rule) => rule.describe && suits(rule))?.describe;
  if (!describe) return undefined;
  const session = new ToolSession(host, tool, call);
  const preview = await session
    .use((context) => describe(value, context), call.plan.timeoutMs)
    .catch((error: unknown) =>
      // A definite no, such as a slot that has gone, is just what an approver should know.
      error instanceof ToolError && !error.retry && error.outcome === 'not_applied'
        ? `This could not be previewed: ${error.message}`
        : logAndFail('approval.describe', session, error),
    );
  return cut(session.scrubber.forPeople(String(preview)), PREVIEW_CHARACTERS);
}

export const previewActivity =
  (host: Host): Activities['steadyhand.preview'] =>
  (call) =>
    withHeartbeat(() => describeCall(host, call, call.forStaff ? 'staff' : undefined));
