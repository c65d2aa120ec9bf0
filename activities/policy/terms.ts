import { ApplicationFailure, activityInfo, CancelledFailure } from '@temporalio/activity';
import { ATTEMPT_FAILURES, type CallInput } from '../../contract/activities.ts';
import type { RejectedPlan, Terms } from '../../contract/plans.ts';
import { say } from '../../contract/sentences.ts';
import { isTooDeep, SIZES } from '../../contract/sizes.ts';
import type { Tool } from '../../definitions/tool.ts';
import { ToolError } from '../../definitions/tool-error.ts';
import type { Host } from '../host.ts';
import { digest, toJson } from '../json.ts';
import { SignInRequired, ToolSession } from '../tools/session.ts';

/** An attempt may look twice. If a lookup that hangs outlasted it, a write that never began would be in doubt. */
const SHARE_OF_TIMEOUT = 1 / 3;

/** Looks up the facts that an approval rests on. A definite no refuses the call, and any other failure is tried again. */
export async function lookUpTerms(
  host: Host,
  tool: Tool,
  call: CallInput,
  input: unknown,
): Promise<Terms | RejectedPlan> {
  const session = new ToolSession(host, tool, call);
  const refusal = (text: string, outcome: RejectedPlan['outcome']): RejectedPlan => ({
    kind: 'rejected',
    fingerprint: '',
    text,
    outcome,
    rule: { kind: 'terms' },
  });
  try {
    const timeoutMs = activityInfo().startToCloseTimeoutMs * SHARE_OF_TIMEOUT;
    const found = await session.use((context) => tool.terms?.(input, context), timeoutMs);
    const json = session.scrubber.text(toJson(found) ?? 'null');
    const value: unknown = JSON.parse(json);
    if (Buffer.byteLength(json) <= SIZES.termsBytes && !isTooDeep(value)) return { value, digest: digest(value) };
    session.logError('terms returned too much', new RangeError(`Keep terms under ${SIZES.termsBytes / 1024} KB.`));
    return refusal(say.uncheckable(tool.name), 'rejected');
  } catch (error) {
    if (error instanceof CancelledFailure) throw error;
    if (error instanceof ToolError && !error.retry && error.outcome === 'not_applied') {
      return refusal(
        (await session.errorText(error)).text,
        error instanceof SignInRequired ? 'sign_in_required' : 'error',
      );
    }
    session.logError('terms threw', error);
    throw ApplicationFailure.create({
      type: ATTEMPT_FAILURES.notApplied,
      message: say.termsMissing,
      category: 'BENIGN',
    });
  }
}
