import { z } from 'zod';
import { notFound, Problem } from '../http/problem.ts';
import { type Caller, IDEMPOTENCY, idempotentId, route } from '../http/route.ts';
import { nextCursor, note, oneOf, pastWrite, searchQuery, total, unknownWrite } from '../http/schemas.ts';
import { conversationInTenant } from './deciding.ts';

const settlementResult = z.object({
  status: z.enum(['recorded', 'unconfirmed']),
  settlementId: z.string(),
  detail: z.string().optional(),
});

const REFUSED = { already_settled: 409, invalid: 422 };

export const isOperator = ({ user, operatorRole }: Caller): boolean => user.roles?.includes(operatorRole) === true;

function requireOperator(caller: Caller): void {
  if (!isOperator(caller)) throw new Problem(403, 'not_allowed', 'Only operators may see and settle unknown writes.');
}

export const unknownWriteRoutes = [
  route({
    method: 'get',
    path: '/v1/unknown-writes',
    name: 'listUnknownWrites',
    summary: "The unknown writes of an operator's tenant",
    query: searchQuery,
    responses: { 200: z.object({ unknownWrites: z.array(unknownWrite), total, nextCursor }) },
    async handle(caller, { query }) {
      requireOperator(caller);
      const { client, lists, user, context } = caller;
      const { items, ...rest } = await lists.waiting<object>(
        query,
        (inbox, request) => inbox.waitingWrites(user.tenant, request),
        (request) => client.unknownWrites.page(user.tenant ?? null, request),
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
      requireOperator(caller);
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
      requireOperator(caller);
      const found = await caller.lists.read((inbox) => inbox.write(id));
      if (!(found?.settlement || found?.abandoned) || found.user.tenant !== caller.user.tenant)
        throw notFound('unknown write');
      return caller.context.json(pastWrite.parse(found));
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
      requireOperator(caller);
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
