import { z } from 'zod';
import type { Conversation } from '../../client/conversation.ts';
import { labelsOf } from '../../client/description.ts';
import { type Place, toPage } from '../../client/paging.ts';
import { isOwn, offeredAgent, ownConversation } from '../auth/ownership.ts';
import { toCursor, toPlace } from '../http/cursors.ts';
import { checkRestOfBody, files } from '../http/files.ts';
import { IDEMPOTENCY, idempotentId, parse, route } from '../http/route.ts';
import {
  approval,
  conversation,
  event,
  followUp,
  handOff,
  message,
  messagesQuery,
  nextCursor,
  noLabels,
  pageQuery,
  position,
  title,
  waitingCall,
  whenBusy,
} from '../http/schemas.ts';
import { RESUMABLE, resumePoint, streamEvents } from '../streaming/event-stream.ts';
import {
  approvalForRequester,
  followUpsOf,
  forFrontEnd,
  handOffForUser,
  waitingCallForUser,
} from '../streaming/front-end-view.ts';
import { forkRoutes } from './forks.ts';
import { readMessages } from './history.ts';
import { lookingBackRoutes } from './looking-back.ts';
import { sendAsUser } from './sending.ts';

const ONLY_OWN_WORDS = "Only the user's own text can be imported here. Import replies and results from the backend";

/** A reply or a result from a browser would let a user put words into the mouth of the agent or of a tool. */
const ownWords = z
  .array(z.object({ role: z.literal('user', ONLY_OWN_WORDS), content: z.string(ONLY_OWN_WORDS) }))
  .max(100)
  .describe('What the user has already said, which gets no answer of its own.');

async function hasEventsAfter(chat: Conversation, after: number, signal: AbortSignal): Promise<boolean> {
  for await (const _ of chat.events({ after, until: (await chat.state()).cursor, signal })) return true;
  return false;
}

const signalRoute = (action: 'interrupt' | 'close', summary: string) =>
  route({
    method: 'post',
    path: `/v1/conversations/:id/${action}`,
    name: `${action}Conversation`,
    summary,
    responses: { 204: null },
    async handle(caller, { id }) {
      await (await ownConversation(caller, id)).chat[action]();
      return caller.context.body(null, 204);
    },
  });

export const conversationRoutes = [
  route({
    method: 'post',
    path: '/v1/conversations',
    name: 'startConversation',
    summary: 'Start a conversation',
    headers: IDEMPOTENCY,
    body: z.object({ agent: z.string(), title: title.optional(), messages: ownWords.optional(), labels: noLabels }),
    responses: { 201: z.object({ id: z.string() }) },
    async handle(caller, { body }) {
      const { client, user, context } = caller;
      const agent = offeredAgent(caller, body.agent);
      const given = { title: body.title ?? undefined, messages: body.messages };
      const { id } = await client.conversations.start({ agent, user, ...given, id: idempotentId(caller, agent) });
      return context.json({ id }, 201);
    },
  }),
  route({
    method: 'get',
    path: '/v1/conversations',
    name: 'listConversations',
    summary: "The caller's conversations, the most recently active first",
    query: pageQuery.extend({ label: z.string().optional().describe('name=value. It can be repeated.') }),
    responses: { 200: z.object({ conversations: z.array(conversation), nextCursor }) },
    async handle(caller, { query: { limit, cursor } }) {
      const after = toPlace(cursor);
      const labels = labelsOf(caller.context.req.queries('label')?.filter(Boolean) ?? []);
      const placed: [Place, z.infer<typeof conversation>][] = [];
      for await (const found of caller.client.conversations.list({ user: caller.user, labels })) {
        if (isOwn(caller, found))
          placed.push([[-Date.parse(found.updatedAt), found.id, ''], conversation.parse(found)]);
      }
      const { items, next } = toPage(placed, { limit, after });
      return caller.context.json({ conversations: items, nextCursor: toCursor(next) });
    },
  }),
  route({
    method: 'get',
    path: '/v1/conversations/:id',
    name: 'getConversation',
    summary: 'Its status, its open approvals and a page of its messages, oldest first',
    query: messagesQuery,
    responses: {
      200: conversation.extend({
        turnId: z.string().optional().describe('The turn under way.'),
        cursor: z.int().describe('Events after this one are newer than this response.'),
        approvals: z.array(approval),
        waitingCalls: z.array(waitingCall),
        scheduled: z.array(followUp).describe("The agent's follow-ups, the earliest first."),
        handOff: handOff.optional(),
        messages: z.array(message),
        nextCursor,
      }),
    },
    async handle(caller, { id, query }) {
      const after = parse(position, query.cursor, 'cursor');
      const { chat, summary } = await ownConversation(caller, id);
      const state = await chat.state();
      const { status, turnId, cursor, approvals, waitingCalls, handOff, title, labels } = state;
      const reveal = caller.agents.get(summary.agent);
      return caller.context.json({
        ...conversation.parse({
          ...summary,
          ...(await caller.client.conversations.find(chat.id)),
          status,
          title,
          labels,
        }),
        turnId,
        approvals: approvals.map((one) => approvalForRequester(one, reveal)),
        waitingCalls: waitingCalls.map((one) => waitingCallForUser(one, reveal)),
        scheduled: followUpsOf(state),
        handOff: handOff && handOffForUser(handOff),
        cursor,
        ...(await readMessages(chat, { after, until: cursor, limit: query.limit })),
      });
    },
  }),
  route({
    method: 'post',
    path: '/v1/conversations/:id/messages',
    name: 'sendMessage',
    summary: 'Send a message, which begins a turn',
    headers: IDEMPOTENCY,
    body: z.object({ text: z.string().describe('It may be empty beside files.'), files: files.optional(), whenBusy }),
    takesFiles: true,
    responses: { 202: z.object({ turnId: z.string(), acceptance: z.enum(['accepted', 'unconfirmed']) }) },
    async handle(caller, { id, body }) {
      await checkRestOfBody(caller, body.files);
      const { summary } = await ownConversation(caller, id);
      const turn = await sendAsUser(caller, summary, { ...body, messageId: idempotentId(caller, id) });
      return caller.context.json({ turnId: turn.id, acceptance: turn.acceptance }, 202);
    },
  }),
  route({
    method: 'get',
    path: '/v1/conversations/:id/events',
    name: 'watchConversation',
    summary: 'Its events, as server-sent events',
    ...RESUMABLE,
    responses: { 200: { stream: event }, 204: null },
    async handle(caller, { id, query }) {
      const { context } = caller;
      const after = resumePoint(caller, query);
      const { chat, summary } = await ownConversation(caller, id);
      // Only this status stops an EventSource from connecting again.
      if (summary.status === 'closed' && !(await hasEventsAfter(chat, after, context.req.raw.signal))) {
        return context.body(null, 204);
      }
      return streamEvents(caller, after, (signal) =>
        forFrontEnd(caller, summary.agent, chat.events({ after, signal })),
      );
    },
  }),
  ...lookingBackRoutes,
  ...forkRoutes,
  signalRoute('interrupt', 'Stop the turn under way'),
  signalRoute('close', 'End the conversation'),
];
