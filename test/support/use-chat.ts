import { randomUUID } from 'node:crypto';
import * as version6 from 'ai';

/** The class behind `useChat`, with an array in place of React's state. */
export function chatClient(
  url,
  { id = randomUUID(), user = 'c-1', messages = [], body, ai = version6, transport, ...options } = {},
) {
  const { AbstractChat, DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses } = ai;
  const state = {
    status: 'ready',
    messages,
    pushMessage: (message) => state.messages.push(message),
    popMessage: () => state.messages.pop(),
    replaceMessage: (index, message) => state.messages.splice(index, 1, message),
    snapshot: (thing) => structuredClone(thing),
  };
  return new AbstractChat({
    id,
    state,
    transport: new DefaultChatTransport({ api: `${url}/v1/chat`, headers: { 'x-user': user }, body, ...transport }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    ...options,
  });
}
