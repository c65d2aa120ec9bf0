import { z } from 'zod';
import { ownConversation } from '../auth/ownership.ts';
import { IDEMPOTENCY, idempotentId, route } from '../http/route.ts';
import { noLabels, title } from '../http/schemas.ts';
import { takeBackSince } from '../protocols/editing.ts';

export const forkRoutes = [
  route({
    method: 'post',
    path: '/v1/conversations/:id/fork',
    name: 'forkConversation',
    summary: 'Start a conversation with its words up to a turn, to edit that message or have it answered again',
    headers: IDEMPOTENCY,
    body: z.strictObject({
      before: z.string().optional().describe('The first turn to leave out. Default: the fork has everything.'),
      withdraw: z
        .boolean()
        .optional()
        .describe('Withdraw what the turns left out still wait for, so that only one version of a request can run.'),
      title: title.optional().describe("Default: the source's."),
      labels: noLabels,
    }),
    responses: { 201: z.object({ id: z.string() }) },
    async handle(caller, { id, body: { before, withdraw, title } }) {
      const { chat } = await ownConversation(caller, id);
      if (withdraw && before !== undefined) await takeBackSince(caller, chat, before);
      // The caller's roles may have changed since the source began, and a fork must not keep old ones alive.
      const fork = await chat.fork({
        before,
        title,
        user: caller.user,
        id: idempotentId(caller, `fork of ${chat.id}`),
      });
      return caller.context.json({ id: fork.id }, 201);
    },
  }),
  route({
    method: 'post',
    path: '/v1/conversations/:id/title',
    name: 'setTitle',
    summary: 'Change its title, or remove it with null',
    body: z.object({ title, labels: noLabels }),
    responses: { 204: null },
    async handle(caller, { id, body: { title } }) {
      await (await ownConversation(caller, id)).chat.update({ title });
      return caller.context.body(null, 204);
    },
  }),
];
