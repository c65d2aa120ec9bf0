import { z } from 'zod';
import type { Approval, DecisionResult } from '../../contract/approvals.ts';
import { sameUser } from '../../contract/user.ts';
import { toCursor, toPlace } from '../http/cursors.ts';
import { notFound, Problem } from '../http/problem.ts';
import { type Caller, IDEMPOTENCY, idempotentId, route } from '../http/route.ts';
import { approval, approvalOutcome, nextCursor, note, oneOf, pageQuery } from '../http/schemas.ts';
import { approvalForRequester } from '../streaming/front-end-view.ts';
import { decide, openApproval } from './deciding.ts';

const decisionResult = z.object({
  status: z.enum(['recorded', 'unconfirmed']),
  decisionId: z.string(),
  detail: z.string().optional(),
  outcome: approvalOutcome.or(z.literal('pending')).optional(),
  replacedBy: z.string().optional(),
});

const REFUSED = { already_settled: 409, not_allowed: 403, invalid: 422, not_found: 404 };

const alreadySettledDetail = (outcome: DecisionResult['outcome']): string =>
  outcome === 'pending' ? 'You have already approved. Someone else must.' : `The approval is already ${outcome}.`;

/** Staff see one another's votes. A customer who must confirm the same call does not. */
const shownTo = ({ user }: Caller, one: Approval): Approval =>
  sameUser(user, one.requester) ? approvalForRequester(one) : one;

export const approvalRoutes = [
  route({
    method: 'get',
    path: '/v1/approvals',
    name: 'listApprovals',
    summary: "What waits for the caller's decision",
    query: pageQuery,
    responses: { 200: z.object({ approvals: z.array(approval), nextCursor }) },
    async handle(caller, { query: { limit, cursor } }) {
      const { client, user, context } = caller;
      const { items, next } = await client.approvals.page({ approver: user }, { limit, after: toPlace(cursor) });
      return context.json({ approvals: items.map((one) => shownTo(caller, one)), nextCursor: toCursor(next) });
    },
  }),
  route({
    method: 'get',
    path: '/v1/approvals/:id',
    name: 'getApproval',
    summary: 'An approval that waits, if the caller may decide it',
    responses: { 200: approval },
    async handle(caller, { id }) {
      const found = await openApproval(caller, id);
      if (!found) throw notFound('approval');
      return caller.context.json(shownTo(caller, found));
    },
  }),
  route({
    method: 'post',
    path: '/v1/approvals/:id/decision',
    name: 'decideApproval',
    summary: 'Approve, deny or edit, as the caller',
    headers: IDEMPOTENCY,
    body: z.object({
      verdict: oneOf('approve', 'deny'),
      reason: note,
      input: z.record(z.string(), z.unknown()).nullish().describe('Edited arguments, whole.'),
    }),
    responses: { 200: decisionResult, 202: decisionResult },
    async handle(caller, { id, body: { verdict, reason, input } }) {
      const decisionId = idempotentId(caller, id);
      const choice = { verdict, reason: reason ?? undefined, input: input ?? undefined, decisionId };
      const { result } = await decide(caller, id, choice);
      const { status, outcome, detail = alreadySettledDetail(outcome) } = result;
      if (status === 'recorded') return caller.context.json(result);
      if (status === 'unconfirmed') return caller.context.json(result, 202);
      throw new Problem(REFUSED[status], status, detail, { fields: { outcome } });
    },
  }),
];
