// What a front end needs to show a conversation again, and that its events do not hold.
import { z } from 'zod';
import type { AuditRecord } from '../../client/audit.ts';
import type { Conversation } from '../../client/conversation.ts';
import { describeFile, filesIn } from '../../client/events/attachments.ts';
import type { ConversationEvent } from '../../client/events/events.ts';
import { asSaid } from '../../contract/beginning.ts';
import { ownConversation } from '../auth/ownership.ts';
import { dataOf, file } from '../http/files.ts';
import { notFound } from '../http/problem.ts';
import { parse, route } from '../http/route.ts';
import { event, position } from '../http/schemas.ts';
import { type FrontEndEvent, forFrontEnd } from '../streaming/front-end-view.ts';

/** The sub-agent, at any depth, if the record shows that it asked something of a person. */
function askerIn(outer: AuditRecord): string | undefined {
  if (outer.type !== 'sub_agent') return undefined;
  const { record, conversationId } = outer;
  const asks =
    record.type === 'approval_requested' || (record.type === 'call_waiting' && record.call.kind === 'question');
  return asks ? conversationId : askerIn(record);
}

/** The events of the calls that waited for people. A sub-agent's words and other calls are not for the user. */
async function* requestsIn(subAgent: Conversation, signal: AbortSignal): AsyncGenerator<ConversationEvent> {
  const asked = new Set<string>();
  for await (const one of subAgent.events({ until: (await subAgent.state()).cursor, signal })) {
    if (one.type === 'approval_requested') asked.add(one.approval.callId);
    if (one.type === 'call_waiting' && one.call.kind === 'question') asked.add(one.callId);
    const callId = one.type === 'write_unknown' ? one.write.callId : 'callId' in one && one.callId;
    if (callId ? asked.has(callId) : /^(approval_|write_settled)/.test(one.type)) yield one;
  }
}

export const lookingBackRoutes = [
  route({
    method: 'get',
    path: '/v1/conversations/:id/sub-agents',
    name: 'listSubAgentRequests',
    summary: "The approvals and questions of its sub-agents, past and present, as those calls' events",
    responses: { 200: z.object({ subAgents: z.array(z.object({ id: z.string(), events: z.array(event) })) }) },
    async handle(caller, { id }) {
      const { chat } = await ownConversation(caller, id);
      const askers = new Set<string | undefined>();
      for await (const record of chat.audit()) askers.add(askerIn(record));
      const subAgents = [];
      for (const asker of askers) {
        if (asker === undefined) continue;
        const events: FrontEndEvent[] = [];
        const requests = requestsIn(caller.client.conversations.get(asker), caller.context.req.raw.signal);
        // An agent's `reveal` says nothing of its sub-agents' tools.
        for await (const one of forFrontEnd(caller, '', requests)) events.push(one);
        subAgents.push({ id: asker, events });
      }
      return caller.context.json({ subAgents });
    },
  }),
  route({
    method: 'get',
    path: '/v1/conversations/:id/files/:cursor',
    name: 'listMessageFiles',
    summary: 'The files of the message whose event has this cursor, as they can be sent again',
    responses: {
      200: z.object({
        files: z.array(file.partial()).describe('One that the backend gave by URL or by id has no data.'),
      }),
    },
    async handle(caller, { id }) {
      const { chat } = await ownConversation(caller, id);
      const cursor = parse(position.unwrap().min(1), caller.context.req.param('cursor'), 'cursor');
      for await (const entry of chat.entries(cursor - 1)) {
        const said = asSaid(entry);
        if (said.type !== 'message_accepted' && !(said.type === 'imported_message' && said.role === 'user')) break;
        const files = filesIn(said.content).map((block) => {
          const { name, mediaType } = describeFile(block);
          return { name, mediaType, data: dataOf(block) };
        });
        return caller.context.json({ files });
      }
      throw notFound('message');
    },
  }),
];
