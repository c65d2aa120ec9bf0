import { z } from 'zod';
import { type Approval, mayDecide, previewedFor } from '../../contract/approvals.ts';
import { describeInexact, findInexactNumber } from '../../contract/numbers.ts';
import type { InboxApproval } from '../../contract/record.ts';
import { isTooDeep, SIZES } from '../../contract/sizes.ts';
import { sameUser } from '../../contract/user.ts';
import { notFound, Problem } from '../http/problem.ts';
import { type Caller, IDEMPOTENCY, idempotentId, route } from '../http/route.ts';
import {
  approval,
  approvalOutcome,
  nextCursor,
  note,
  oneOf,
  pastApproval,
  searchQuery,
  total,
} from '../http/schemas.ts';
import { approvalForRequester } from '../streaming/front-end-view.ts';
import { decide, openApproval, refusalOf } from './deciding.ts';

const decisionResult = z.object({
  status: z.enum(['recorded', 'unconfirmed']),
  decisionId: z.string(),
  detail: z.string().optional(),
  outcome: approvalOutcome.or(z.literal('pending')).optional(),
  replacedBy: z.string().optional(),
});

/** Staff see one another's votes, and their own preview. A customer who must confirm the same call does not. */
const shownTo = ({ user, agents }: Caller, one: Approval): Approval =>
  sameUser(user, one.requester) ? approvalForRequester(one, agents.get(one.agent)) : previewedFor('staff', one);

function withoutEnding(one: InboxApproval): Approval {
  const {
    outcome: _outcome,
    decisions: _decisions,
    callOutcome: _call,
    callSettled: _found,
    user: _user,
    ...rest
  } = one;
  return rest;
}

/** A requester sees nobody's decision but their own. Edited arguments are left out, as the next approval has them. */
function pastShownTo(caller: Caller, one: InboxApproval) {
  const { outcome, callOutcome, callSettled, requester } = one;
  const decisions = one.decisions
    .filter(({ approver }) => !sameUser(caller.user, requester) || sameUser(approver, requester))
    .map(({ verdict, approver, reason, at }) => ({ verdict, approver, reason, at }));
  return { ...shownTo(caller, withoutEnding(one)), outcome, decisions, callOutcome, callSettled };
}

const MEANT_AS_INPUT = /^(?:inputs?|arguments|args|edits?)$/i;

/** Parsing the body drops unknown fields and rounds numbers, and either would approve what the caller did not mean. */
function checkEditAsWritten(body: string, hasEdit: boolean): void {
  const misspelt = Object.keys(JSON.parse(body)).find((key) => key !== 'input' && MEANT_AS_INPUT.test(key));
  const inexact = hasEdit && findInexactNumber(body);
  const detail = misspelt
    ? `The field "${misspelt}" is unknown. Send edited arguments as input.`
    : inexact && describeInexact({ path: inexact.path.replace(/^input\./, '') });
  if (detail) throw new Problem(422, 'invalid', detail);
}

export const approvalRoutes = [
  route({
    method: 'get',
    path: '/v1/approvals',
    name: 'listApprovals',
    summary: "What waits for the caller's decision",
    query: searchQuery,
    responses: { 200: z.object({ approvals: z.array(approval), total, nextCursor }) },
    async handle(caller, { query }) {
      const { client, lists, user, context } = caller;
      const { items, ...rest } = await lists.waiting<Approval>(
        query,
        async (inbox, request) => {
          const page = await inbox.waitingApprovals(user, request);
          return { ...page, items: page.items.map(withoutEnding) };
        },
        (request) => client.approvals.page(user, request),
      );
      return context.json({ approvals: items.map((one) => shownTo(caller, one)), ...rest });
    },
  }),
  route({
    method: 'get',
    path: '/v1/history/approvals',
    name: 'listPastApprovals',
    summary: 'The approvals that the caller could have decided, and what became of their calls',
    query: searchQuery,
    responses: { 200: z.object({ approvals: z.array(pastApproval), nextCursor }) },
    async handle(caller, { query }) {
      const { lists, user, context } = caller;
      const { items, ...rest } = await lists.recorded(query, (inbox, request) => inbox.pastApprovals(user, request));
      return context.json({ approvals: items.map((one) => pastShownTo(caller, one)), ...rest });
    },
  }),
  route({
    method: 'get',
    path: '/v1/history/approvals/:id',
    name: 'getPastApproval',
    summary: 'An approval that no longer waits, if the caller could have decided it',
    responses: { 200: pastApproval },
    async handle(caller, { id }) {
      const found = await caller.lists.read((inbox) => inbox.approval(id));
      if (!found || found.outcome === 'pending' || !mayDecide(caller.user, found.needs, found.requester))
        throw notFound('approval');
      return caller.context.json(pastShownTo(caller, found));
    },
  }),
  route({
    method: 'get',
    path: '/v1/approvals/:id',
    name: 'getApproval',
    summary: 'An approval that waits, if the caller may decide it',
    responses: { 200: approval },
    async handle(caller, { id }) {
      const found = await openApproval(caller, id, 'poll');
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
      input: z
        .record(z.string(), z.unknown())
        .refine((edit) => !isTooDeep(edit), `Nested over ${SIZES.jsonDepth} levels deep`)
        .nullish()
        .describe('Edited arguments, whole.'),
    }),
    responses: { 200: decisionResult, 202: decisionResult },
    async handle(caller, { id, body: { verdict, reason, input } }) {
      if (verdict === 'approve') checkEditAsWritten(await caller.context.req.text(), !!input);
      const decisionId = idempotentId(caller, id);
      const choice = { verdict, reason: reason ?? undefined, input: input ?? undefined, decisionId };
      const { result } = await decide(caller, id, choice);
      const refusal = refusalOf(result);
      if (refusal) throw refusal;
      return caller.context.json(result, result.status === 'recorded' ? 200 : 202);
    },
  }),
];
