export { steadyhandConversation } from './conversation.ts';
export { steadyhandSegment } from './segment.ts';
