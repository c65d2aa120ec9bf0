import type { Activities, CallInput, CheckedCompletion } from '../../contract/activities.ts';
import { cut } from '../../contract/sizes.ts';
import type { Tool } from '../../definitions/tool.ts';
import { ToolError } from '../../definitions/tool-error.ts';
import { withHeartbeat } from '../heartbeat.ts';
import { withHookTimeout } from '../hook-timeout.ts';
import type { Host } from '../host.ts';
import { guardsOf, guardText } from '../policy/guards.ts';
import { prepare } from './recheck.ts';
import { ToolSession } from './session.ts';

const DETAIL_CHARACTERS = 2_000;

const invalid = (detail: string): CheckedCompletion => ({ outcome: 'invalid', detail: cut(detail, DETAIL_CHARACTERS) });

/** What the user types passes the guards on messages, whether it comes as a message or as an answer. */
async function guardAnswer(host: Host, call: CallInput, tool: Tool | undefined, given: unknown) {
  if (tool?.answering?.kind !== 'question') return { value: given };
  const { user, agent, guardedBy = [] } = call;
  // A sub-agent's question is answered by the user of the agents above it.
  const guards = new Set([...guardedBy, agent].flatMap((name) => guardsOf(host.catalog, { agent: name })));
  const verdict = await guardText([...guards], { point: 'message', user }, String(given));
  return 'blocked' in verdict ? { problem: verdict.blocked } : { value: verdict.text, rule: verdict.rule };
}

/** Checks a completion, and makes of it what the model reads, as if the tool had returned or thrown it. */
export const completeActivity =
  (host: Host): Activities['steadyhand.complete'] =>
  ({ result, error, ...call }) =>
    withHeartbeat(async () => {
      const prepared = await prepare(host, call);
      // A job's outcome counts even if its tool has since changed, or is no longer offered to this user.
      const tool = prepared?.tool ?? host.catalog.agents.get(call.agent)?.tools.find(({ name }) => name === call.tool);
      if (!tool) throw new Error(`This worker lacks the tool "${call.tool}". Add it to the agent "${call.agent}".`);
      const answering = call.plan.waitsFor && tool.answering;
      if (call.plan.waitsFor && !(answering && prepared)) return invalid('This can no longer be answered.');
      const checked: Awaited<ReturnType<NonNullable<Tool['answering']>['check']>> =
        answering && error === undefined
          ? await withHookTimeout(() => answering.check(result, prepared?.value))
          : { value: error ?? result };
      if ('problem' in checked) return invalid(checked.problem);
      const guarded = await guardAnswer(host, call, answering && tool, checked.value);
      if (guarded.problem !== undefined) return invalid(guarded.problem);
      const session = new ToolSession(host, tool, call);
      if (error !== undefined) {
        const { text, rule = guarded.rule } = await session.errorText(new ToolError(String(guarded.value)));
        return { outcome: 'error', content: text, rule };
      }
      const { content, rule = guarded.rule } = await session.keep(guarded.value);
      return { outcome: 'ok', content, rule, typedByUser: checked.typedByUser };
    });
