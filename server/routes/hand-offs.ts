// For staff, who reach a conversation only while it is handed off to one of their roles.
import { z } from 'zod';
import { handedOff } from '../../client/hand-offs.ts';
import type { StaffResult } from '../../client/requests.ts';
import { findConversation } from '../auth/ownership.ts';
import { toCursor, toPlace } from '../http/cursors.ts';
import { notFound } from '../http/problem.ts';
import { type Caller, IDEMPOTENCY, idempotentId, parse, route } from '../http/route.ts';
import * as schemas from '../http/schemas.ts';
import { mentionsAll } from '../http/search.ts';
import { RESUMABLE, resumePoint, streamEvents } from '../streaming/event-stream.ts';
import { forStaff, withoutFileNames } from '../streaming/staff-view.ts';
import { readMessages } from './history.ts';

const { nextCursor } = schemas;
const staffResult = schemas.receipt.extend({ turnId: z.string().optional() });
const RESPONSES = { 200: staffResult, 202: staffResult };

/** Whatever is not with the caller is not found, and gets no signal. */
async function withCaller(caller: Caller, id: string) {
  const { client, user } = caller;
  const owner = user.roles?.length ? await findConversation(caller, id) : undefined;
  // These two statuses hide a hand-off.
  const mayBe = owner && ['handed_off', 'awaiting_approval', 'needs_attention'].includes(owner.status);
  if (!mayBe) throw notFound('hand-off');
  const chat = client.conversations.get(owner.id);
  const state = await client.inbox.state(owner.id);
  const found = handedOff(state, { staff: user });
  if (!found) throw notFound('hand-off');
  return { chat, state, found, by: { id: user.id, tenant: user.tenant, roles: user.roles } };
}

const respond = ({ context }: Caller, result: StaffResult): Response =>
  context.json(result, result.status === 'recorded' ? 200 : 202);

export const handOffRoutes = [
  route({
    method: 'get',
    path: '/v1/hand-offs',
    name: 'listHandOffs',
    summary: "The conversations that are with one of the caller's roles, oldest first",
    query: schemas.searchQuery,
    responses: { 200: z.object({ handOffs: z.array(schemas.handedOff), total: schemas.total, nextCursor }) },
    async handle({ client, user, context }, { query: { limit, cursor, search } }) {
      const { items, total, next } = await client.handOffs.page(user, {
        limit,
        after: toPlace(cursor),
        keep: (one) => mentionsAll(search, one.id, one.agent, one.user, one.handOff.reason, one.handOff.takenBy?.id),
      });
      return context.json({ handOffs: items, total, nextCursor: toCursor(next) });
    },
  }),
  route({
    method: 'get',
    path: '/v1/hand-offs/:id',
    name: 'getHandOff',
    summary: 'A conversation that is with the caller, and a page of its messages, oldest first',
    query: schemas.messagesQuery,
    responses: {
      200: schemas.handedOff.extend({
        cursor: z.int().describe('Events after this one are newer than this response.'),
        messages: z.array(schemas.message),
        nextCursor,
      }),
    },
    async handle(caller, { id, query: { limit, cursor } }) {
      const after = parse(schemas.position, cursor, 'cursor');
      const { chat, state, found } = await withCaller(caller, id);
      const page =
        after === state.cursor ? { messages: [] } : await readMessages(chat, { after, until: state.cursor, limit });
      const messages = page.messages
        .map(withoutFileNames)
        .map((one) =>
          one.role === 'user' && state.unguarded?.includes(one.turnId) ? { ...one, text: '', guarded: 'pending' } : one,
        );
      return caller.context.json({ ...found, cursor: state.cursor, ...page, messages });
    },
  }),
  route({
    method: 'get',
    path: '/v1/hand-offs/:id/events',
    name: 'watchHandOff',
    summary: 'Its events, as server-sent events, until it is handed back or on',
    ...RESUMABLE,
    responses: { 200: { stream: schemas.event } },
    async handle(caller, { id, query }) {
      const after = resumePoint(caller, query);
      const { chat, state } = await withCaller(caller, id);
      const reveal = caller.agents.get(state.agent);
      return streamEvents(caller, after, (signal) => forStaff({ chat, state, after, signal }, reveal));
    },
  }),
  route({
    method: 'post',
    path: '/v1/hand-offs/:id/messages',
    name: 'sayAsStaff',
    summary: 'Write to the user, as the caller',
    headers: IDEMPOTENCY,
    body: z.object({ text: z.string() }),
    responses: RESPONSES,
    async handle(caller, { id, body: { text } }) {
      const { chat, by } = await withCaller(caller, id);
      return respond(caller, await chat.say(text, { by, messageId: idempotentId(caller, id) }));
    },
  }),
  route({
    method: 'post',
    path: '/v1/hand-offs/:id/hand-back',
    name: 'handBack',
    summary: 'Give the conversation back to the agent',
    body: z.object({
      note: schemas.note.describe('For the model. The user is not shown it.'),
      reply: z.boolean().optional().describe('Whether the model answers at once. Default: false.'),
    }),
    responses: RESPONSES,
    async handle(caller, { id, body: { note, reply } }) {
      const { chat, by } = await withCaller(caller, id);
      return respond(caller, await chat.handBack({ by, note: note ?? undefined, reply }));
    },
  }),
];
