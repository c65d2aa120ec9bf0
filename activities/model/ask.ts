import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { cancellationSignal, log } from '@temporalio/activity';
import type { Activities, Draft, ModelInput, ModelOutcome, Reply } from '../../contract/activities.ts';
import { trackServerCalls } from '../../contract/amendments.ts';
import { type Block, isAttachment, textOf, withBlanks } from '../../contract/content.ts';
import type { Amendment } from '../../contract/log.ts';
import { findInexactNumber } from '../../contract/numbers.ts';
import { CALL_NO_MORE, say } from '../../contract/sentences.ts';
import { cut, isTooDeep, SIZES } from '../../contract/sizes.ts';
import type { LoadedAgent } from '../../definitions/catalog.ts';
import { isPlainValue } from '../../definitions/schema/plain-output.ts';
import { holdContent } from '../../temporal/attachments.ts';
import { withHookTimeout } from '../hook-timeout.ts';
import { currentRun, type Host, temporalOf } from '../host.ts';
import { toJson } from '../json.ts';
import { guardReply } from '../policy/guard-reply.ts';
import { guardsOf } from '../policy/guards.ts';
import { withinDollarLimits } from '../policy/model-dollars.ts';
import { untrustedRead } from '../policy/untrusted.ts';
import { Past } from '../tools/past.ts';
import { refusePaused } from '../tools/pauses.ts';
import { planCalls } from '../tools/plan-call.ts';
import { spenderOf } from '../tools/recheck.ts';
import { type Choice, chooseFor } from './choice.ts';
import type { ModelContext } from './context-cache.ts';
import { contextTokensAfter, isFull } from './context-size.ts';
import type { Rejection } from './errors.ts';
import { withoutDeepNesting } from './nesting.ts';
import { partialTextFor } from './partial-text.ts';
import { applyAmendment, failureKindOf, preparationsFor, repairsFor } from './repairs.ts';
import { blanksIn, isCall, type KeptReply, readReply } from './reply.ts';
import { buildRequest, maxTokensFor } from './request.ts';
import { type SpendMeter, withSpendMeter } from './spend.ts';
import { type Response, send } from './stream.ts';

interface Round extends Choice {
  host: Host;
  input: ModelInput;
  context: ModelContext;
  meter: SpendMeter;
}

const MAX_CUT_OFFS = 2;
/** About two minutes in all. */
const STORAGE_WAITS_MS = [100, 400, 1_500, 5_000, 15_000, 30_000, 60_000];

/**
 * `tool_choice: none` loses the cached messages, so a turn is summed up without it where that is as safe: the model
 * has just been told to stop, and has no tool that the API would run by itself.
 */
function canSumUpFromCache({ agent, context: { transcript } }: Round): boolean {
  const hasServerTools = transcript.setup?.tools.some((tool) => !('input_schema' in tool));
  if (agent.cache === false || hasServerTools || agent.request?.mcp_servers) return false;
  return JSON.stringify(transcript.lines.at(-1)?.content ?? '').includes(CALL_NO_MORE);
}

/** No call of a summing-up is run, so such a reply says nothing. */
function hasOnlyCalls(answer: Response | Rejection): boolean {
  const content = answer.kind === 'response' ? (answer.message.content as unknown as Block[]) : [];
  return content.some(isCall) && textOf(content).trim() === '';
}

async function sendAndRepair(round: Round): Promise<{ answer: Response | Rejection; amendments?: Amendment[] }> {
  const { client, agent, input, meter } = round;
  const { transcript } = round.context;
  const { sumUp, cutOffs, cursor } = input;
  let noCalls = sumUp && !canSumUpFromCache(round);
  const request = (model: string) =>
    buildRequest(agent, transcript, { model, messages: transcript.messages, noCalls, cutOffs });
  // An answer that must fit a schema is shown only once it has been checked.
  const onDraft = (draft: Draft) =>
    meter.partialText?.show({ ...draft, text: agent.output ? '' : draft.text, seq: cursor.to });
  const applied = preparationsFor(transcript).flatMap((due) => applyAmendment(transcript, due, cursor.to));
  const isNew = (repair: Amendment) => !applied.some((earlier) => isDeepStrictEqual(earlier, repair));
  for (;;) {
    const answer = await send({ client, agent, meter, request, onDraft });
    if (sumUp && !noCalls && hasOnlyCalls(answer)) {
      noCalls = true;
    } else if (failureKindOf(answer)) {
      const repair = repairsFor(answer, transcript, input).find(isNew);
      if (!repair) return { answer };
      applied.push(...applyAmendment(transcript, repair, cursor.to));
    } else {
      return { answer, amendments: applied.length > 0 ? applied : undefined };
    }
  }
}

async function checkOutput({ output }: LoadedAgent, text: string): Promise<Reply['output']> {
  if (!output) return undefined;
  if (text.length > SIZES.answerCharacters) return { problem: `it is over ${SIZES.answerCharacters} characters` };
  const tooDeep = { problem: `it is nested more than ${SIZES.jsonDepth} levels deep` };
  return withHookTimeout(async () => {
    const given: unknown = JSON.parse(text);
    if (isTooDeep(given)) return tooDeep;
    const inexact = findInexactNumber(text);
    if (inexact) return { problem: say.inexactOutput(inexact.path) };
    const parsed = await output.schema.parse(given);
    // A transform can nest deeper than what it was given.
    return 'value' in parsed && isTooDeep(JSON.parse(toJson(parsed.value) ?? 'null')) ? tooDeep : parsed;
  }).catch(() => ({ problem: 'it is not valid JSON' }));
}

/** Failing the attempt would buy the reply again, so a step that needs Temporal is tried for a while first. */
async function withStorageRetries<T>(step: () => Promise<T>): Promise<T> {
  for (const waitMs of STORAGE_WAITS_MS) {
    try {
      return await step();
    } catch (error) {
      log.warn('A reply could not be stored yet', { error: String(error), waitMs });
      const signal = cancellationSignal();
      await sleep(waitMs, undefined, { signal }).catch(() => signal.throwIfAborted());
    }
  }
  return step();
}

async function toReply(round: Round, response: Response, { stop, content: given }: KeptReply): Promise<ModelOutcome> {
  const { host, agent, input, context } = round;
  const { message, writtenArguments } = response;
  const { container } = message;
  const temporal = temporalOf(host);
  const guards = guardsOf(host.catalog, input);
  const words = await guardReply(agent, input.user, { content: withoutDeepNesting(given), blanks: blanksIn(message) });
  if ('blocked' in words) return { kind: 'blocked', rule: words.rule, text: words.blocked };
  const { content, blanks, rule } = words;
  const held = await withStorageRetries(() => holdContent(temporal, currentRun().id, content));
  const where = { rootId: input.rootId, known: context.entries, before: input.cursor.from, reply: given };
  const untrusted = await withStorageRetries(() => untrustedRead(temporal, round, given));
  const planning = { agent, user: input.user, seed: input.seed, spender: spenderOf(host, input), guards, untrusted };
  const plan = () =>
    planCalls(given.filter(isCall), { ...planning, past: new Past(temporal, currentRun(), where) }, writtenArguments);
  const text = withBlanks(textOf(content), blanks);
  const output = stop === 'answer' ? await checkOutput(agent, text) : undefined;
  const openServerCalls = new Set(context.transcript.openServerCalls);
  trackServerCalls(openServerCalls, content);
  const readable = !isAttachment(held) && text === textOf(content);
  return {
    kind: 'reply',
    stop,
    content: held,
    text: readable || stop === 'calls' ? undefined : cut(text, SIZES.answerCharacters),
    blanks,
    model: message.model,
    contextTokens: contextTokensAfter(context.transcript, response, content),
    container: container ? { id: container.id, expiresAt: container.expires_at } : undefined,
    // Calls are planned as they were given: one whose arguments were left out of `content` must not run without them.
    calls: await refusePaused(host, input, await withStorageRetries(plan)),
    serverCallOpen: openServerCalls.size > 0 || undefined,
    rule,
    untrusted,
    plainOutput: untrusted && output && 'value' in output && isPlainValue(output.value, agent.output?.schema.json),
    hidesThinking: agent.guards?.some((guard) => guard.answer) || undefined,
    output,
    rejected: (output && 'problem' in output) || undefined,
  };
}

async function toOutcome(round: Round, answer: Response | Rejection): Promise<ModelOutcome> {
  if (answer.kind === 'too_long' || answer.kind === 'too_large') return { kind: 'context_full', certain: true };
  if (answer.kind !== 'response') {
    return { ...answer, kind: 'failed', blameContent: answer.kind !== 'fatal' && answer.kind !== 'no_access' };
  }
  const { agent, input, context } = round;
  const { cutOffs = 0, sumUp: noCalls } = input;
  const [now, next] = [cutOffs, cutOffs + 1].map((count) => maxTokensFor(agent, agent.model, count));
  const canRaiseMaxTokens = cutOffs < MAX_CUT_OFFS && next !== now;
  const reply = readReply(answer, { earlier: context.transcript.lines, noCalls, canRaiseMaxTokens });
  return reply.kind === 'kept' ? toReply(round, answer, reply) : reply;
}

async function ask(given: Omit<Round, keyof Choice>): Promise<ModelOutcome & { amendments?: Amendment[] }> {
  const { host, input, context, meter } = given;
  const choice = await chooseFor(host, input);
  if ('reason' in choice) return { kind: 'failed', ...choice };
  const [round, { agent }] = [{ ...given, ...choice }, choice];
  if (!input.skipCompaction && isFull(context, agent)) return { kind: 'context_full', certain: false };
  try {
    const purchase = { input, agent, meter, tokens: context.transcript.lastReply?.contextTokens ?? 0 };
    const bought = await withinDollarLimits(host, purchase, () => sendAndRepair(round));
    if ('kind' in bought) return bought;
    const { answer, amendments } = bought;
    return { ...(await toOutcome(round, answer)), amendments };
  } catch (error) {
    // Temporal's retries know nothing of caps, so the workflow has to take over.
    if (meter.hasUsedUp(input.budget)) return { kind: 'dropped', reason: 'broken_stream' };
    throw error;
  }
}

/** One request to the model, from the log at the cursor. Each call of the reply comes back with its plan. */
export const modelActivity =
  (host: Host): Activities['steadyhand.model'] =>
  (input) =>
    withSpendMeter(async (meter, beat) => {
      if (currentRun().runId !== input.knownRun) return { kind: 'reset' };
      const agent = host.catalog.agents.get(input.agent);
      meter.partialText = agent && partialTextFor(host, agent, beat);
      const context = await host.contexts.read(temporalOf(host), currentRun(), input.cursor);
      const outcome = await ask({ host, input, context, meter });
      return { ...outcome, usage: meter.total, hash: context.hash };
    });
