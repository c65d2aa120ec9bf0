import { type Agent, defineAgent, defineTool, ToolError } from 'steadyhand';
import { policyOf } from './airline-policy.ts';
import type { Airline } from './data.ts';

export const APPROVER = { id: 'supervisor-1', roles: ['supervisor'] };

export type Backend = (run: { conversationId: string; callId: string; name: string; input: unknown }) => {
  content: string;
  is_error?: boolean;
};

/**
 * The airline's agent, once for each conversation. The copies differ only in the request's metadata, which tells the
 * scripted Claude whose request it is without touching the prompt.
 */
export function airlineAgents(airline: Airline, options: { backend: Backend; sources: boolean }): Agent[] {
  const tools = airline.tools.map(({ name, description, input_schema, writes }) =>
    defineTool({
      name,
      description,
      inputSchema: input_schema,
      effect: writes ? 'write' : 'read',
      approval: writes ? { by: { role: 'supervisor' } } : undefined,
      ...(options.sources && policyOf(name)),
      run(input, { conversationId, callId }) {
        const { content, is_error } = options.backend({ conversationId, callId, name, input });
        if (is_error) throw new ToolError(content);
        return content;
      },
    }),
  );
  return airline.conversations.map(({ id }) =>
    defineAgent({
      name: id,
      model: 'claude-sonnet-5-6',
      system: airline.system,
      tools,
      limits: { rounds: 100, repeats: 100 },
      request: { metadata: { user_id: id } },
    }),
  );
}
