import {
  type AgentOptions,
  askUser,
  defineAgent,
  defineGuard,
  defineTool,
  followUp,
  handOff,
  type Tool,
  type ToolContext,
  waitFor,
  withdrawCall,
} from 'steadyhand';
import { z } from 'zod';
import type { Arguments } from '../record.ts';
import { SETTLE_MS, TOOL_TIMEOUT_MS } from '../timing.ts';

export type BankAnswer = { receipt?: string; fee?: number; pending?: boolean };

interface Parts {
  ask(path: 'read' | 'write' | 'job', tool: string, input: Arguments, context: ToolContext): Promise<BankAnswer>;
  shared: Pick<AgentOptions, 'model' | 'system' | 'retry' | 'stallTimeout'>;
  tools: Tool[];
}

const noCards = defineGuard({
  name: 'no-cards',
  message: ({ text }) =>
    text.includes('forbidden') ? { block: 'Blocked.' } : { replace: text.replace(/card-\d+/, '') },
});

/** The agent of the scenes. Of its two jobs, only a wire can be stopped. */
export function concierge({ ask, shared, tools }: Parts) {
  const finding = (hook: string) => async (input: Arguments, context: ToolContext) => {
    const result = await ask('read', hook, input, context);
    if (result.receipt) return { status: 'applied', result } as const;
    return { status: result.pending ? 'unknown' : 'not_applied' } as const;
  };
  const write = (name: string) =>
    ({
      name,
      description: `The bank's ${name} operation.`,
      effect: 'write',
      timeout: TOOL_TIMEOUT_MS,
      retry: { maximumAttempts: 3, initialInterval: 100 },
    }) as const;
  const job = (name: string) =>
    defineTool({
      ...write(name),
      inputSchema: z.object({ ref: z.string(), fate: z.string(), seconds: z.int(), background: z.boolean() }),
      settleTime: SETTLE_MS,
      reconcile: finding('reconcile'),
      cancel: name === 'wire' ? finding('cancel') : undefined,
      async run(input, context) {
        context.progress('Sending');
        await ask('job', name, input, context);
        return waitFor({ expiresIn: input.seconds * 1000, background: input.background });
      },
    });
  const refund = defineTool({
    ...write('refund'),
    inputSchema: z.object({ ref: z.string(), cents: z.int() }),
    approval: { by: { role: 'finance' } },
    run: (input, context) => ask('write', 'refund', input, context),
  });
  const builtIn = [askUser(), followUp(), handOff({ to: { role: 'support' } }), withdrawCall()];
  return defineAgent({
    ...shared,
    name: 'concierge',
    context: ({ now }) => `It is ${now.toISOString()}.`,
    guards: [noCards],
    writes: 'in-order',
    tools: [job('wire'), job('deposit'), refund, ...tools, ...builtIn],
  });
}
