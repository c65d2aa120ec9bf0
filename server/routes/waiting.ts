// What a user can do about what their conversation waits for.

import { z } from 'zod';
import type { RequestResult } from '../../client/requests.ts';
import { identityOf } from '../../contract/conversations.ts';
import { conversationOf } from '../../contract/names.ts';
import { describeInexact, findInexactNumber } from '../../contract/numbers.ts';
import { ownConversation, ownerAtTop } from '../auth/ownership.ts';
import { notFound, Problem } from '../http/problem.ts';
import { type Caller, route } from '../http/route.ts';
import { followUp, receipt } from '../http/schemas.ts';
import { followUpsOf } from '../streaming/front-end-view.ts';
import { answer } from './answering.ts';

const RESPONSES = { 200: receipt, 202: receipt };

function respond({ context }: Caller, { status, detail = '' }: Omit<RequestResult, 'status'> & { status: string }) {
  if (status === 'recorded') return context.json({ status });
  if (status === 'unconfirmed') return context.json({ status, detail }, 202);
  throw new Problem(409, 'already_settled', detail);
}

export const waitingRoutes = [
  route({
    method: 'post',
    path: '/v1/calls/:id/completion',
    name: 'completeCall',
    summary: "Answer a question, or give a client tool's result. The id is the waiting call's completionId",
    body: z.object({
      result: z.unknown().optional().describe("A question's answer, or what fits the client tool's resultSchema."),
      error: z.string().max(2_000).nullish().describe('In place of a result: why there is none, for the model.'),
    }),
    responses: RESPONSES,
    async handle(caller, { id, body: { result, error } }) {
      // Parsing the body has rounded such a number.
      const inexact = findInexactNumber(await caller.context.req.text());
      if (inexact) throw new Problem(422, 'invalid', describeInexact(inexact));
      return respond(caller, await answer(caller, id, { result, error: error ?? undefined }));
    },
  }),
  route({
    method: 'post',
    path: '/v1/approvals/:id/withdrawal',
    name: 'withdrawApproval',
    summary: "Take back a call of the caller's that waits for approval, so that it never runs",
    responses: RESPONSES,
    async handle(caller, { id }) {
      const { approvals, conversations } = caller.client;
      const conversationId = conversationOf(id) ?? '';
      const top = await ownerAtTop(caller, conversationId);
      if (!top) throw notFound('approval');
      if (await approvals.get(id))
        return respond(caller, await conversations.get(top.id).withdraw(id, { operator: identityOf(caller.user) }));
      for await (const record of conversations.get(conversationId).audit()) {
        if (record.type !== 'approval_settled' || record.approvalId !== id) continue;
        const { outcome } = record;
        throw new Problem(409, 'already_settled', `The approval is already ${outcome}.`, { fields: { outcome } });
      }
      throw notFound('approval');
    },
  }),
  route({
    method: 'get',
    path: '/v1/conversations/:id/follow-ups',
    name: 'listFollowUps',
    summary: 'When the agent means to get back to the caller, the earliest first',
    responses: { 200: z.object({ followUps: z.array(followUp) }) },
    async handle(caller, { id }) {
      const { chat } = await ownConversation(caller, id);
      return caller.context.json({ followUps: followUpsOf(await chat.state()) });
    },
  }),
  route({
    method: 'post',
    path: '/v1/conversations/:id/follow-ups/:followUpId/cancel',
    name: 'cancelFollowUp',
    summary: 'Cancel a follow-up that is not due yet',
    responses: RESPONSES,
    async handle(caller, { id }) {
      const { chat } = await ownConversation(caller, id);
      const followUpId = caller.context.req.param('followUpId')?.trim() ?? '';
      if (!followUpsOf(await chat.state()).some((one) => one.id === followUpId)) throw notFound('follow-up');
      return respond(caller, await chat.unschedule(followUpId));
    },
  }),
];
