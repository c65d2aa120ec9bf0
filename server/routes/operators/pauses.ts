import { z } from 'zod';
import { type Pause, sameName } from '../../../contract/pauses.ts';
import type { User } from '../../../contract/user.ts';
import { notFound, Problem } from '../../http/problem.ts';
import { type Caller, route } from '../../http/route.ts';
import { requireOperator } from './role.ts';

/** All tenants share a task queue's 200, and none may use them up. */
const ACTIVE_PER_TENANT = 20;

const act = z.object({
  at: z.iso.datetime(),
  operator: z.object({ id: z.string() }).optional(),
  reason: z.string().optional(),
});

const pause = act.extend({
  id: z.string(),
  tool: z.string().optional(),
  agent: z.string().optional(),
  tenant: z.string().optional().describe('Absent if it holds for every tenant.'),
  lifted: act.optional(),
  own: z.boolean().describe("An operator of the caller's tenant added it. Any other has no operator or reason."),
});

export type ShownPause = z.infer<typeof pause>;

const isOwn = ({ tenant, operator }: Pause, user: User): boolean =>
  tenant === user.tenant && operator?.tenant === user.tenant;

/** A pause that was not added over HTTP holds for every spelling of its tenant. */
const covers = ({ tenant, operator }: Pause, user: User): boolean =>
  tenant === undefined ||
  tenant === user.tenant ||
  (user.tenant !== undefined && operator?.tenant !== tenant && sameName(tenant, user.tenant));

function shownTo(user: User, one: Pause): ShownPause {
  if (isOwn(one, user)) return pause.parse({ ...one, own: true });
  const { id, tool, agent, tenant, at, lifted } = one;
  return { id, tool, agent, tenant: tenant && user.tenant, at, lifted: lifted && { at: lifted.at }, own: false };
}

async function pausesOf(caller: Caller): Promise<Pause[]> {
  requireOperator(caller, 'see, add and lift pauses');
  const found: Pause[] = [];
  for await (const one of caller.client.pauses.list({ includeLifted: true }))
    if (covers(one, caller.user)) found.push(one);
  return found;
}

const name = z
  .string()
  .trim()
  .nullish()
  .transform((given) => given || undefined);
const reason = name.describe('For other operators.');

const sameScope = (a: string | undefined, b: string | undefined): boolean =>
  a === undefined || b === undefined ? a === b : sameName(a, b);

export const pauseRoutes = [
  route({
    method: 'get',
    path: '/v1/pauses',
    name: 'listPauses',
    summary: "The pauses that hold for an operator's tenant, and those lifted lately",
    responses: { 200: z.object({ pauses: z.array(pause) }) },
    async handle(caller) {
      const pauses = (await pausesOf(caller)).map((one) => shownTo(caller.user, one));
      return caller.context.json({ pauses });
    },
  }),
  route({
    method: 'post',
    path: '/v1/pauses',
    name: 'addPause',
    summary: "Stop calls in an operator's tenant, or in all if the operator has none",
    // A misspelt field would widen the pause, and `tenant` is not the caller's to choose.
    body: z.strictObject({ tool: name, agent: name, reason }),
    responses: { 200: pause, 201: pause },
    async handle(caller, { body: { tool, agent, reason } }) {
      const { client, user, context } = caller;
      const active = (await pausesOf(caller)).filter((one) => !one.lifted && isOwn(one, user));
      const same = active.find((one) => sameScope(one.tool, tool) && sameScope(one.agent, agent));
      if (same) return context.json(shownTo(user, same));
      if (user.tenant !== undefined && active.length >= ACTIVE_PER_TENANT) {
        const fix = 'Lift some, or pause a whole agent in place of its tools.';
        throw new Problem(413, 'too_large', `${ACTIVE_PER_TENANT} pauses are active, which is the limit. ${fix}`);
      }
      const added = await client.pauses.addInOwnTenant({ tool, agent, reason, operator: user });
      return context.json(shownTo(user, added), 201);
    },
  }),
  route({
    method: 'post',
    path: '/v1/pauses/:id/lift',
    name: 'liftPause',
    summary: "Lift a pause that an operator of the caller's tenant added",
    body: z.object({ reason }),
    responses: { 200: pause },
    async handle(caller, { id, body: { reason } }) {
      const { client, user, context } = caller;
      const found = (await pausesOf(caller)).find((one) => one.id === id.toLowerCase());
      if (!found) throw notFound('pause');
      if (!isOwn(found, user))
        throw new Problem(403, 'not_allowed', 'This pause was added from outside your tenant, and is lifted there.');
      return context.json(shownTo(user, await client.pauses.lift(found.id, { operator: user, reason })));
    },
  }),
];
