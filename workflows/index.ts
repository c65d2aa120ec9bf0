export { steadyhandConversation } from './conversation.ts';
export { type RunAgentOptions, runAgent } from './run-agent.ts';
export { steadyhandSegment } from './segment.ts';
