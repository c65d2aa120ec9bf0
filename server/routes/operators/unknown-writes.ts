import { z } from 'zod';
import { ownedWrites } from '../../../client/unknown-writes.ts';
import type { OwnedWrite } from '../../../contract/writes.ts';
import { notFound, Problem } from '../../http/problem.ts';
import { type Caller, IDEMPOTENCY, idempotentId, route } from '../../http/route.ts';
import {
  countedQuery,
  nextCursor,
  note,
  oneOf,
  pastWrite,
  searchQuery,
  total,
  unknownWrite,
} from '../../http/schemas.ts';
import { mentionsAll } from '../../http/search.ts';
import { conversationInTenant } from '../deciding.ts';
import { requireOperator } from './role.ts';

const settlementResult = z.object({
  status: z.enum(['recorded', 'unconfirmed']),
  settlementId: z.string(),
  detail: z.string().optional(),
});

const REFUSED = { already_settled: 409, invalid: 422 };

const WHAT = 'see and settle unknown writes';

/** The record needs no worker, and what it lacks the conversation may have. */
async function openWrite(caller: Caller, id: string) {
  const recorded = await caller.lists.tryRead(({ inbox }) => inbox.write(id));
  if (recorded) return recorded.settlement || recorded.abandoned ? undefined : recorded;
  const chat = await conversationInTenant(caller, id, 'unknown write');
  return ownedWrites(await caller.client.inbox.state(chat.id)).find((write) => write.id === id);
}

export const unknownWriteRoutes = [
  route({
    method: 'get',
    path: '/v1/unknown-writes',
    name: 'listUnknownWrites',
    summary: "The unknown writes of an operator's tenant",
    query: countedQuery,
    responses: { 200: z.object({ unknownWrites: z.array(unknownWrite), total, nextCursor }) },
    async handle(caller, { query }) {
      requireOperator(caller, WHAT);
      const { client, lists, user, context } = caller;
      const tenant = user.tenant ?? null;
      const keep = (one: OwnedWrite) =>
        mentionsAll(query.search, one.id, one.agent, one.tool, one.input, one.idempotencyKey, one.key, one.user);
      const { items, ...rest } = await lists.waiting<object>(
        query,
        (inbox, request) => inbox.waitingWrites(user.tenant, request),
        (request) =>
          query.counted || query.search
            ? client.unknownWrites.countedPage(tenant, { ...request, keep })
            : client.unknownWrites.page(tenant, request),
      );
      return context.json({ unknownWrites: items.map((one) => unknownWrite.parse(one)), ...rest });
    },
  }),
  route({
    method: 'get',
    path: '/v1/history/unknown-writes',
    name: 'listPastUnknownWrites',
    summary: "The settled unknown writes of an operator's tenant",
    query: searchQuery,
    responses: { 200: z.object({ unknownWrites: z.array(pastWrite), nextCursor }) },
    async handle(caller, { query }) {
      requireOperator(caller, WHAT);
      const { lists, user, context } = caller;
      const { items, ...rest } = await lists.recorded(query, (inbox, request) =>
        inbox.pastWrites(user.tenant, request),
      );
      return context.json({ unknownWrites: items.map((one) => pastWrite.parse(one)), ...rest });
    },
  }),
  route({
    method: 'get',
    path: '/v1/history/unknown-writes/:id',
    name: 'getPastUnknownWrite',
    summary: "A settled unknown write of an operator's tenant",
    responses: { 200: pastWrite },
    async handle(caller, { id }) {
      requireOperator(caller, WHAT);
      const found = await caller.lists.read(({ inbox }) => inbox.write(id));
      if (!(found?.settlement || found?.abandoned) || found.user.tenant !== caller.user.tenant)
        throw notFound('unknown write');
      return caller.context.json(pastWrite.parse(found));
    },
  }),
  route({
    method: 'get',
    path: '/v1/unknown-writes/:id',
    name: 'getUnknownWrite',
    summary: "An unknown write of an operator's tenant, until it is settled",
    responses: { 200: unknownWrite },
    async handle(caller, { id }) {
      requireOperator(caller, WHAT);
      const found = await openWrite(caller, id);
      if (!found || found.user.tenant !== caller.user.tenant) throw notFound('unknown write');
      return caller.context.json(unknownWrite.parse(found));
    },
  }),
  route({
    method: 'post',
    path: '/v1/unknown-writes/:id/settlement',
    name: 'settleUnknownWrite',
    summary: 'Record what an operator found in the backend',
    headers: IDEMPOTENCY,
    body: z.object({ outcome: oneOf('applied', 'not_applied'), note }),
    responses: { 200: settlementResult, 202: settlementResult },
    async handle(caller, { id, body }) {
      requireOperator(caller, WHAT);
      await conversationInTenant(caller, id, 'unknown write');
      const result = await caller.client.unknownWrites.settle(id, {
        outcome: body.outcome,
        note: body.note ?? undefined,
        operator: { id: caller.user.id },
        settlementId: idempotentId(caller, id),
      });
      const { status, detail = '' } = result;
      if (status === 'recorded') return caller.context.json(result);
      if (status === 'unconfirmed') return caller.context.json(result, 202);
      throw status === 'not_found' ? notFound('unknown write') : new Problem(REFUSED[status], status, detail);
    },
  }),
];
