import type { Duration } from '@temporalio/common';
import type { z } from 'zod';
import type { Poll, Retry } from '../contract/plans.ts';
import { SIZES } from '../contract/sizes.ts';
import type { User } from '../contract/user.ts';
import type { Effect } from '../contract/writes.ts';
import { API_TOOL_OPTIONS, type ApiToolOptions, checkApiOptions } from './api-options.ts';
import { type ApprovalRule, type Rule, toRules } from './approval-rule.ts';
import { checkSpends, type Spending } from './budget.ts';
import { Checks, type RetryOptions, type Warning } from './checks.ts';
import { hasPath, type JsonSchema } from './schema/json-schema.ts';
import { type ToolSchema, toolSchema } from './schema/tool-schema.ts';
import { checkSources, type Sources } from './sources.ts';
import type { ToolContext, WithTerms } from './tool-context.ts';

export type Reconciliation = { status: 'applied'; result?: unknown } | { status: 'not_applied' | 'unknown' };

// biome-ignore lint/suspicious/noConfusingVoidType: a hook without a return statement must fit.
type Cancellation = Reconciliation | void;

/** How the user, or the user's browser, completes a tool's calls. */
export interface Answering {
  kind: 'question' | 'client_tool';
  check(result: unknown, input: unknown): Promise<{ value: unknown; typedByUser?: boolean } | { problem: string }>;
}

/**
 * What `defineTool` takes, beside `inputSchema`. A duration is a string with a unit, such as `'30s'` or `'2 days'`, or
 * a number of milliseconds. No function may be a generator.
 */
export interface ToolOptions<Input = Record<string, unknown>, Terms = unknown> extends ApiToolOptions {
  /** 1 to 64 letters, digits, underscores and hyphens. */
  name: string;
  /** A prompt: say when to use the tool, when not to, and what it returns. */
  description: string;
  /** Decides what a failure means, and whether an attempt is ever repeated. */
  effect: Effect;
  /**
   * Looks up the facts outside the arguments that an approval rests on, such as a price. It must change nothing. If they
   * differ just before the call runs, people are asked again. Write it above the options that use its result.
   */
  terms?(input: Input, context: ToolContext): Terms | Promise<Terms>;
  /** Returns a string, any JSON value, a list of blocks such as text, images and search results, or `waitFor()`. */
  run(input: Input, context: ToolContext & WithTerms<Terms>): unknown;
  /** For one attempt. Default: 30 seconds. */
  timeout?: Duration;
  /** Default: 3 attempts, 1 second apart and doubling. */
  retry?: RetryOptions;
  /** With several rules, every one whose `when` holds must be met. */
  approval?: ApprovalRule<Input, NoInfer<Terms>> | ApprovalRule<Input, NoInfer<Terms>>[];
  /** The budgets that a call takes from before it runs. */
  spends?: readonly Spending<Input, NoInfer<Terms>>[];
  /** An outsider can write its results: mail, web pages, a memo field. Reading one brings `afterUntrusted` into force. */
  untrusted?: boolean;
  /** What holds once the model has read untrusted content. Default: `allow` for a read, and `{ by: 'user' }` for a write. */
  afterUntrusted?:
    | 'allow'
    | 'refuse'
    | Pick<ApprovalRule, 'by' | 'expiresIn' | 'remindEvery' | 'background' | 'editable'>;
  /** Asks the backend whether a doubtful attempt took effect. */
  reconcile?(input: Input, context: ToolContext & WithTerms<Terms>): Reconciliation | Promise<Reconciliation>;
  /**
   * Stops the job of a call that waits, when the call is interrupted, withdrawn or expires. A write says what became of
   * the job, as `reconcile` does. If it says nothing, `reconcile` is asked, or the outcome is unknown.
   */
  cancel?(input: Input, context: ToolContext & WithTerms<Terms>): Cancellation | Promise<Cancellation>;
  /** How long after an attempt ends the backend might still apply it. `not_applied` is believed only then. Default: 5 seconds. */
  settleTime?: Duration;
  /** A business key, such as an order id. It decides the idempotency key, and what an unknown outcome blocks. */
  key?(input: Input, context: { user: User }): string;
  /** Run this write again when the model repeats it within a turn. */
  repeatable?: boolean;
  /**
   * For a read that the model repeats until something has happened. A call with the same arguments starts `every` after
   * the last one ended, on a timer that an interrupt ends, up to `times` (default 10) in a turn. Polls count towards
   * `limits.rounds`, and not towards `limits.repeats`.
   */
  poll?: { every: Duration; times?: number };
  /**
   * For a read that takes milliseconds: first try it for a second as a local activity, which costs far less. If that
   * fails, it runs as any other read does. Messages and decisions wait meanwhile.
   */
  local?: boolean;
  /** Arguments that must have come from one of these sources: `{ iban: [{ tool: 'list_payees', path: '[].iban' }] }`. */
  sources?: Sources;
  /** Arguments to mask in logs, events, notices and the audit record: `['card.number']`. */
  secret?: readonly string[];
  /** Which users are offered the tool. Checked again at every call. If it throws, the tool is withheld. */
  availableTo?(user: User): boolean;
  /**
   * Run after the reply's earlier calls and before its later ones, approvals included unless they are in the
   * background.
   */
  alone?: boolean;
  /** Characters of a result that the model gets. Default: 100,000. */
  resultLimit?: number;
  /** Run only on workers that serve this queue. A call waits five minutes for one. Default: the conversation's. */
  taskQueue?: string;
  /** Findings of `steadyhand check` to accept, each with its reason: `{ 'unguarded-write': 'Only saves a draft.' }`. */
  waive?: Record<string, string>;
}

type Resolved =
  | 'timeout'
  | 'poll'
  | 'retry'
  | 'approval'
  | 'settleTime'
  | 'sources'
  | 'secret'
  | 'resultLimit'
  | 'spends'
  | 'afterUntrusted';

/**
 * A checked tool. `Input` is its arguments as the model writes them, and `Result` what `run` returns. Its fields are
 * for the runtime; only `name`, `description` and `effect` are stable.
 * @opaque
 */
export interface Tool<Name extends string = string, Input = unknown, Result = unknown>
  extends Omit<ToolOptions<unknown>, Resolved>,
    ToolSchema {
  kind: 'tool';
  name: Name;
  /** For the compiler alone: it is never set. */
  readonly __types?: { input: Input; result: Result };
  warnings: Warning[];
  timeoutMs: number;
  settleTimeMs: number;
  retry: Retry;
  rules: Rule[];
  poll?: Poll;
  sources: Sources;
  spends: readonly Spending<unknown>[];
  afterUntrusted: 'allow' | 'refuse' | Rule;
  secret: string[];
  resultLimit: number;
  /** The agent that answers its calls. `subAgentOf` gives the whole definition. */
  subAgent?: { name: string };
  answering?: Answering;
  /** Steadyhand wrote its schema and its code, so `steadyhand check` has nothing to say of them. */
  builtIn?: 'question' | 'follow_up' | 'hand_off' | 'withdraw';
}

/**
 * Tools that are known only once a worker starts, such as an MCP server's.
 * @opaque
 */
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
  ...['terms', 'spends', 'untrusted', 'afterUntrusted', 'cancel', 'local'],
];

function checkPaths(
  { sources = {}, secret = [] }: ToolOptions<never>,
  { rules, afterUntrusted, schema }: Tool,
  checks: Checks,
): void {
  if (!Array.isArray(secret)) checks.fail('has an invalid secret. Give a list of argument names.');
  const editable = [...rules, afterUntrusted].flatMap((rule) =>
    typeof rule === 'object' && Array.isArray(rule.editable) ? rule.editable : [],
  );
  for (const path of [...Object.keys(sources), ...secret, ...editable]) {
    if (!hasPath(schema.json, path)) {
      checks.fail(
        `has no argument "${path}". In sources, secret and editable, write paths like "cardId" or "payments[].id".`,
      );
    }
  }
  checkSources(sources, checks);
}

function toAfterUntrusted({ afterUntrusted, effect }: ToolOptions<never>, checks: Checks): Tool['afterUntrusted'] {
  const given = afterUntrusted ?? (effect === 'read' ? 'allow' : { by: 'user' as const });
  if (given === 'allow' || given === 'refuse') return given;
  if (typeof given !== 'object') checks.fail('has an invalid afterUntrusted. Use "allow", "refuse" or { by }.');
  checks.keys(given, ['by', 'expiresIn', 'remindEvery', 'background', 'editable'], 'afterUntrusted');
  return toRules(given, checks)[0] as Rule;
}

function toPoll({ poll, effect }: ToolOptions<never>, checks: Checks): Poll | undefined {
  if (poll === undefined) return undefined;
  if (effect !== 'read') checks.fail('is a write, but has poll, which is for reads. Poll with a tool that only reads.');
  checks.keys(poll, ['every', 'times'], 'poll');
  return { everyMs: checks.duration('poll.every', poll.every), times: checks.count('poll.times', poll.times ?? 10) };
}

function checkLocal({ local = false, effect, taskQueue }: ToolOptions<never>, checks: Checks): void {
  if (typeof local !== 'boolean') checks.fail('has an invalid local. Use true or false.');
  if (local && effect !== 'read') checks.fail('is a write, but has local, which is for reads. Remove it.');
  if (local && taskQueue !== undefined)
    checks.fail("has local, which runs it on the conversation's own worker, and a taskQueue. Remove one.");
}

interface ToolDefinition<Name extends string, Schema, Input, Terms, Result> extends ToolOptions<Input, Terms> {
  name: Name;
  /** A zod object, or a JSON Schema. */
  inputSchema: Schema | (JsonSchema & { _zod?: never });
  /** Returns a string, any JSON value, a list of blocks such as text, images and search results, or `waitFor()`. */
  run(input: Input, context: ToolContext & WithTerms<Terms>): Result;
}

/**
 * Defines a tool. Its input is typed by a zod schema. With a JSON Schema, annotate `run` or write `defineTool<Input>`;
 * the compiler then infers no other type argument, so the tool's name is any string.
 */
export function defineTool<
  // One signature for both kinds of schema: with overloads, the compiler blames a mistake on the wrong option.
  Given = Record<string, unknown>,
  Terms = unknown,
  const Name extends string = string,
  Schema extends z.ZodType | JsonSchema = Given extends z.ZodType ? Given : JsonSchema,
  Input extends z.output<Schema> = z.output<Schema> & (Schema extends z.ZodType ? unknown : Given),
  Result = unknown,
>(
  options: ToolDefinition<Name, Schema, Input, Terms, Result>,
): Tool<Name, Schema extends z.ZodType ? z.input<Schema> : NoInfer<Input>, Awaited<Result>>;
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
  const { description, effect, run, reconcile, key, availableTo, terms, untrusted = false, spends = [] } = rest;
  if (typeof description !== 'string' || description.trim() === '') {
    checks.fail('has no description. Say when to use the tool and what it returns.');
  }
  if (!EFFECTS.includes(effect)) {
    const found = effect === undefined ? 'no effect' : `the unknown effect ${JSON.stringify(effect)}`;
    checks.fail(`has ${found}. Set effect to "read", "idempotent-write" or "write".`);
  }
  if (run === undefined) checks.fail('has no run function. Add run(input, context).');
  checks.functions({ run, reconcile, key, availableTo, terms, cancel: rest.cancel });
  if (typeof untrusted !== 'boolean') checks.fail('has an invalid untrusted. Use true or false.');
  checkSpends(spends, checks);
  checkLocal(options, checks);
  const misplaced = effect === 'read' && WRITE_OPTIONS.find((option) => options[option] !== undefined);
  if (misplaced) checks.fail(`is a read, but has ${misplaced}, which is for writes. Remove it, or change the effect.`);

  const { schema, offeredSchema } = compileSchema(checks);
  checkApiOptions(options, schema.json, checks);
  const tool: Tool = {
    ...(rest as Omit<ToolOptions<unknown>, Resolved>),
    kind: 'tool',
    schema,
    offeredSchema,
    warnings: checks.warnings,
    timeoutMs: checks.duration('timeout', timeout),
    settleTimeMs: checks.duration('settleTime', settleTime),
    retry: checks.retry(retry, { maximumAttempts: 3 }),
    rules: toRules(approval, checks),
    afterUntrusted: toAfterUntrusted(options, checks),
    spends: spends as Tool['spends'],
    poll: toPoll(options, checks),
    sources: options.sources ?? {},
    secret: [options.secret ?? []].flat(),
    resultLimit: checks.count('resultLimit', options.resultLimit ?? SIZES.resultCharacters),
  };
  checkPaths(options, tool, checks);
  return tool;
}
