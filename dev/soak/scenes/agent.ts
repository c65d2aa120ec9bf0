import {
  type AgentOptions,
  askUser,
  clientTool,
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

const BLOCKED = { block: 'Blocked.' };
const hideCard = ({ text }: { text: string }) => ({ replace: text.replace(/ card-\d+/, '') });

const noCards = defineGuard({
  name: 'no-cards',
  message: (message) => (message.text.includes('forbidden') ? BLOCKED : hideCard(message)),
});

const strict = defineGuard({
  name: 'strict',
  call: ({ input }) => (String(input.ref).endsWith('-forbidden') ? BLOCKED : undefined),
  result: hideCard,
  answer: hideCard,
});

const context: AgentOptions['context'] = ({ now }) => `It is ${now.toISOString()}.`;

const operation = <Effect extends 'read' | 'write'>(name: string, effect: Effect) => ({
  name,
  description: `The bank's ${name} operation.`,
  effect,
  timeout: TOOL_TIMEOUT_MS,
  retry: { maximumAttempts: 3, initialInterval: 100 },
});

/** The agent of the scenes with a client tool, with guards on everything, and with a limit on model dollars. */
export function kiosk({ ask, shared }: Omit<Parts, 'tools'>, broken: string[]) {
  const readCard = defineTool({
    ...operation('read_card', 'read'),
    inputSchema: z.object({}),
    run: (input, context) => ask('read', 'read_card', input, context),
  });
  const sendLetter = defineTool({
    ...operation('send_letter', 'write'),
    inputSchema: z.object({ ref: z.string(), cents: z.int() }),
    afterUntrusted: 'refuse',
    run: (input, context) => ask('write', 'send_letter', input, context),
  });
  const locate = clientTool({
    name: 'locate',
    description: "Asks the user's browser where it is.",
    inputSchema: z.object({}),
    resultSchema: z.object({ place: z.string() }),
  });
  return defineAgent({
    ...shared,
    name: 'kiosk',
    context,
    guards: broken.includes('other-guards') ? [noCards] : [noCards, strict],
    limits: { user: { dollars: broken.includes('dollar-limit') ? 100 : 0.29 } },
    tools: [readCard, sendLetter, locate],
  });
}

/** The agent of most scenes. Of its two jobs, only a wire can be stopped. */
export function concierge({ ask, shared, tools }: Parts) {
  const finding = (hook: string) => async (input: Arguments, context: ToolContext) => {
    const result = await ask('read', hook, input, context);
    if (result.receipt) return { status: 'applied', result } as const;
    return { status: result.pending ? 'unknown' : 'not_applied' } as const;
  };
  const job = (name: string) =>
    defineTool({
      ...operation(name, 'write'),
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
    ...operation('refund', 'write'),
    inputSchema: z.object({ ref: z.string(), cents: z.int() }),
    approval: { by: { role: 'finance' } },
    run: (input, context) => ask('write', 'refund', input, context),
  });
  const builtIn = [askUser(), followUp(), handOff({ to: { role: 'support' } }), withdrawCall()];
  return defineAgent({
    ...shared,
    name: 'concierge',
    context,
    guards: [noCards],
    writes: 'in-order',
    tools: [job('wire'), job('deposit'), refund, ...tools, ...builtIn],
  });
}
