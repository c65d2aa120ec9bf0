import { activityInfo } from '@temporalio/activity';
import type { Activities, Draft, DraftHeartbeat, ModelInput, ModelOutcome, Reply } from '../../contract/activities.ts';
import { isAttachment, textOf, withBlanks } from '../../contract/content.ts';
import type { Amendment } from '../../contract/log.ts';
import { findInexactNumber } from '../../contract/numbers.ts';
import { say } from '../../contract/sentences.ts';
import { cut, SIZES } from '../../contract/sizes.ts';
import { addUsage, NO_USAGE } from '../../contract/usage.ts';
import type { LoadedAgent } from '../../definitions/catalog.ts';
import { holdContent } from '../../temporal/attachments.ts';
import { withHeartbeat } from '../heartbeat.ts';
import { withHookTimeout } from '../hook-timeout.ts';
import { currentRun, type Host, temporalOf, unknownAgent } from '../host.ts';
import { planCalls } from '../tools/plan-call.ts';
import { resultsIn } from '../tools/provenance.ts';
import type { ModelContext } from './context-cache.ts';
import { isFull } from './context-size.ts';
import type { Rejection } from './errors.ts';
import { failureKindOf, repairsFor } from './repairs.ts';
import { blanksIn, isCall, type KeptReply, readReply } from './reply.ts';
import { buildRequest, maxTokensFor } from './request.ts';
import { type Response, send } from './stream.ts';
import { contextTokensOf } from './usage.ts';

interface Round {
  host: Host;
  agent: LoadedAgent;
  input: ModelInput;
  context: ModelContext;
  onDraft(draft: Draft): void;
}

const MAX_CUT_OFFS = 2;

async function sendAndRepair({ host, agent, input, context: { transcript }, onDraft }: Round) {
  const { sumUp: noCalls, cutOffs } = input;
  const request = (model: string) =>
    buildRequest(agent, transcript, { model, messages: transcript.messages, noCalls, cutOffs });
  const tried: Amendment[] = [];
  const isNew = (repair: Amendment) =>
    !tried.some(({ change, from }) => change === repair.change && from === repair.from);
  let usage = NO_USAGE;
  for (;;) {
    const answer = await send({ client: host.anthropic, agent, request, onDraft });
    if (answer.kind === 'response') usage = addUsage(usage, answer.usage);
    const failure = failureKindOf(answer);
    if (!failure) return { answer, usage, amendments: tried.length > 0 ? tried : undefined };
    const repair = repairsFor(failure, transcript, input).find(isNew);
    if (!repair) return { answer, usage };
    tried.push(repair);
    transcript.amend(repair, input.cursor.to);
  }
}

async function checkOutput({ output }: LoadedAgent, text: string): Promise<Reply['output']> {
  if (!output) return undefined;
  if (text.length > SIZES.answerCharacters) return { problem: `it is over ${SIZES.answerCharacters} characters` };
  return withHookTimeout(() => {
    const [value, inexact] = [JSON.parse(text), findInexactNumber(text)];
    return inexact ? { problem: say.inexactOutput(inexact.path) } : output.schema.parse(value);
  }).catch(() => ({
    problem: 'it is not valid JSON',
  }));
}

async function toReply(
  round: Round,
  { message, writtenArguments }: Response,
  { stop, content }: KeptReply,
): Promise<Reply> {
  const { host, agent, input, context } = round;
  const temporal = temporalOf(host);
  const held = await holdContent(temporal, currentRun().id, content);
  const results = resultsIn(temporal, currentRun(), { known: context.entries, before: input.cursor.from });
  const { container } = message;
  const blanks = blanksIn(message);
  const text = withBlanks(textOf(content), blanks);
  const readable = !isAttachment(held) && text === textOf(content);
  return {
    kind: 'reply',
    stop,
    content: held,
    text: readable || stop === 'calls' ? undefined : cut(text, SIZES.answerCharacters),
    blanks,
    model: message.model,
    contextTokens: contextTokensOf(message, agent),
    container: container ? { id: container.id, expiresAt: container.expires_at } : undefined,
    calls: await planCalls(
      content.filter(isCall),
      { agent, user: input.user, seed: input.seed, results },
      writtenArguments,
    ),
    output: stop === 'answer' ? await checkOutput(agent, text) : undefined,
  };
}

async function toOutcome(round: Round, answer: Response | Rejection): Promise<ModelOutcome> {
  if (answer.kind === 'too_long' || answer.kind === 'too_large') return { kind: 'context_full', certain: true };
  if (answer.kind !== 'response') return { ...answer, kind: 'failed', blameContent: answer.kind !== 'fatal' };
  const { agent, input, context } = round;
  const { cutOffs = 0, sumUp: noCalls } = input;
  const [now, next] = [cutOffs, cutOffs + 1].map((count) => maxTokensFor(agent, agent.model, count));
  const canRaiseMaxTokens = cutOffs < MAX_CUT_OFFS && next !== now;
  const reply = readReply(answer, { earlier: context.transcript.lines, noCalls, canRaiseMaxTokens });
  return reply.kind === 'kept' ? toReply(round, answer, reply) : reply;
}

/** One request to the model, from the log at the cursor. Each call of the reply comes back with its plan. */
export const modelActivity =
  (host: Host): Activities['steadyhand.model'] =>
  (input) => {
    let draft: DraftHeartbeat | undefined;
    const { attempt } = activityInfo();
    const onDraft = (latest: Draft) => {
      draft = { ...latest, seq: input.cursor.to, attempt };
    };
    return withHeartbeat(
      async () => {
        if (currentRun().runId !== input.knownRun) return { kind: 'reset' };
        const context = await host.contexts.read(temporalOf(host), currentRun(), input.cursor);
        const unsent = { usage: NO_USAGE, hash: context.hash };
        const agent = host.catalog.agents.get(input.agent);
        if (!agent) return { kind: 'failed', ...unknownAgent(host, input.agent), ...unsent };
        if (!input.skipCompaction && isFull(context, agent.compactAt)) {
          return { kind: 'context_full', certain: false, ...unsent };
        }
        const round = { host, agent, input, context, onDraft };
        const { answer, usage, amendments } = await sendAndRepair(round);
        return { ...(await toOutcome(round, answer)), usage, hash: context.hash, amendments };
      },
      () => draft,
    );
  };
