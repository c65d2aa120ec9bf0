import { z } from 'zod';

export const VERSION = 1;

const content = z.union([z.string(), z.array(z.looseObject({ type: z.string() }))]);
const person = z.looseObject({ id: z.string(), tenant: z.string().optional(), roles: z.array(z.string()).optional() });
const ofTurn = z.object({ turnId: z.string() });
const ofCall = ofTurn.extend({ callId: z.string(), tool: z.string(), input: z.unknown().optional() });

const step = z.discriminatedUnion('type', [
  ofTurn.extend({ type: z.literal('message'), content }),
  ofTurn.extend({ type: z.literal('reply'), content, stopReason: z.string().optional() }),
  ofCall.extend({ type: z.literal('approval'), needs: z.array(z.unknown()) }),
  ofCall.extend({
    type: z.literal('decision'),
    verdict: z.enum(['approve', 'deny']),
    approver: person,
    reason: z.string().optional(),
  }),
  ofCall.extend({ type: z.literal('result'), outcome: z.string(), content }),
  ofTurn.extend({ type: z.literal('end'), status: z.string(), output: z.unknown().optional() }),
]);
export const recording = z.object({
  version: z.literal(VERSION),
  agent: z.string(),
  user: person,
  steps: z.array(step).min(1),
});

export type Recording = z.infer<typeof recording>;
export type RecordedStep = z.infer<typeof step>;
export type StepOf<Type extends RecordedStep['type']> = Extract<RecordedStep, { type: Type }>;
