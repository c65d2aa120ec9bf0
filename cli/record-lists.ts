import type { RecordItems } from '../contract/record.ts';

interface List {
  method: keyof RecordItems;
  /** The options of `steadyhand audit` that only some lists take. */
  takes: string[];
  /** Of its CSV. */
  columns: string;
}

const WHOSE = 'conversationId rootConversationId agent user.id user.tenant';

export const LISTS = {
  calls: {
    method: 'calls',
    takes: ['tool', 'outcome', 'where'],
    columns: `requestedAt finishedAt ${WHOSE} turnId callId tool input terms outcome settled rule effect attempts
      idempotencyKey subAgent approvalId abandoned`,
  },
  approvals: {
    method: 'approvals',
    takes: ['tool', 'outcome', 'decidedBy', 'search'],
    columns: `requestedAt settledAt expiresAt ${WHOSE} id callId tool input terms preview staffPreview needs outcome
      decisions callOutcome abandoned`,
  },
  decisions: {
    method: 'decisions',
    takes: ['decidedBy'],
    columns: `at ${WHOSE} decisionId approvalId approver.id approver.tenant approver.roles verdict reason input status
      detail abandoned`,
  },
  unknown_writes: {
    method: 'unknownWrites',
    takes: [],
    columns: `since ${WHOSE} id callId tool input idempotencyKey key cause settlement.outcome settlement.operator.id
      settlement.note settlement.at abandoned`,
  },
  refusals: {
    method: 'refusals',
    takes: [],
    columns: `at ${WHOSE} of reason rule turnId callId tool decisionId request abandoned`,
  },
  conversations: {
    method: 'conversations',
    takes: ['label'],
    columns: `startedAt updatedAt id parentId agent user.id user.tenant title labels status closeReason turns
      usage.inputTokens usage.outputTokens usage.cacheReadTokens usage.cacheWriteTokens usage.dollars`,
  },
  messages: { method: 'messages', takes: [], columns: `at ${WHOSE} turnId role by.id text rule abandoned` },
} satisfies Record<string, List>;

export type ListName = keyof typeof LISTS;
