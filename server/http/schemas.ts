import { z } from 'zod';

/** Takes any letter case, and a hyphen or a space for an underscore. */
export const oneOf = <const Choices extends readonly [string, ...string[]]>(...choices: Choices) =>
  z.preprocess(
    (value) => (typeof value === 'string' ? value.trim().toLowerCase().replace(/[- ]/g, '_') : value),
    z.enum(choices),
  );

export const whenBusy = oneOf('queue', 'steer', 'interrupt', 'refuse').optional();

export const note = z.string().max(2_000).nullish();

export const pageQuery = z.object({
  limit: z.coerce.number().int().min(1).max(200).default(50),
  cursor: z.string().max(4_000).optional().describe("The previous page's nextCursor."),
});

export const searchQuery = pageQuery.extend({
  search: z.string().trim().max(200).optional().describe('Words that must all occur, in any case.'),
});

export const flag = z.stringbool().optional();

export const countedQuery = searchQuery.extend({
  counted: flag.describe('Sort and count even without a record, as a search or a filter does.'),
});

export const total = z
  .int()
  .optional()
  .describe('Of all pages together. Given when the list comes from the record, or has been counted.');

export const messagesQuery = pageQuery.extend({ limit: pageQuery.shape.limit.unwrap().default(200) });

export const position = z.coerce.number().int().min(0).optional();

export const receipt = z.object({ status: z.enum(['recorded', 'unconfirmed']), detail: z.string().optional() });

export const nextCursor = z.string().optional().describe('Absent on the last page.');

const time = z.iso.datetime();
const person = z.object({ id: z.string(), tenant: z.string().optional(), roles: z.array(z.string()).optional() });
const ofCall = { turnId: z.string(), callId: z.string(), tool: z.string() };
const input = z.unknown().optional();

export const me = z.object({
  user: person,
  agents: z.array(z.string()),
  operator: z.boolean(),
  temporalUiUrl: z.string().optional(),
  hasRecord: z.boolean().optional().describe('Whether the server offers history and costs.'),
  toolLabels: z.record(z.string(), z.string()).optional(),
  roleLabels: z.record(z.string(), z.string()).optional(),
});

export const approvalOutcome = z.enum(['approved', 'denied', 'expired', 'withdrawn', 'replaced']);

const rule = z
  .object({
    kind: z.enum(['budget', 'terms', 'order', 'untrusted', 'sources', 'guard', 'pause']),
    name: z.string().optional().describe("The budget's, guard's or pause's. Only if the agent reveals rules."),
  })
  .optional();

const budgetOverrun = z.object({
  name: z.string(),
  per: z.enum(['conversation', 'user', 'tenant']),
  amount: z.number(),
  limit: z.number(),
  spent: z.number(),
  reserved: z.number(),
  left: z.number(),
});

const origin = z.object({
  path: z.string(),
  from: z.enum(['user', 'tool', 'untrusted', 'nowhere']),
  tool: z.string().optional(),
});

export const approval = z.object({
  id: z.string(),
  conversationId: z.string(),
  rootConversationId: z.string(),
  agent: z.string(),
  ...ofCall,
  input,
  preview: z.string().optional(),
  requester: person,
  needs: z.array(
    z.union([z.literal('user'), z.object({ role: z.string(), count: z.int(), tenant: z.string().nullish() })]),
  ),
  votes: z.array(z.object({ approver: person, at: time, reason: z.string().optional() })),
  background: z.boolean(),
  requestedAt: time,
  expiresAt: time,
  replaces: z.string().optional(),
  terms: z.unknown().optional().describe('The facts that it rests on. The call runs only while they are the same.'),
  editable: z
    .array(z.union([z.boolean(), z.array(z.string())]))
    .optional()
    .describe('For each of needs, whether its approvers may edit, or which paths. Absent if all may edit everything.'),
  budgets: z.array(budgetOverrun).optional().describe('The budgets that the call would pass.'),
  untrusted: z.array(z.string()).optional().describe('The untrusted tools whose results the model had read.'),
  origins: z.array(origin).optional().describe("Where each argument's value was first seen."),
  userSaid: z
    .array(z.object({ messageId: z.string(), text: z.string(), at: time, unread: z.boolean().optional() }))
    .optional()
    .describe("The start of the user's latest messages since the request. The model has yet to read an unread one."),
  held: z.boolean().optional().describe('Votes count, but the call runs only once the model has answered the user.'),
});

const finding = z.enum(['applied', 'not_applied']);

const decided = approval.extend({
  outcome: approvalOutcome.or(z.literal('pending')),
  settledAt: time.optional(),
  decisions: z.array(
    z.object({
      verdict: z.enum(['approve', 'deny']),
      approver: person,
      reason: z.string().optional(),
      input: input.describe('Edited arguments.'),
      preview: z.string().optional().describe('Of an edit that needed nobody else.'),
      at: time,
    }),
  ),
  abandoned: z.boolean().optional().describe('It was on a branch that a workflow reset abandoned.'),
  editedLater: z.boolean().optional().describe('It was approved, and the call was then edited in a later approval.'),
});

const callEnding = {
  callOutcome: z.string().optional().describe('How the call ended, once it has.'),
  callSettled: finding.optional().describe("What an operator found, if the call's outcome is unknown."),
};

export const pastApproval = decided.extend({ outcome: approvalOutcome, ...callEnding });

export const callTrail = z.object({
  approvals: z.array(decided).describe('Oldest first. An edit, new terms or a budget can each add one.'),
  ...callEnding,
  stoppedBy: rule.unwrap().shape.kind.optional().describe('The kind of rule that kept it from running.'),
  closeReason: z.string().optional().describe('Set if its conversation ended while it waited.'),
});

export const editPreview = z.object({
  effect: z.enum(['unchanged', 'runs', 'asks_again']).describe('What approving with this edit does.'),
  input,
  preview: z.string().optional(),
  terms: z.unknown().optional(),
  needs: approval.shape.needs,
});

export const unknownWrite = z.object({
  id: z.string(),
  conversationId: z.string(),
  agent: z.string(),
  user: person.omit({ roles: true }),
  ...ofCall,
  input,
  idempotencyKey: z.string(),
  key: z.string().optional(),
  holds: z
    .array(z.object({ name: z.string(), amount: z.number().optional() }))
    .optional()
    .describe('What it holds in budgets until it is settled.'),
  cause: z.enum(['error', 'timeout', 'worker_lost', 'reset', 'terminated', 'not_completed']),
  since: time,
});

export const pastWrite = unknownWrite.extend({
  settlement: z
    .object({ outcome: finding, operator: z.object({ id: z.string() }), note: z.string().optional(), at: time })
    .optional()
    .describe('Absent if a workflow reset abandoned it first.'),
});

export const waitingCall = z.object({
  completionId: z.string().optional().describe('Absent for a job, which only the backend completes.'),
  conversationId: z.string(),
  ...ofCall,
  kind: z.enum(['job', 'question', 'client_tool']),
  input,
  background: z.boolean(),
  since: time,
  expiresAt: time,
  progress: z.string().optional(),
});

export const followUp = z.object({ id: z.string(), at: time });

export const handOff = z.object({
  to: z.object({ role: z.string(), tenant: z.string().nullish() }),
  by: z.enum(['model', 'backend']),
  since: time,
  expiresAt: time,
  reason: z.string().optional().describe('Only for staff.'),
  takenBy: person.optional().describe('Only for staff: who of them spoke last.'),
});

export const handedOff = z.object({ id: z.string(), agent: z.string(), user: person, handOff });

const description = { title: z.string().optional(), labels: z.record(z.string(), z.string()).optional() };

export const title = z.string().nullable();

/** A backend may route or bill by labels, so their own user does not choose them. */
export const noLabels = z.null('Only the backend can set labels. Leave them out').optional().describe('Refused.');

export const conversation = z.object({
  id: z.string(),
  agent: z.string(),
  status: z.enum(['idle', 'working', 'waiting', 'awaiting_approval', 'handed_off', 'needs_attention', 'closed']),
  ...description,
  forkedFrom: z.string().optional().describe('The conversation that it is a fork of.'),
  updatedAt: time,
});

const citations = z
  .array(
    z.object({
      start: z.int(),
      end: z.int(),
      title: z.string().optional(),
      url: z.string().optional(),
      quote: z.string().optional(),
      page: z.int().optional(),
    }),
  )
  .optional()
  .describe('Each is a source for the text from start up to end, in UTF-16 units.');

const attachments = z
  .array(
    z.object({ kind: z.enum(['image', 'document']), name: z.string().optional(), mediaType: z.string().optional() }),
  )
  .optional();

export const message = z.object({
  role: z.enum(['user', 'assistant', 'staff']),
  turnId: z.string(),
  text: z.string(),
  attachments,
  citations,
  guarded: z
    .enum(['replaced', 'blocked', 'pending'])
    .optional()
    .describe("What a guard did. A blocked or pending message has no text, and a blocked answer has the guard's."),
  callId: z.string().optional().describe('Set on a question and on its answer.'),
  at: time,
});

const doubtfulCall = z.object(ofCall);

const turnResult = z.object({
  turnId: z.string(),
  status: z.enum(['answered', 'limit_reached', 'refused', 'interrupted', 'failed', 'handed_off']),
  reason: z.string().optional(),
  rule,
  text: z.string(),
  output: z.unknown().optional(),
  unknownWrites: z.array(doubtfulCall),
  signInRequired: z.boolean().optional(),
});

const inherited = z.literal(true).optional().describe('It was imported, or copied into a fork.');

const durable = <const Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
  z.object({ type: z.literal(type), cursor: z.int(), at: time, inherited, ...shape });

const turnId = z.string();

/** Events are parsed by this on their way out, so a field that is not listed here never reaches a front end. */
export const event = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), turnId, delta: z.string() }),
  z.object({ type: z.literal('thinking'), turnId, delta: z.string() }),
  z.object({ type: z.literal('model_retried'), turnId, attempt: z.int() }),
  z.object({ type: z.literal('reset'), turnId: turnId.optional() }),
  z.object({
    type: z.literal('sub_agent_approval'),
    turnId: turnId.optional(),
    approval,
    outcome: approvalOutcome.or(z.literal('pending')),
  }),
  z.object({ type: z.literal('sub_agent_waiting'), turnId: turnId.optional(), call: waitingCall, outcome: z.string() }),
  durable('message', { turnId, text: z.string(), files: z.int(), attachments }),
  durable('message_refused', { turnId, reason: z.string() }),
  durable('turn_started', { turnId }),
  durable('joined', { turnId, into: turnId }),
  durable('told', { turnId, from: z.enum(['backend', 'follow_up']) }),
  durable('scheduled', { turnId, news: followUp }),
  durable('unscheduled', { turnId, reason: z.enum(['cancelled', 'closed']) }),
  durable('handed_off', { turnId, handOff }),
  durable('staff_message', { turnId, text: z.string(), by: person.optional() }),
  durable('handed_back', { turnId, expired: z.boolean(), by: person.optional(), note: z.string().optional() }),
  durable('message_guarded', { turnId, rule: rule.unwrap(), text: z.string().optional() }),
  durable('reply', { turnId, text: z.string(), thinking: z.string(), citations }),
  durable('call_requested', { ...ofCall, input }),
  durable('call_started', { ...ofCall, input, bySubAgent: z.literal(true).optional() }),
  durable('call_retried', { ...ofCall, attempt: z.int() }).partial({ cursor: true, at: true }),
  durable('call_progress', { ...ofCall, text: z.string() }),
  durable('call_waiting', { ...ofCall, call: waitingCall }),
  durable('call_deferred', { ...ofCall, why: z.enum(['goes_on', 'steered']).optional() }),
  durable('call_finished', {
    ...ofCall,
    outcome: z.string(),
    attempts: z.int(),
    result: z.string().optional(),
    isAnswer: z.boolean().optional(),
    rule,
  }),
  durable('approval_requested', { turnId, approval }),
  durable('approval_voted', {
    turnId,
    approvalId: z.string(),
    verdict: z.enum(['approve', 'deny']),
    edited: z.literal(true).optional(),
    own: z.literal(true).optional().describe("The decision was the caller's."),
  }),
  durable('approval_settled', { ...ofCall, approvalId: z.string(), outcome: approvalOutcome, rule }),
  durable('write_unknown', { turnId, write: doubtfulCall.extend({ id: z.string() }) }),
  durable('write_settled', { writeId: z.string(), outcome: finding }),
  durable('turn_finished', { turnId, result: turnResult, joined: z.array(turnId).optional() }),
  durable('described', description),
  durable('imported', { messages: z.int() }),
  durable('forked', { sourceId: z.string(), before: z.string().optional() }),
  durable('start_over', {}),
  z.object({ type: z.literal('stuck') }),
  durable('closed', { reason: z.string() }),
]);

export const problem = z.looseObject({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  code: z.string(),
  detail: z.string(),
  noWorker: z.boolean().optional().describe('With a 503: Temporal is up, and no worker answered.'),
});
