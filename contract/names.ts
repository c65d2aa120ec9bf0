export const DEFAULT_TASK_QUEUE = 'steadyhand';

export const WORKFLOWS = {
  conversation: 'steadyhandConversation',
  segment: 'steadyhandSegment',
  delivery: 'steadyhandDelivery',
  budget: 'steadyhandBudget',
  budgetReport: 'steadyhandBudgetReport',
  editPreview: 'steadyhandEditPreview',
  names: 'steadyhandNames',
} as const;

export const SIGNALS = {
  message: 'message',
  interrupt: 'interrupt',
  close: 'close',
  decision: 'decision',
  settlement: 'settlement',
  token: 'token',
  refresh: 'refresh',
  description: 'description',
  record: 'record',
  inherit: 'inherit',
  handover: 'handover',
  ended: 'ended',
  completion: 'completion',
  progress: 'progress',
  tell: 'tell',
  unschedule: 'unschedule',
  withdraw: 'withdraw',
  hand_off: 'hand_off',
  say: 'say',
  hand_back: 'hand_back',
} as const;

export const QUERIES = { state: 'state', log: 'log', find: 'find', segment: 'segment', edit: 'edit' } as const;

/** The key of the memo that lists the sub-agents which earlier runs started and which are still at work. */
export const DETACHED_MEMO = 'steadyhandSubAgents';

export const toolActivityName = (tool: string): string => `steadyhand.tool.${tool}`;

/** Why workflows/sdk/late-query.ts fails a query. */
export const LATE_QUERY = 'The conversation moved on while this query waited for a worker. Ask again.';

export const SEARCH_ATTRIBUTES = {
  SteadyhandAgent: 'Keyword',
  SteadyhandStatus: 'Keyword',
  SteadyhandUser: 'Keyword',
  SteadyhandTenant: 'Keyword',
  /** On a segment or a sub-agent: the conversation that it belongs to. */
  SteadyhandOwner: 'Keyword',
  SteadyhandWaitingFor: 'KeywordList',
} as const;

export type SearchAttributeName = keyof typeof SEARCH_ATTRIBUTES;

/** Approval, completion and unknown-write ids start with their conversation's id, so that an id alone finds its workflow. */
export const scopedId = (conversationId: string, local: string): string => `${conversationId}~${local}`;

export function conversationOf(id: string): string | undefined {
  const end = id.lastIndexOf('~');
  return end > 0 ? id.slice(0, end) : undefined;
}
