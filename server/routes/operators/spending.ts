// An operator's view of budgets and of what the model costs, within their tenant.
import { z } from 'zod';
import type { WorkerNames } from '../../../contract/inquiries.ts';
import type { User } from '../../../contract/user.ts';
import { hasCode } from '../../../temporal/failures.ts';
import { findConversation } from '../../auth/ownership.ts';
import { notFound } from '../../http/problem.ts';
import { type Caller, route } from '../../http/route.ts';
import { oneOf } from '../../http/schemas.ts';
import { requireOperator } from './role.ts';

const DAY_MS = 86_400_000;
const MAX_TOTALS = 400;

const budget = z.object({
  name: z.string(),
  per: z.enum(['conversation', 'user', 'tenant']),
  windowMs: z.number().optional(),
  limitVaries: z
    .boolean()
    .describe('The limit is a function. Unless a conversation is named, it gets only an id and a tenant.'),
  standing: z
    .object({ limit: z.number(), spent: z.number(), reserved: z.number(), left: z.number() })
    .optional()
    .describe('Absent if its owner was not named, or its limit gave no number.'),
});

export type ShownBudget = z.infer<typeof budget>;

const usageTotal = z.object({
  key: z.string().nullable(),
  dollars: z.number(),
  inputTokens: z.number(),
  outputTokens: z.number(),
  cacheReadTokens: z.number(),
  cacheWriteTokens: z.number(),
  unpricedTokens: z.number(),
});

interface Owner {
  user?: User;
  conversationId?: string;
}

async function ownerNamed(caller: Caller, named: { user?: string; conversation?: string }): Promise<Owner> {
  const { tenant } = caller.user;
  if (!named.conversation) return { user: named.user ? { id: named.user, tenant } : undefined };
  const found = await findConversation(caller, named.conversation);
  if (!found || found.user.tenant !== tenant) throw notFound('conversation');
  // A sub-agent spends from the budgets of the conversation that it works for.
  if (found.parentId !== undefined) return ownerNamed(caller, { conversation: found.parentId });
  return { user: (await caller.client.inbox.state(found.id)).user, conversationId: found.id };
}

async function withStanding(caller: Caller, one: WorkerNames['budgets'][number], owner: Owner): Promise<ShownBudget> {
  if ((one.per === 'user' && !owner.user) || (one.per === 'conversation' && !owner.conversationId)) return one;
  const { user = { id: caller.user.id, tenant: caller.user.tenant }, conversationId } = owner;
  const standing = await caller.client.budgets
    .get(one.name, { user, conversationId })
    .catch((error: unknown) => (hasCode(error, 'invalid_definition', 'not_found') ? undefined : Promise.reject(error)));
  return { ...one, standing };
}

const id = z.string().trim().max(1_000).optional();

export const spendingRoutes = [
  route({
    method: 'get',
    path: '/v1/budgets',
    name: 'listBudgets',
    summary: "Where the budgets of an operator's tenant stand, and those of one of its users or conversations",
    query: z.object({ user: id, conversation: id }),
    responses: { 200: z.object({ budgets: z.array(budget) }) },
    async handle(caller, { query }) {
      requireOperator(caller, 'see budgets');
      const [owner, names] = await Promise.all([ownerNamed(caller, query), caller.client.inbox.names()]);
      const budgets = await Promise.all(names.budgets.map((one) => withStanding(caller, one, owner)));
      return caller.context.json({ budgets });
    },
  }),
  route({
    method: 'get',
    path: '/v1/usage',
    name: 'getUsage',
    summary: "What the model cost for an operator's tenant. It needs a record",
    query: z.object({
      by: oneOf('day', 'agent', 'model', 'user').default('day'),
      days: z.coerce.number().int().min(1).max(366).default(30).describe('In UTC, with today.'),
    }),
    responses: { 200: z.object({ from: z.iso.datetime(), usage: z.array(usageTotal).max(MAX_TOTALS) }) },
    async handle(caller, { query: { by, days } }) {
      requireOperator(caller, 'see costs');
      const from = (Math.floor(Date.now() / DAY_MS) - days + 1) * DAY_MS;
      const totals = await caller.lists.read((record) =>
        record.usage({ by, from, tenant: caller.user.tenant ?? null }),
      );
      const usage = totals.slice(0, MAX_TOTALS).map((one) => usageTotal.parse(one));
      return caller.context.json({ from: new Date(from).toISOString(), usage });
    },
  }),
];
