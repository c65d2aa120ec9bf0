import { z } from 'zod';

export const VERSION = 1;

const content = z.union([z.string(), z.array(z.looseObject({ type: z.string() }))]);
const person = z.looseObject({ id: z.string(), tenant: z.string().optional(), roles: z.array(z.string()).optional() });
const ofTurn = z.object({ turnId: z.string() });
const rule = z.object({ kind: z.string(), name: z.string().optional() });
const terms = z.unknown().optional();
const ofCall = ofTurn.extend({ callId: z.string(), tool: z.string(), input: z.unknown().optional() });

const step = z.discriminatedUnion('type', [
  /** A message that `steers` stands where it arrived, and `joined` where the model was given it. */
  ofTurn.extend({
    type: z.literal('message'),
    content,
    context: z.string().optional(),
    steers: z.boolean().optional(),
  }),
  ofTurn.extend({ type: z.literal('joined') }),
  /** A backend's event, or a follow-up that was due. */
  ofTurn.extend({ type: z.literal('told'), text: z.string(), reply: z.boolean(), untrusted: z.boolean().optional() }),
  ofTurn.extend({
    type: z.literal('handed_off'),
    to: z.object({ role: z.string(), tenant: z.string().nullable().optional() }),
    by: z.enum(['model', 'backend']),
    reason: z.string().optional(),
  }),
  ofTurn.extend({ type: z.literal('staff_message'), by: person, text: z.string() }),
  /** Without `by`, the hand-off expired. */
  ofTurn.extend({
    type: z.literal('handed_back'),
    by: person.optional(),
    note: z.string().optional(),
    reply: z.boolean(),
  }),
  ofCall.extend({ type: z.literal('waiting'), background: z.boolean() }),
  ofCall.extend({ type: z.literal('withdrawal') }),
  /** A guard replaced the turn's message with `content`, or blocked it. */
  ofTurn.extend({ type: z.literal('guarded'), rule, content: content.optional() }),
  ofTurn.extend({
    type: z.literal('reply'),
    content,
    stopReason: z.string().optional(),
    rule: rule.optional(),
    /** Tells apart the replies that a guard changed. */
    number: z.int().optional(),
  }),
  ofCall.extend({
    type: z.literal('approval'),
    needs: z.array(z.unknown()),
    terms,
    budgets: z.array(z.string()).optional(),
  }),
  ofCall.extend({
    type: z.literal('decision'),
    verdict: z.enum(['approve', 'deny']),
    approver: person,
    reason: z.string().optional(),
  }),
  ofCall.extend({
    type: z.literal('result'),
    outcome: z.string(),
    content,
    terms,
    rule: rule.optional(),
    untrusted: z.boolean().optional(),
    /** How the call's wait ended, unless the call was stopped. */
    wait: z.enum(['completed', 'expired']).optional(),
  }),
  ofTurn.extend({
    type: z.literal('end'),
    status: z.string(),
    output: z.unknown().optional(),
    rule: rule.optional(),
    /** What a guard said in place of an answer. */
    text: z.string().optional(),
  }),
]);
export const recording = z.object({
  version: z.literal(VERSION),
  agent: z.string(),
  user: person,
  /** From the start of the first call to that of the last. It tells whether a budget's window had moved on. */
  durationMs: z.number().optional(),
  steps: z.array(step).min(1),
});

export type Recording = z.infer<typeof recording>;
export type RecordedStep = z.infer<typeof step>;
export type StepOf<Type extends RecordedStep['type']> = Extract<RecordedStep, { type: Type }>;
