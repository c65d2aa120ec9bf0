import { log } from '@temporalio/activity';
import type { Block } from '../../contract/content.ts';
import { findInexactNumber, findRoundedText, findUnsafeNumber, type InexactNumber } from '../../contract/numbers.ts';
import { MASK, mask } from '../../contract/paths.ts';
import type { CallPlan, Gate, PlannedCall, RejectedPlan } from '../../contract/plans.ts';
import { say } from '../../contract/sentences.ts';
import { cut, isTooDeep, jsonBytes, SIZES } from '../../contract/sizes.ts';
import { tag } from '../../contract/tags.ts';
import type { User } from '../../contract/user.ts';
import type { Rule } from '../../definitions/approval-rule.ts';
import type { LoadedAgent } from '../../definitions/catalog.ts';
import type { Tool } from '../../definitions/tool.ts';
import { withHookTimeout } from '../hook-timeout.ts';
import { digest, toJson } from '../json.ts';
import { Scrubber } from '../scrubbing.ts';
import { findInvented, type Results } from './provenance.ts';

export interface Planning {
  agent: LoadedAgent | undefined;
  user: User;
  seed: string;
  results: Results;
}

const TOO_DEEP: RejectedPlan = {
  kind: 'rejected',
  fingerprint: '',
  text: say.argumentsTooDeep(SIZES.jsonDepth),
  problem: `the arguments are nested more than ${SIZES.jsonDepth} levels deep`,
};

interface AskedCall extends Omit<PlannedCall, 'plan'> {
  /** A number in the arguments that parsing has changed. */
  inexact?: InexactNumber;
}

export function isAvailable(tool: Tool, user: User): boolean {
  try {
    return tool.availableTo === undefined || tool.availableTo(user) === true;
  } catch (error) {
    log.warn('availableTo threw, so the tool is withheld', { tool: tool.name, error: new Scrubber().error(error) });
    return false;
  }
}

export const findTool = (agent: LoadedAgent | undefined, name: string, user: User): Tool | undefined =>
  agent?.tools.find((tool) => tool.name === name && isAvailable(tool, user));

export const sourcesTag = ({ sources }: Tool): string | undefined =>
  Object.keys(sources).length > 0 ? tag(JSON.stringify(sources)) : undefined;

/** The rules that apply. One that throws, hangs or gives no clear "no" applies. */
export async function rulesFor(tool: Tool, input: unknown, user: User): Promise<Rule[]> {
  const verdicts = await Promise.all(
    tool.rules.map(({ when }) =>
      withHookTimeout(() => when?.(input, { user })).catch((error: unknown) => {
        log.warn('approval.when threw, so the call is gated', {
          tool: tool.name,
          error: Scrubber.for(tool, input).error(error),
        });
      }),
    ),
  );
  return tool.rules.filter((_, index) => verdicts[index] !== false);
}

export const isByUser = ({ need }: Rule): boolean => need === 'user';

function gateOf(tool: Tool, rules: Rule[]): Gate | undefined {
  if (rules.length === 0) return undefined;
  const isShared = rules.some(isByUser) && !rules.every(isByUser);
  const reminders = rules.flatMap((rule) => rule.remindEveryMs ?? []);
  return {
    needs: rules.map((rule) => rule.need),
    expiresInMs: Math.min(...rules.map((rule) => rule.expiresInMs)),
    remindEveryMs: reminders.length > 0 ? Math.min(...reminders) : undefined,
    background: rules.some((rule) => rule.background) || undefined,
    hasPreview: tool.rules.some((rule) => rule.describe) || undefined,
    hasStaffPreview: (isShared && tool.rules.some((rule) => rule.describe && !isByUser(rule))) || undefined,
  };
}

/** Shaped as a version 4 UUID, which is what many backends insist on. */
export const asUuid = (hex: string): string => hex.replace(/(.{8})(.{4}).(.{3}).(.{3})(.{12})/, '$1-$2-4$3-8$4-$5');

async function parse(tool: Tool, input: unknown, user: User) {
  const parsed = await tool.schema.parse(input);
  if ('problem' in parsed) return parsed;
  const key = tool.key?.(parsed.value, { user });
  if (tool.key && (typeof key !== 'string' || key === '')) throw new TypeError('key must return a non-empty string.');
  // A business key may be made of secret arguments, and it travels to operators and logs.
  return { ...parsed, key: key && (tool.secret.length > 0 || key.length > SIZES.idBytes ? digest(key) : key) };
}

/** Decides from the current definitions whether and how a call may run. */
export async function planCall(call: AskedCall, planning: Planning): Promise<CallPlan> {
  const { agent, user, seed, results } = planning;
  const tool = findTool(agent, call.tool, user);
  const declared = agent?.tools.find(({ name }) => name === call.tool)?.secret;
  const secret = declared?.length ? declared : undefined;
  if (isTooDeep(call.input)) return { ...TOO_DEEP, secret, declared: declared !== undefined };
  const reject = (text: string): RejectedPlan => ({
    kind: 'rejected',
    fingerprint: digest(call.tool, call.input),
    text,
    secret,
    declared: declared !== undefined,
  });
  if (!tool) return reject(say.unknownTool(call.tool));
  if (call.inexact) {
    const { path, written } = call.inexact;
    return reject(say.inexactNumber(tool.name, cut(path, 200), secret ? undefined : written && cut(written, 100)));
  }

  const parsed = await withHookTimeout(() => parse(tool, call.input, user)).catch((error: unknown) => {
    log.error('The schema or key threw', { tool: tool.name, error: Scrubber.for(tool, call.input).error(error) });
  });
  if (!parsed) return reject(say.uncheckable(tool.name));
  if ('problem' in parsed) return { ...reject(say.badArguments(tool.name, parsed.problem)), problem: parsed.problem };
  const { value, key } = parsed;
  const rounded = findRoundedText(value, call.input);
  if (rounded) {
    const problem = `${tool.name} would round ${cut(rounded.path, 200)}, which has more digits than a number can hold.`;
    return { ...reject(say.roundedByTool(tool.name, cut(rounded.path, 200))), problem };
  }
  const asJson: unknown = JSON.parse(toJson(value) ?? 'null');
  if (isTooDeep(asJson)) return { ...reject(TOO_DEEP.text), problem: TOO_DEEP.problem };
  const invented = await findInvented({ given: call.input, parsed: asJson }, tool.sources, results);
  if (invented) {
    const shown = secret ? MASK : cut(JSON.stringify(invented.value), 100);
    return reject(say.inventedId(tool.name, invented.path, shown, invented.tools));
  }

  const fingerprint = digest(tool.name, value);
  const asked = digest(tool.name, call.input);
  // The key is shown to operators, and a short secret could be guessed from a hash of it.
  const ofCall = [seed, tool.name, mask(call.input, secret), (tool.repeatable || secret) && call.id];
  const identity = key === undefined ? ofCall : [user.tenant, user.id, tool.name, key];
  return {
    kind: 'run',
    fingerprint,
    asked: asked === fingerprint ? undefined : asked,
    parsed: digest(asJson) === digest(call.input) ? undefined : asJson,
    effect: tool.effect,
    timeoutMs: tool.timeoutMs,
    retry: tool.retry,
    gate: gateOf(tool, await rulesFor(tool, value, user)),
    idempotencyKey: tool.effect === 'read' ? undefined : asUuid(digest(identity)),
    key,
    settleTimeMs: tool.reconcile && tool.settleTimeMs,
    secret,
    sources: sourcesTag(tool),
    taskQueue: tool.taskQueue,
    alone: tool.alone,
    repeatable: tool.repeatable,
    poll: tool.poll,
    subAgent: tool.subAgent?.name,
  };
}

/** Plans the calls of one reply. Those past its limits are turned away without their arguments, which may be huge. */
export function planCalls(
  blocks: Block[],
  planning: Planning,
  writtenArguments: ReadonlyMap<unknown, string>,
): Promise<PlannedCall[]> {
  let bytes = 0;
  return Promise.all(
    blocks.map(async (block, index): Promise<PlannedCall> => {
      const call = { id: String(block.id), tool: cut(String(block.name), 128), input: block.input };
      const turnAway = (text: string): PlannedCall => ({
        ...call,
        input: null,
        plan: { kind: 'rejected', fingerprint: '', text },
      });
      if (index >= SIZES.callsPerReply) return turnAway(say.tooManyCalls(SIZES.callsPerReply));
      if (isTooDeep(call.input)) return { ...call, input: null, plan: await planCall(call, planning) };
      const size = jsonBytes(call.input);
      if (bytes + size > SIZES.argumentBytesPerReply)
        return turnAway(say.argumentsTooLarge(SIZES.argumentBytesPerReply / 1024));
      bytes += size;
      // A call from code execution arrives whole, so its text is not at hand.
      const written = writtenArguments.get(block.input);
      const inexact = written ? findInexactNumber(written) : findUnsafeNumber(call.input);
      return { ...call, plan: await planCall({ ...call, inexact }, planning) };
    }),
  );
}
