import { z } from 'zod';

export const VERSION = 1;

const content = z.union([z.string(), z.array(z.looseObject({ type: z.string() }))]);
const person = z.looseObject({ id: z.string(), tenant: z.string().optional(), roles: z.array(z.string()).optional() });
const ofTurn = z.object({ turnId: z.string() });
const rule = z.object({ kind: z.string(), name: z.string().optional() });
const terms = z.unknown().optional();
const ofCall = ofTurn.extend({ callId: z.string(), tool: z.string(), input: z.unknown().optional() });

const step = z.discriminatedUnion('type', [
  ofTurn.extend({ type: z.literal('message'), content }),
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
