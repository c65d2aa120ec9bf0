export { steadyhandBudget, steadyhandBudgetReport } from './budget/budget.ts';
export { steadyhandConversation } from './conversation/conversation.ts';
export { steadyhandDelivery } from './conversation/delivery.ts';
export { steadyhandEditPreview, steadyhandNames } from './inquiries.ts';
export { type RunAgentOptions, runAgent } from './run-agent.ts';
export { steadyhandSegment } from './segment.ts';
