// The files of this folder run under either release: 'steadyhand' is the package in whose folder they are.
import { defineAgent, defineTool, ToolError } from 'steadyhand';
import { call, thinking } from 'steadyhand/testing';
import { z } from 'zod';

/** Approvals in fixtures must outlive the project. */
const byFinance = { by: { role: 'finance' }, expiresIn: '18000 days' };

export const finance = (id) => ({ id, roles: ['finance'] });

/** A message that makes the model call these tools, each given as `[name, input]`. */
export const asking = (...calls) => JSON.stringify(calls);

export function script({ messages }) {
  const { content } = messages.at(-1);
  const text = typeof content === 'string' ? content : (content.at(-1).text ?? '');
  if (!text.startsWith('[["')) return 'Done.';
  return [thinking('The customer wants this.'), ...JSON.parse(text).map(([name, input]) => call(name, input))];
}

/** The backend does not deduplicate, so a write that is repeated shows in `commit` twice. */
export function shop({ commit, reconcile, settleTime = '1s' }) {
  const write = (name, options) =>
    defineTool({
      name,
      description: `The ${name} tool.`,
      inputSchema: z.object({ order: z.string(), firstAttempt: z.enum(['busy', 'lost', 'unanswered']).optional() }),
      effect: 'write',
      timeout: '5 minutes',
      retry: { maximumAttempts: 3, initialInterval: 100 },
      async run({ order, firstAttempt }, { attempt, idempotencyKey, conversationId }) {
        const fault = attempt === 1 ? firstAttempt : undefined;
        if (fault === 'busy') throw new ToolError('The backend is busy.', { retry: true });
        if (fault !== 'lost') await commit({ conversationId, tool: name, order, idempotencyKey });
        if (fault) throw new ToolError('The backend did not answer.', { outcome: 'unknown' });
        return `${name} ${order} done`;
      },
      ...options,
    });
  const describe = ({ order }) => `Refund ${order}.`;
  const tools = [
    write('refund', { approval: { ...byFinance, by: { role: 'finance', count: 2 }, describe } }),
    write('credit', { approval: { ...byFinance, background: true } }),
    write('pay', { reconcile, settleTime }),
    write('wire'),
  ];
  return defineAgent({
    name: 'clerk',
    model: 'claude-sonnet-5-6',
    system: 'You help.',
    tools,
    idleTimeout: '18000 days',
  });
}
