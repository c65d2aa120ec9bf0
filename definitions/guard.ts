import type { Duration } from '@temporalio/common';
import type { User } from '../contract/user.ts';
import type { ApprovalRule } from './approval-rule.ts';
import { Checks, type Warning } from './checks.ts';

// biome-ignore lint/suspicious/noConfusingVoidType: a guard that has nothing to say need not return
type Passing<Verdict> = Verdict | undefined | void | Promise<Verdict | undefined | void>;

export type TextVerdict = { replace: string } | { block: string };
export type CallVerdict = { block: string } | { approval: Pick<ApprovalRule, 'by' | 'expiresIn' | 'editable'> };

interface Asked {
  user: User;
  /** Aborts at the guard's timeout. */
  signal: AbortSignal;
}

/** A check that returns nothing lets its subject pass. One that throws, times out or returns anything else blocks. */
export interface GuardOptions {
  name: string;
  /** Checks the user's words before the model reads them. `block` is what the user reads as the answer. */
  message?(subject: Asked & { text: string }): Passing<TextVerdict>;
  /** Checks a call before people are asked, after an edit, and before it runs. `block` tells the model why. */
  call?(subject: Asked & { tool: string; input: Record<string, unknown> }): Passing<CallVerdict>;
  /** Checks a tool's result or error before the model reads it. `block` tells the model why it is withheld. */
  result?(subject: Asked & { tool: string; text: string }): Passing<TextVerdict>;
  /** Checks the model's words before the user reads them. `block` is what the user reads in their place. */
  answer?(subject: Asked & { text: string }): Passing<TextVerdict>;
  /** For one check. Default: 5 seconds. */
  timeout?: Duration;
}

/**
 * A checked guard. Its fields are for the runtime; only `name` is stable.
 * @opaque
 */
export interface Guard extends Omit<GuardOptions, 'timeout'> {
  kind: 'guard';
  warnings: Warning[];
  timeoutMs: number;
}

export const GUARD_POINTS = ['message', 'call', 'result', 'answer'] as const;

/** Checks of your own on what goes into the model and what comes out of it. */
export function defineGuard(options: GuardOptions): Guard {
  const checks = new Checks(`Guard ${JSON.stringify(options?.name ?? '')}`);
  checks.keys(options, ['name', ...GUARD_POINTS, 'timeout']);
  const { name, timeout = '5s', ...points } = options;
  checks.name(name);
  checks.functions(points);
  if (GUARD_POINTS.every((point) => !points[point]))
    checks.fail(`checks nothing. Add one of: ${GUARD_POINTS.join(', ')}.`);
  return { ...points, kind: 'guard', name, warnings: checks.warnings, timeoutMs: checks.duration('timeout', timeout) };
}

export function checkGuards(guards: readonly Guard[], checks: Checks): void {
  if (!Array.isArray(guards) || guards.some((guard) => guard?.kind !== 'guard')) {
    checks.fail('has something in guards that is not a guard. Make each with defineGuard.');
  }
  const twice = guards.find(({ name }, index) => guards.findIndex((other) => other.name === name) < index);
  if (twice) checks.fail(`has two guards named "${twice.name}". Rename one.`);
}
