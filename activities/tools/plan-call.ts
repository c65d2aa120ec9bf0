import { log } from '@temporalio/activity';
import type { Block } from '../../contract/content.ts';
import { findInexactNumber, findRoundedText, findUnsafeNumber, type InexactNumber } from '../../contract/numbers.ts';
import { MASK, mask } from '../../contract/paths.ts';
import type { CallPlan, PlannedCall, RejectedPlan, Terms } from '../../contract/plans.ts';
import { say } from '../../contract/sentences.ts';
import { cut, isTooDeep, jsonBytes, SIZES } from '../../contract/sizes.ts';
import { tag } from '../../contract/tags.ts';
import type { User } from '../../contract/user.ts';
import type { LoadedAgent } from '../../definitions/catalog.ts';
import type { Guard } from '../../definitions/guard.ts';
import type { Source } from '../../definitions/sources.ts';
import type { Tool } from '../../definitions/tool.ts';
import { withHookTimeout } from '../hook-timeout.ts';
import { asUuid, digest, toJson } from '../json.ts';
import { ledgerOf, type Spender } from '../policy/allowances.ts';
import { readsUntrusted } from '../policy/untrusted.ts';
import { Scrubber } from '../scrubbing.ts';
import { addedRules, gateOf, rulesFor } from './gate.ts';
import { originsOf } from './origins.ts';
import type { Past } from './past.ts';
import { findInvented } from './provenance.ts';

export interface Planning {
  agent: LoadedAgent | undefined;
  user: User;
  seed: string;
  past: Past;
  spender: Spender;
  guards?: Guard[];
  /** The untrusted tools that the model had read when it asked. */
  untrusted?: string[];
  /** Given where the tool's own code may run. Elsewhere the terms are left for later. */
  lookUpTerms?(tool: Tool, input: unknown): Promise<Terms | RejectedPlan>;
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
  mayBeLocal?: boolean;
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

function sourcesRefusal(tool: string, path: string, value: string, sources: readonly Source[]): string {
  if (sources.every((source) => typeof source === 'string')) return say.inventedId(tool, path, value, sources);
  const named = (source: Source) =>
    typeof source === 'string'
      ? source
      : 'tool' in source
        ? `the field ${source.path} of ${source.tool}`
        : "the user's own words";
  return say.notFromSources(tool, path, value, sources.map(named));
}

/** Approvers are told where values came from if outsiders could have supplied them. */
export const showsOrigins = (agent: LoadedAgent, tool: Tool, untrusted: string[] | undefined): boolean =>
  untrusted !== undefined ||
  readsUntrusted(agent) ||
  Object.values(tool.sources).some((sources) => sources.some((source) => typeof source !== 'string'));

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
  const { agent, user, seed, past, untrusted } = planning;
  const tool = findTool(agent, call.tool, user);
  const declared = agent?.tools.find(({ name }) => name === call.tool)?.secret;
  const secret = declared?.length ? declared : undefined;
  const isRead = tool?.effect === 'read' || undefined;
  if (isTooDeep(call.input)) return { ...TOO_DEEP, secret, declared: declared !== undefined, isRead };
  const reject = (text: string): RejectedPlan => ({
    kind: 'rejected',
    fingerprint: digest(call.tool, call.input),
    text,
    secret,
    declared: declared !== undefined,
    isRead,
  });
  if (!tool || !agent) return reject(say.unknownTool(call.tool));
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
  const invented = await findInvented({ given: call.input, parsed: asJson }, tool.sources, past);
  if (invented) {
    const shown = secret ? MASK : cut(JSON.stringify(invented.value), 100);
    return { ...reject(sourcesRefusal(tool.name, invented.path, shown, invented.sources)), rule: { kind: 'sources' } };
  }
  const added = await addedRules(tool, value, planning);
  if (!Array.isArray(added)) return { ...reject(added.text), rule: added.rule };
  const terms = tool.terms && (await planning.lookUpTerms?.(tool, value));
  if (terms && 'kind' in terms) return { ...reject(terms.text), outcome: terms.outcome, rule: terms.rule };
  const gate = tool.terms && !terms ? undefined : gateOf(tool, await rulesFor(tool, value, user, terms?.value), added);
  if (gate && showsOrigins(agent, tool, untrusted))
    gate.origins = await originsOf(secret ? call.input : asJson, tool.secret, agent, past);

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
    gate,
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
    hasTerms: tool.terms && true,
    terms,
    ...(tool.spends.length > 0 && {
      spends: tool.spends.map(({ budget }) => ledgerOf(budget, planning.spender)),
      // Two calls with one business key share an idempotency key, and each must count.
      reservationKey: digest(identity, planning.spender.rootId, seed, call.id),
    }),
    local: (tool.local && call.mayBeLocal) || undefined,
    waitsFor: tool.answering?.kind,
    canCancel: tool.cancel && true,
    untrusted: tool.untrusted || undefined,
    afterUntrusted: untrusted,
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
      return { ...call, plan: await planCall({ ...call, inexact, mayBeLocal: index < SIZES.localCalls }, planning) };
    }),
  );
}
