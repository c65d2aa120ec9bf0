import { z } from 'zod';

/** Takes any letter case, and a hyphen or a space for an underscore. */
export const oneOf = <const Choices extends readonly [string, ...string[]]>(...choices: Choices) =>
  z.preprocess(
    (value) => (typeof value === 'string' ? value.trim().toLowerCase().replace(/[- ]/g, '_') : value),
    z.enum(choices),
  );

export const note = z.string().max(2_000).nullish();

export const pageQuery = z.object({
  limit: z.coerce.number().int().min(1).max(200).default(50),
  cursor: z.string().max(4_000).optional().describe("The previous page's nextCursor."),
});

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
});

export const approvalOutcome = z.enum(['approved', 'denied', 'expired', 'withdrawn', 'replaced']);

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
});

export const unknownWrite = z.object({
  id: z.string(),
  conversationId: z.string(),
  ...ofCall,
  input,
  idempotencyKey: z.string(),
  key: z.string().optional(),
  cause: z.enum(['error', 'timeout', 'worker_lost', 'reset', 'terminated']),
  since: time,
});

export const conversation = z.object({
  id: z.string(),
  agent: z.string(),
  status: z.enum(['idle', 'working', 'awaiting_approval', 'needs_attention', 'closed']),
  updatedAt: time,
});

export const message = z.object({
  role: z.enum(['user', 'assistant']),
  turnId: z.string(),
  text: z.string(),
  at: time,
});

const doubtfulCall = z.object(ofCall);

const turnResult = z.object({
  turnId: z.string(),
  status: z.enum(['answered', 'limit_reached', 'refused', 'interrupted', 'failed']),
  reason: z.string().optional(),
  text: z.string(),
  output: z.unknown().optional(),
  unknownWrites: z.array(doubtfulCall),
  signInRequired: z.boolean().optional(),
});

const durable = <const Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
  z.object({ type: z.literal(type), cursor: z.int(), at: time, ...shape });

const turnId = z.string();

/** Events are parsed by this on their way out, so a field that is not listed here never reaches a front end. */
export const event = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), turnId, delta: z.string() }),
  z.object({ type: z.literal('thinking'), turnId, delta: z.string() }),
  z.object({ type: z.literal('reset'), turnId: turnId.optional() }),
  z.object({
    type: z.literal('sub_agent_approval'),
    turnId: turnId.optional(),
    approval,
    outcome: approvalOutcome.or(z.literal('pending')),
  }),
  durable('message', { turnId, text: z.string(), files: z.int() }),
  durable('message_refused', { turnId, reason: z.string() }),
  durable('turn_started', { turnId }),
  durable('reply', { turnId, text: z.string(), thinking: z.string() }),
  durable('call_requested', { ...ofCall, input }),
  durable('call_started', { ...ofCall, input }),
  durable('call_retried', { ...ofCall, attempt: z.int() }).partial({ cursor: true, at: true }),
  durable('call_deferred', ofCall),
  durable('call_finished', { ...ofCall, outcome: z.string(), attempts: z.int(), result: z.string().optional() }),
  durable('approval_requested', { turnId, approval }),
  durable('approval_voted', { turnId, approvalId: z.string(), verdict: z.enum(['approve', 'deny']) }),
  durable('approval_settled', { ...ofCall, approvalId: z.string(), outcome: approvalOutcome }),
  durable('write_unknown', { turnId, write: doubtfulCall.extend({ id: z.string() }) }),
  durable('write_settled', { writeId: z.string(), outcome: z.enum(['applied', 'not_applied']) }),
  durable('turn_finished', { turnId, result: turnResult }),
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
});
