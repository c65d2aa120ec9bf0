import type { TurnResult } from './turns.ts';

export interface TurnSpan extends Pick<TurnResult, 'turnId' | 'status' | 'reason' | 'usage'> {
  agent: string;
  traceparent: string;
  startedAt: number;
  endedAt: number;
}

/** How the sandbox reaches the worker's tracer. Sinks are not called again on replay. */
export type SteadyhandSinks = { steadyhand: { traceTurn(span: TurnSpan): void } };
