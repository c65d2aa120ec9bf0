import { textOf } from '../../contract/content.ts';
import type { Agent } from '../../definitions/agent.ts';
import { allAgents, type Config } from '../../definitions/config.ts';
import type { Tool } from '../../definitions/tool.ts';
import { ToolError } from '../../definitions/tool-error.ts';
import type { RecordedStep, Recording } from './format.ts';
import { acceptingMasks } from './masked-calls.ts';
import { withRecordedVerdicts, withStandIn } from './recorded-guards.ts';
import { RecordedPolicy } from './recorded-policy.ts';

/** The tool with its schema and rules as they are now, and none of the code that could reach a backend. */
function withRecordedResults(tool: Tool, { steps }: Recording): Tool {
  const results = steps.filter((step) => step.type === 'result').filter((step) => step.tool === tool.name);
  return {
    ...tool,
    subAgent: undefined,
    untrusted: tool.subAgent ? results.some(({ untrusted }) => untrusted) : tool.untrusted,
    reconcile: undefined,
    rules: tool.rules.map((rule) => ({ ...rule, describe: undefined })),
    retry: { maximumAttempts: 1 },
    // A recorded result has been cut already.
    resultLimit: Number.MAX_SAFE_INTEGER,
    run(_, { callId, token }) {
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
    // A sub-agent's replies are in a conversation of its own, so its answer is always served.
    return tools === 'recorded' || tool.subAgent
      ? policy.served(withRecordedResults(tool, recording))
      : policy.real(tool);
  };
  const replayed: Agent = {
    ...agent,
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
