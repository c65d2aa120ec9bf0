import { blocksOf, isRecord, textOf } from '../../contract/content.ts';
import type { Agent } from '../../definitions/agent.ts';
import { allAgents, type Config } from '../../definitions/config.ts';
import type { Tool } from '../../definitions/tool.ts';
import { ToolError } from '../../definitions/tool-error.ts';
import { waitFor } from '../../definitions/wait-for.ts';
import type { RecordedStep, Recording } from './format.ts';
import { acceptingMasks } from './masked-calls.ts';
import { withRecordedVerdicts, withStandIn } from './recorded-guards.ts';
import { RecordedPolicy } from './recorded-policy.ts';

/** An id that names no model is sent the agent's settings as they are. */
const ANY_MODEL = 'replayed';

/** The tool with its schema and rules as they are now, and none of the code that could reach a backend. */
function withRecordedResults(tool: Tool, { steps }: Recording): Tool {
  const results = steps.filter((step) => step.type === 'result').filter((step) => step.tool === tool.name);
  return {
    ...tool,
    subAgent: undefined,
    untrusted: tool.subAgent ? results.some(({ untrusted }) => untrusted) : tool.untrusted,
    reconcile: undefined,
    // A job is not real, so nothing has to be done to stop it.
    cancel: tool.cancel && (() => ({ status: 'not_applied' })),
    // The recording holds what a client tool's schema made of its result.
    answering:
      tool.answering?.kind === 'client_tool'
        ? { kind: 'client_tool', check: async (value) => ({ value }) }
        : tool.answering,
    rules: tool.rules.map((rule) => ({ ...rule, describe: undefined })),
    retry: { maximumAttempts: 1 },
    // A recorded result has been cut already.
    resultLimit: Number.MAX_SAFE_INTEGER,
    run(_, { callId, token }) {
      const wait = steps.filter((step) => step.type === 'waiting').find((step) => step.callId === callId);
      if (wait) return waitFor({ background: wait.background });
      const recorded = results.find((step) => step.callId === callId);
      const isGuarded = recorded?.rule?.kind === 'guard';
      const result = isGuarded ? { ...recorded, content: withStandIn(recorded, recorded.content) } : recorded;
      if (result?.outcome === 'ok' || result?.outcome === 'repeat') return result.content;
      if (result?.outcome === 'sign_in_required') return token();
      if (result?.outcome === 'unknown') throw new ToolError('As recorded.', { outcome: 'unknown' });
      if (result?.outcome === 'unavailable') throw new ToolError('As recorded.', { retry: true });
      throw new ToolError(
        result?.outcome === 'error' ? textOf(result.content) : 'The tool ran, and in the recording it did not.',
      );
    },
  };
}

/** A follow-up is not set again: it would be due at another time, or in the past. So it cannot be withdrawn either. */
function withRecordedFollowUps(tool: Tool, agent: Agent, recording: Recording): Tool {
  const served = withRecordedResults(tool, recording);
  const setsFollowUp = (name: unknown) =>
    agent.tools.some((one) => one.kind === 'tool' && one.builtIn === 'follow_up' && one.name === name);
  const blocks = recording.steps.flatMap((step) => (step.type === 'reply' ? blocksOf(step.content) : []));
  const isFollowUp = (input: unknown) =>
    isRecord(input) && blocks.some(({ id, name }) => id === input.callId && setsFollowUp(name));
  return {
    ...tool,
    run: (input, context) => (tool.builtIn === 'follow_up' || isFollowUp(input) ? served : tool).run(input, context),
  };
}

/** The recorded agent alone, on one task queue, with nobody notified. */
export function replayConfig(
  subject: Agent | Config,
  recording: Recording,
  { tools, played }: { tools: 'real' | 'recorded'; played: ReadonlySet<RecordedStep> },
): Config {
  const { agents, credentials } = 'kind' in subject ? { agents: [subject], credentials: undefined } : subject;
  const agent = allAgents(agents).find(({ name }) => name === recording.agent);
  if (!agent)
    throw new Error(`The recording is of the agent "${recording.agent}". Replay it with that agent, or its config.`);
  const policy = new RecordedPolicy(recording, played);
  const adapt = (given: Tool): Tool => {
    const tool = { ...acceptingMasks(given, recording.steps), taskQueue: undefined };
    // These act on the conversation alone.
    if (tool.builtIn && !tool.answering) return withRecordedFollowUps(tool, agent, recording);
    // A sub-agent's replies are in a conversation of its own, and no user is there to answer, so those are always served.
    return tools === 'recorded' || tool.subAgent || tool.answering
      ? policy.served(withRecordedResults(tool, recording))
      : policy.real(tool);
  };
  const replayed: Agent = {
    ...agent,
    // These functions may ask a backend, and the recorded replies do not depend on them.
    model: typeof agent.model === 'string' ? agent.model : ANY_MODEL,
    context: tools === 'real' ? agent.context : undefined,
    // A request for a summary would take the next recorded reply.
    compactAt: Number.MAX_SAFE_INTEGER,
    guards: withRecordedVerdicts(agent.guards ?? [], recording.steps),
    dollarBudgets: [],
    tools: agent.tools.map((tool) =>
      tool.kind === 'tool'
        ? adapt(tool)
        : {
            kind: 'toolset',
            name: tool.name,
            load: async (context) => (await tool.load(context)).map(adapt),
            close: () => tool.close(),
          },
    ),
  };
  return { agents: [replayed], credentials };
}
