import { z } from 'zod';
import { type Approval, mayDecide } from '../../contract/approvals.ts';
import { type CallTrail, traceCall } from '../../contract/call-trail.ts';
import { conversationOf } from '../../contract/names.ts';
import { describeInexact, findInexactNumber } from '../../contract/numbers.ts';
import type { InboxApproval, RecordStore } from '../../contract/record.ts';
import { isTooDeep, jsonBytes, SIZES } from '../../contract/sizes.ts';
import { notFound, Problem } from '../http/problem.ts';
import { type Caller, IDEMPOTENCY, idempotentId, route } from '../http/route.ts';
import * as schemas from '../http/schemas.ts';
import { mentionsAll } from '../http/search.ts';
import { decidedShownTo, shownTo, trailShownTo, withoutEnding } from './approval-views.ts';
import { conversationInTenant, decide, openApproval, refusalOf } from './deciding.ts';

const { approval, approvalOutcome, flag, nextCursor, note, oneOf, pastApproval, total } = schemas;

const decisionResult = z.object({
  status: z.enum(['recorded', 'unconfirmed']),
  decisionId: z.string(),
  detail: z.string().optional(),
  outcome: approvalOutcome.or(z.literal('pending')).optional(),
  replacedBy: z.string().optional(),
});

const pastShownTo = (caller: Caller, one: InboxApproval) => ({
  ...decidedShownTo(caller, one),
  callOutcome: one.callOutcome,
  callSettled: one.callSettled,
});

/** The record has the entries of only a conversation's own branch, and of the latest to use its id. */
async function recordedTrail(record: RecordStore, id: string): Promise<CallTrail | undefined> {
  const found = await record.inbox.approval(id);
  if (!found) return undefined;
  const { callOutcome, callSettled } = found;
  const trail = await traceCall(record.entries(conversationOf(id) ?? ''), id);
  return trail ?? { approvals: [found], callOutcome, callSettled };
}

/** The record serves a call that has ended. It may be behind on any other, so there it only stands in for the log. */
async function trailOf(caller: Caller, id: string): Promise<CallTrail | undefined> {
  const recorded = await caller.lists.tryRead((record) => recordedTrail(record, id));
  if (recorded?.callOutcome) return recorded;
  try {
    await conversationInTenant(caller, id, 'approval', { orCentral: !!caller.user.roles?.length });
    return (await caller.client.inbox.trail(id)) ?? recorded;
  } catch (error) {
    if (recorded) return recorded;
    throw error;
  }
}

const tool = z.string().trim().max(200).optional();

const editedInput = z
  .record(z.string(), z.unknown())
  .refine((edit) => !isTooDeep(edit), `Nested over ${SIZES.jsonDepth} levels deep`);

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
    query: schemas.countedQuery.extend({
      tool,
      voted: flag.describe("Lists those that have the caller's vote and wait for others."),
    }),
    responses: {
      200: z.object({
        approvals: z.array(approval),
        total,
        tools: z.array(z.string()).optional().describe('With counted: the tools in the list, before search and tool.'),
        nextCursor,
      }),
    },
    async handle(caller, { query }) {
      const { client, lists, user, context } = caller;
      const { search, tool, voted, counted } = query;
      function keep(one: Approval): boolean {
        const { id, agent, tool: name, input, terms, preview, requester } = shownTo(caller, one);
        return (!tool || name === tool) && mentionsAll(search, id, agent, name, input, terms, preview, requester);
      }
      const { items, ...rest } = await lists.waiting<Approval>(
        query,
        async (inbox, request) => {
          const page = await inbox.waitingApprovals(user, { ...request, tool, voted });
          const tools = counted ? await inbox.waitingTools(user, { voted }) : undefined;
          return { ...page, items: page.items.map(withoutEnding), tools };
        },
        async (request) => {
          if (!(counted || search || tool || voted)) return client.approvals.page(user, request);
          const page = await client.approvals.countedPage(user, { ...request, keep }, voted);
          return { ...page, tools: counted ? [...new Set(page.all.map((one) => one.tool))] : undefined };
        },
      );
      return context.json({ approvals: items.map((one) => shownTo(caller, one)), ...rest });
    },
  }),
  route({
    method: 'get',
    path: '/v1/history/approvals',
    name: 'listPastApprovals',
    summary: 'The approvals that the caller could have decided, and what became of their calls',
    query: schemas.searchQuery.extend({
      tool,
      outcome: oneOf('approved', 'denied', 'expired', 'withdrawn', 'replaced').optional(),
      callOutcome: z.string().max(200).optional().describe('How an approved call ended. Separate several by commas.'),
      decided: flag.describe('Only those that the caller decided.'),
    }),
    responses: { 200: z.object({ approvals: z.array(pastApproval), nextCursor }) },
    async handle(caller, { query }) {
      const { lists, user, context } = caller;
      const { tool, outcome, decided } = query;
      const callOutcome = query.callOutcome?.split(',').map((one) => one.trim().toLowerCase());
      const { items, ...rest } = await lists.recorded(query, (inbox, request) =>
        inbox.pastApprovals(user, { ...request, tool, outcome, callOutcome, decided }),
      );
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
      const found = await caller.lists.read(({ inbox }) => inbox.approval(id));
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
    method: 'get',
    path: '/v1/approvals/:id/call',
    name: 'getCallOfApproval',
    summary: "All approvals of an approval's call, who decided them, and what became of the call",
    responses: { 200: schemas.callTrail },
    async handle(caller, { id }) {
      const trail = await trailOf(caller, id);
      const shown = trail && trailShownTo(caller, trail);
      if (!shown) throw notFound('approval');
      return caller.context.json(shown);
    },
  }),
  route({
    method: 'post',
    path: '/v1/approvals/:id/preview',
    name: 'previewEdit',
    summary: 'What approving with edited arguments would do. It decides nothing',
    body: z.object({ input: editedInput.describe('Edited arguments, whole.') }),
    responses: { 200: schemas.editPreview },
    async handle(caller, { id, body: { input } }) {
      const { client, user, context } = caller;
      checkEditAsWritten(await context.req.text(), true);
      if (jsonBytes(input) > SIZES.decisionBytes)
        throw new Problem(422, 'invalid', `The edit is over ${SIZES.decisionBytes / 1024} KB.`);
      const editor = { id: user.id, tenant: user.tenant, roles: user.roles };
      const answer =
        (await openApproval(caller, id, 'poll')) && (await client.inbox.previewEdit({ approvalId: id, editor }, input));
      if (!answer) throw notFound('approval');
      if ('problem' in answer) throw new Problem(422, 'invalid', answer.problem);
      return context.json(answer);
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
      input: editedInput.nullish().describe('Edited arguments, whole.'),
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
