import type { Duration } from '@temporalio/common';
import type { z } from 'zod';
import type { Poll, Retry } from '../contract/plans.ts';
import { SIZES } from '../contract/sizes.ts';
import type { User } from '../contract/user.ts';
import type { Effect } from '../contract/writes.ts';
import { API_TOOL_OPTIONS, type ApiToolOptions, checkApiOptions } from './api-options.ts';
import { type ApprovalRule, type Rule, toRules } from './approval-rule.ts';
import { Checks, type RetryOptions, type Warning } from './checks.ts';
import type { Schema } from './schema/compile.ts';
import { hasPath, type JsonSchema } from './schema/json-schema.ts';
import { type ToolSchema, toolSchema } from './schema/tool-schema.ts';
import type { ToolContext } from './tool-context.ts';

export type Reconciliation = { status: 'applied'; result?: unknown } | { status: 'not_applied' | 'unknown' };

export interface ToolOptions<Input = Record<string, unknown>> extends ApiToolOptions {
  name: string;
  /** A prompt: say when to use the tool, when not to, and what it returns. */
  description: string;
  /** Decides what a failure means, and whether an attempt is ever repeated. */
  effect: Effect;
  /** Returns a string, any JSON value, or a list of blocks such as text, images and search results. */
  run(input: Input, context: ToolContext): unknown;
  /** For one attempt. Default: 30 seconds. */
  timeout?: Duration;
  /** Default: 3 attempts, 1 second apart and doubling. */
  retry?: RetryOptions;
  /** With several rules, every one whose `when` holds must be met. */
  approval?: ApprovalRule<Input> | ApprovalRule<Input>[];
  /** Asks the backend whether a doubtful attempt took effect. */
  reconcile?(input: Input, context: ToolContext): Reconciliation | Promise<Reconciliation>;
  /** How long after an attempt ends the backend might still apply it. `not_applied` is believed only then. Default: 5 seconds. */
  settleTime?: Duration;
  /** A business key, such as an order id. It decides the idempotency key, and what an unknown outcome blocks. */
  key?(input: Input, context: { user: User }): string;
  /** Run this write again when the model repeats it within a turn. */
  repeatable?: boolean;
  /**
   * For a read that the model repeats until something has happened. Calls with the same arguments start at least
   * `every` apart, up to `times` (default 10) in a turn, and do not count towards `limits.repeats`.
   */
  poll?: { every: Duration; times?: number };
  /** Arguments that must have come from a result of the named tools: `{ 'payments[].id': ['list_cards'] }`. */
  sources?: Record<string, readonly string[]>;
  /** Arguments to mask in logs, events, notices and the audit record: `['card.number']`. */
  secret?: readonly string[];
  /** Which users are offered the tool. Checked again at every call. */
  availableTo?(user: User): boolean;
  /** Wait for the reply's earlier calls, and let no other call run meanwhile. */
  alone?: boolean;
  /** Characters of a result that the model gets. Default: 100,000. */
  resultLimit?: number;
  taskQueue?: string;
  /** Findings of `steadyhand check` to accept, each with its reason: `{ 'unguarded-write': 'Only saves a draft.' }`. */
  waive?: Record<string, string>;
}

type Resolved = 'timeout' | 'poll' | 'retry' | 'approval' | 'settleTime' | 'sources' | 'secret' | 'resultLimit';

/** A checked tool. Its fields are for the runtime; only `name`, `description` and `effect` are stable. */
export interface Tool extends Omit<ToolOptions<unknown>, Resolved>, ToolSchema {
  kind: 'tool';
  warnings: Warning[];
  timeoutMs: number;
  settleTimeMs: number;
  retry: Retry;
  rules: Rule[];
  poll?: Poll;
  sources: Record<string, readonly string[]>;
  secret: string[];
  resultLimit: number;
  /** The agent that answers its calls. `subAgentOf` gives the whole definition. */
  subAgent?: { name: string };
}

/** Tools that are known only once a worker starts, such as an MCP server's. */
export interface Toolset {
  kind: 'toolset';
  name: string;
  /** Every one of its tools is a read. */
  onlyReads?: boolean;
  /** `directory` is where the config file is. */
  load(context: { directory: string }): Promise<Tool[]>;
  /** What keeps its tools from working now. `steadyhand check` reports each as an error; `load` may fail if there are any. */
  review?(context: { directory: string }): Promise<{ code: string; tool: string; message: string }[]>;
  close(): Promise<void>;
}

const EFFECTS: readonly unknown[] = ['read', 'idempotent-write', 'write'];
const WRITE_OPTIONS = ['reconcile', 'settleTime', 'key', 'repeatable'] as const;
const OPTIONS = [
  ...['name', 'description', 'inputSchema', 'effect', 'run', 'timeout', 'retry', 'approval', ...WRITE_OPTIONS],
  ...['poll', 'sources', 'secret', 'availableTo', 'alone', 'resultLimit', 'taskQueue', ...API_TOOL_OPTIONS, 'waive'],
];

function checkPaths({ sources = {}, secret = [] }: ToolOptions<never>, schema: Schema, checks: Checks): void {
  if (!Array.isArray(secret)) checks.fail('has an invalid secret. Give a list of argument names.');
  for (const path of [...Object.keys(sources), ...secret]) {
    if (!hasPath(schema.json, path)) {
      checks.fail(`has no argument "${path}". In sources and secret, write paths like "cardId" or "payments[].id".`);
    }
  }
  for (const [path, tools] of Object.entries(sources)) {
    if (!Array.isArray(tools) || tools.length === 0) checks.fail(`names no source for "${path}". List tool names.`);
  }
}

function toPoll({ poll, effect }: ToolOptions<never>, checks: Checks): Poll | undefined {
  if (poll === undefined) return undefined;
  if (effect !== 'read') checks.fail('is a write, but has poll, which is for reads. Poll with a tool that only reads.');
  checks.keys(poll, ['every', 'times'], 'poll');
  return { everyMs: checks.duration('poll.every', poll.every), times: checks.count('poll.times', poll.times ?? 10) };
}

export function defineTool<S extends z.ZodType>(options: ToolOptions<z.output<S>> & { inputSchema: S }): Tool;
export function defineTool<Input = Record<string, unknown>>(
  options: ToolOptions<Input> & { inputSchema: JsonSchema & { _zod?: never } },
): Tool;
export function defineTool(options: ToolOptions<never> & { inputSchema: unknown }): Tool {
  return createTool(options, (checks) => toolSchema(options.inputSchema, { strict: options.strict }, checks));
}

/** Checks a tool's options. `compileSchema` lets a toolset bring a schema that it has compiled in its own way. */
export function createTool(
  options: ToolOptions<never> & { inputSchema?: unknown },
  compileSchema: (checks: Checks) => ToolSchema,
): Tool {
  const checks = new Checks(`Tool ${JSON.stringify(options?.name ?? '')}`);
  checks.keys(options, OPTIONS);
  checks.name(options.name);
  const { inputSchema: _source, timeout = '30s', settleTime = '5s', retry = {}, approval, ...rest } = options;
  const { description, effect, run, reconcile, key, availableTo } = rest;
  if (typeof description !== 'string' || description.trim() === '') {
    checks.fail('has no description. Say when to use the tool and what it returns.');
  }
  if (!EFFECTS.includes(effect)) {
    const found = effect === undefined ? 'no effect' : `the unknown effect ${JSON.stringify(effect)}`;
    checks.fail(`has ${found}. Set effect to "read", "idempotent-write" or "write".`);
  }
  if (run === undefined) checks.fail('has no run function. Add run(input, context).');
  checks.functions({ run, reconcile, key, availableTo });
  const misplaced = effect === 'read' && WRITE_OPTIONS.find((option) => options[option] !== undefined);
  if (misplaced) checks.fail(`is a read, but has ${misplaced}, which is for writes. Remove it, or change the effect.`);

  const { schema, offeredSchema } = compileSchema(checks);
  checkApiOptions(options, schema.json, checks);
  checkPaths(options, schema, checks);
  return {
    ...(rest as Omit<ToolOptions<unknown>, Resolved>),
    kind: 'tool',
    schema,
    offeredSchema,
    warnings: checks.warnings,
    timeoutMs: checks.duration('timeout', timeout),
    settleTimeMs: checks.duration('settleTime', settleTime),
    retry: checks.retry(retry, { maximumAttempts: 3 }),
    rules: toRules(approval, checks),
    poll: toPoll(options, checks),
    sources: options.sources ?? {},
    secret: [...(options.secret ?? [])],
    resultLimit: checks.count('resultLimit', options.resultLimit ?? SIZES.resultCharacters),
  };
}
