import { activityInfo } from '@temporalio/activity';
import {
  agentTool,
  defineAgent,
  defineBudget,
  defineConfig,
  defineTool,
  type ToolContext,
  ToolError,
} from 'steadyhand';
import { z } from 'zod';
import { PAYOUT_LIMIT } from './budget.ts';
import type { WorkerSettings } from './cluster.ts';
import type { Arguments, BackendRequest } from './record.ts';
import { RELEASES, type Release } from './releases.ts';
import { type BankAnswer, concierge, kiosk } from './scenes/agent.ts';
import { SETTLE_MS, TOOL_TIMEOUT_MS } from './timing.ts';

/** Low enough that most conversations continue as new, many of them in mid-turn. */
const EVENTS_PER_RUN = 70;

export function bankConfig({ backendUrl, release, broken }: WorkerSettings) {
  const { speed, notes, hasCards } = RELEASES[release] as Release;
  const { clerksAbove, confirmBillsAbove } = RELEASES[broken.includes('new-rules') ? 0 : release] as Release;
  const post = (path: string, body: unknown, signal: AbortSignal) =>
    fetch(`${backendUrl}/${path}`, { method: 'POST', body: JSON.stringify(body), signal });

  async function ask(
    path: 'read' | 'write' | 'job',
    tool: string,
    input: Arguments,
    context: ToolContext & { terms?: unknown },
  ) {
    const { callId, completionId, idempotencyKey: key, terms, signal } = context;
    const bearer = String((await context.credentials()).bearer);
    // Counted from Temporal's clock, so that the deadline holds however long a starved worker took to get here.
    const deadline = activityInfo().currentAttemptScheduledTimestampMs + TOOL_TIMEOUT_MS;
    const request: BackendRequest = { tool, bearer, callId, completionId, key, input, terms, release, deadline };
    const response = await post(path, request, signal);
    if (response.status === 402) throw new ToolError('The bank declined.');
    if (response.status === 429) throw new ToolError('The bank is busy.', { retry: true });
    if (!response.ok) throw new Error(`The bank answered ${response.status}.`);
    return (await response.json()) as BankAnswer;
  }

  const basics = (name: string, path: 'read' | 'write') => ({
    name,
    description: `The bank's ${name} operation.`,
    timeout: TOOL_TIMEOUT_MS,
    retry: { maximumAttempts: 3, initialInterval: 100 },
    run: (input: Arguments, context: ToolContext) => ask(path, name, input, context),
  });
  const reconciling = {
    settleTime: SETTLE_MS,
    async reconcile(input: Arguments, context: ToolContext) {
      const result = await ask('read', 'reconcile', input, context);
      return result.receipt ? ({ status: 'applied', result } as const) : ({ status: 'not_applied' } as const);
    },
  };
  const ownAccount = broken.includes('sources') ? {} : { sources: { account: ['list_accounts'] } };
  const inputSchema = z.object({ ref: z.string(), cents: z.int().positive() });

  const budget = defineBudget({ name: 'payouts', per: 'tenant', limit: PAYOUT_LIMIT, over: { role: 'finance' } });
  const spends = [{ budget, amount: ({ cents }: { cents: number }) => cents }];

  const withdrawCash = defineTool({
    ...basics('withdraw_cash', 'write'),
    inputSchema,
    effect: 'write',
    spends,
    afterUntrusted: 'refuse',
  });
  const readMail = defineTool({
    ...basics('read_mail', 'read'),
    inputSchema: z.object({}),
    effect: 'read',
    untrusted: !broken.includes('untrusted'),
  });
  const sendLetter = defineTool({ ...basics('send_letter', 'write'), inputSchema, effect: 'write' });
  const payBill = defineTool({
    ...basics('pay_bill', 'write'),
    ...reconciling,
    inputSchema,
    effect: 'write',
    spends,
    approval: { by: 'user', when: ({ cents }) => cents > confirmBillsAbove },
  });
  const refund = defineTool({
    ...basics('refund', 'write'),
    inputSchema,
    effect: 'write',
    approval: { by: { role: 'finance' }, background: true },
  });
  const shared = {
    model: 'claude-sonnet-5-6',
    system: ({ id }: { id: string }) => `You serve the customer ${id}.`,
    retry: { initialInterval: 100, maximumInterval: 1000 },
    stallTimeout: 3000,
  };
  const office = defineAgent({ ...shared, name: 'back_office', tools: [sendLetter, payBill, refund] });
  const backOffice = agentTool({ agent: office, description: 'Hands a task to the back office.' });
  const tools = [
    defineTool({ ...basics('list_accounts', 'read'), inputSchema: z.object({}), effect: 'read', local: true }),
    defineTool({
      ...basics('read_statement', 'read'),
      ...ownAccount,
      inputSchema: z.object({ account: z.string(), long: z.boolean() }),
      effect: 'read',
    }),
    defineTool({ ...basics('save_note', 'write'), inputSchema, effect: notes }),
    ...(hasCards
      ? [defineTool({ ...basics('order_card', 'write'), ...reconciling, inputSchema, effect: 'write' })]
      : []),
    defineTool({
      ...basics('transfer', 'write'),
      ...reconciling,
      ...ownAccount,
      inputSchema: inputSchema.extend({ account: z.string(), speed: z.string().default(speed) }),
      effect: 'write',
      terms: (input, context) => ask('read', 'fee', input, context),
      approval: [
        { by: 'user' },
        { by: 'user', when: ({ cents }) => cents % 8 === 0, expiresIn: '1s' },
        { by: { role: 'finance', count: 2 }, when: ({ cents }) => cents > clerksAbove },
      ],
    }),
    sendLetter,
    withdrawCash,
    payBill,
    refund,
    backOffice,
  ];
  // Mail has agents of its own, so that the others stay agents that can read nothing untrusted.
  const mailTools = [readMail, sendLetter, withdrawCash];
  const mailOffice = agentTool({
    agent: defineAgent({ ...shared, name: 'office_with_mail', tools: mailTools }),
    name: 'back_office',
    description: 'Hands a task to the back office.',
  });
  return defineConfig({
    agents: [
      defineAgent({ ...shared, name: 'teller', tools }),
      defineAgent({ ...shared, name: 'teller_with_mail', tools: [...mailTools, mailOffice] }),
      concierge({ ask, shared, tools: [sendLetter, backOffice] }),
      kiosk({ ask, shared }, broken),
    ],
    credentials: ({ user }) => ({ bearer: `credential-of-${user.id}` }),
    notify: (notice, { signal }) => post('notice', notice, signal),
    eventsPerRun: EVENTS_PER_RUN,
  });
}
