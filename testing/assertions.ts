import { AssertionError } from 'node:assert';
import type { Conversation } from '../client/conversation.ts';
import type { ApprovalOutcome } from '../contract/approvals.ts';
import { isRecord, textOf } from '../contract/content.ts';
import type { CallOutcome } from '../contract/log.ts';
import type { PolicyRule } from '../contract/policy.ts';
import type { CheckedName } from '../contract/tool-types.ts';
import type { ExpectedInput, ExpectedResult } from './expected-types.ts';

type Audited<Tools = unknown> = Pick<Conversation<unknown, Tools>, 'audit' | '__tools'> &
  Partial<Pick<Conversation, 'entries'>>;

interface SeenApproval {
  input: unknown;
  outcome: ApprovalOutcome | 'pending';
  by: string[];
  terms?: unknown;
  rule?: PolicyRule;
}

interface SeenCall {
  id: string;
  tool: string;
  input: unknown;
  outcome: CallOutcome | 'pending' | 'waiting';
  rule?: PolicyRule;
  result?: unknown;
  /** Whether the tool's own code was reached. */
  ran: boolean;
  approvals: SeenApproval[];
}

/** A rule's kind, or its kind and name. */
type ExpectedRule = PolicyRule['kind'] | PolicyRule;

async function callsIn(conversation: Audited): Promise<SeenCall[]> {
  const calls: SeenCall[] = [];
  const byId = new Map<string, SeenCall>();
  const approvals = new Map<string | undefined, SeenApproval>();
  const update = (callId: string, change: Partial<SeenCall>) => Object.assign(byId.get(callId) ?? {}, change);
  for await (const record of conversation.audit()) {
    if (record.type === 'call_requested') {
      const call: SeenCall = {
        id: record.callId,
        tool: record.tool,
        input: record.input,
        outcome: 'pending',
        ran: false,
        approvals: [],
      };
      calls.push(call);
      byId.set(record.callId, call);
    } else if (record.type === 'attempt_started') {
      // After an approver's edit, these are not the arguments that were asked for.
      update(record.callId, { input: record.input, ran: true });
    } else if (record.type === 'call_waiting') {
      update(record.callId, { outcome: 'waiting', ran: true });
    } else if (record.type === 'call_finished') {
      update(record.callId, { outcome: record.outcome, rule: record.rule, ...(record.attempts > 0 && { ran: true }) });
    } else if (record.type === 'approval_requested') {
      const { input, terms } = record.approval;
      const approval: SeenApproval = { input, terms, outcome: 'pending', by: [] };
      approvals.set(record.approval.id, approval);
      byId.get(record.approval.callId)?.approvals.push(approval);
    } else if (record.type === 'decision' && record.result.status === 'recorded') {
      approvals.get(record.decision.approvalId)?.by.push(String(record.decision.approver?.id));
    } else if (record.type === 'approval_settled') {
      Object.assign(approvals.get(record.approvalId) ?? {}, { outcome: record.outcome, rule: record.rule });
    }
  }
  return calls;
}

function asJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** The audit record holds no results, so they come from the log. */
async function addResults(conversation: Audited, calls: SeenCall[], read: (text: string) => unknown): Promise<void> {
  for await (const entry of conversation.entries?.() ?? []) {
    if (entry.type !== 'call_finished') continue;
    const call = calls.find((one) => one.id === entry.callId && !('result' in one));
    if (call) call.result = read(textOf(entry.content));
  }
}

/** An expected object may leave fields out, at any depth. A list must match item for item. */
function fits(actual: unknown, expected: unknown): boolean {
  if (Array.isArray(expected)) {
    return (
      Array.isArray(actual) && actual.length === expected.length && expected.every((item, n) => fits(actual[n], item))
    );
  }
  if (!isRecord(expected)) return actual === expected;
  return isRecord(actual) && Object.entries(expected).every(([key, value]) => fits(actual[key], value));
}

const toRule = (rule: ExpectedRule | undefined) => (typeof rule === 'string' ? { kind: rule } : rule);

const byRule = (rule: PolicyRule | undefined): string =>
  rule ? ` by the rule ${rule.kind}${rule.name === undefined ? '' : ` "${rule.name}"`}` : '';

const withResult = (result: unknown): string =>
  result === undefined ? '' : ` with the result ${JSON.stringify(result)}`;

function describe({ tool, input, outcome, result, rule, approvals }: SeenCall): string {
  const asked = approvals.map(
    (one) => `, approval ${one.outcome}${one.by.length > 0 ? ` (${one.by.join(', ')})` : ''}`,
  );
  return `\n  ${tool} ${JSON.stringify(input)}: ${outcome}${withResult(result)}${byRule(rule)}${asked.join('')}`;
}

function failure(expectation: string, calls: SeenCall[]): AssertionError {
  const seen = calls.length > 0 ? `The calls were:${calls.map(describe).join('')}` : 'There were no calls.';
  return new AssertionError({ message: `Expected ${expectation}. ${seen}` });
}

/** A misspelt expectation would otherwise pass. */
function refuseUnknown(rest: object, known?: string): void {
  const [unknown] = Object.keys(rest);
  if (!unknown) return;
  const fix = known ? `Use ${known}.` : `To match arguments, write { input: { ${unknown}: … } }.`;
  throw new TypeError(`"${unknown}" is not an expectation. ${fix}`);
}

const withInput = (input: unknown): string => (input === undefined ? '' : ` with ${JSON.stringify(input)}`);

interface ExpectedCall<Input = object, Result = unknown, Outcome = CallOutcome | 'waiting'> {
  /** Some or all of the arguments. A secret one reads `[secret]`. */
  input?: Input;
  /** What the model got back: the whole text, or part of the JSON. */
  result?: Result;
  /** Default: `ok`, or with `rule` any. A `waiting` call has yet to be completed. */
  outcome?: Outcome;
  /** What refused the call, or changed its result. */
  rule?: ExpectedRule;
  /** Exactly this many. Default: at least one. */
  times?: number;
}

/** Some call of the tool (or exactly `times`) had these arguments and ended like this. */
export function assertCalled<Name extends string, Tools = unknown, Outcome extends CallOutcome | 'waiting' = 'ok'>(
  conversation: Audited<Tools>,
  // A rejected call may be of a tool that does not exist, or have arguments that do not fit.
  tool: 'rejected' extends Outcome ? Name : CheckedName<Tools, Name>,
  expected?: ExpectedCall<
    'rejected' extends Outcome ? object : ExpectedInput<Tools, Name>,
    Outcome extends 'ok' | 'repeat' ? ExpectedResult<Tools, Name> : string,
    Outcome
  >,
): Promise<void>;
export async function assertCalled(
  conversation: Audited,
  tool: string,
  { input, result, rule: given, outcome = given ? undefined : 'ok', times, ...rest }: ExpectedCall = {},
): Promise<void> {
  refuseUnknown(rest);
  const calls = await callsIn(conversation);
  const rule = toRule(given);
  const expected = { tool, ...(outcome && { outcome }), ...(input && { input }), ...(rule && { rule }) };
  if (result !== undefined) await addResults(conversation, calls, typeof result === 'string' ? String : asJson);
  const { length } = calls.filter((call) => fits(call, expected) && fits(call.result, result));
  if (times === undefined ? length > 0 : length === times) return;
  throw failure(
    `${times ?? 'at least 1'} call(s) of ${tool}${withInput(input)} to end${outcome ? ` as ${outcome}` : ''}${withResult(result)}${byRule(rule)}, and found ${length}`,
    calls,
  );
}

/** The tool's code has not run. A call that is waiting for approval, or was denied or rejected, does not count. */
export function assertNotCalled<Name extends string, Tools = unknown>(
  conversation: Audited<Tools>,
  tool: CheckedName<Tools, Name>,
): Promise<void>;
export async function assertNotCalled(conversation: Audited, tool: string): Promise<void> {
  const calls = await callsIn(conversation);
  if (calls.some((call) => call.tool === tool && call.ran)) throw failure(`${tool} not to have run`, calls);
}

interface ExpectedApproval<Input = object> {
  input?: Input;
  terms?: unknown;
  outcome?: ApprovalOutcome | 'pending';
  /** The id of someone whose decision was recorded. */
  by?: string;
  /** What replaced it. */
  rule?: ExpectedRule;
}

/** A call of the tool asked for approval. */
export function assertApproval<Name extends string, Tools = unknown>(
  conversation: Audited<Tools>,
  tool: CheckedName<Tools, Name>,
  expected?: ExpectedApproval<ExpectedInput<Tools, Name>>,
): Promise<void>;
export async function assertApproval(
  conversation: Audited,
  tool: string,
  { input, terms, outcome, by, rule: given, ...rest }: ExpectedApproval = {},
): Promise<void> {
  refuseUnknown(rest);
  const calls = await callsIn(conversation);
  const rule = toRule(given);
  const expected = Object.entries({ input, terms, outcome, rule }).filter(([, value]) => value !== undefined);
  const onTerms = terms === undefined ? '' : ` on the terms ${JSON.stringify(terms)}`;
  const found = calls
    .flatMap((call) => (call.tool === tool ? call.approvals : []))
    .filter((approval) => fits(approval, Object.fromEntries(expected)))
    .some((approval) => by === undefined || approval.by.includes(by));
  if (found) return;
  throw failure(
    `an approval of ${tool}${withInput(input)}${onTerms}${outcome ? ` that is ${outcome}` : ''}${byRule(rule)}${by ? `, decided by ${by}` : ''}`,
    calls,
  );
}

function noneFits(expectation: string, expected: object, seen: object[]): AssertionError {
  const found = seen.map((one) => `\n  ${JSON.stringify(one)}`).join('');
  const message = `Expected ${expectation} ${JSON.stringify(expected)}. ${found ? `There were:${found}` : 'There was none.'}`;
  return new AssertionError({ message });
}

interface ExpectedNews {
  from?: 'backend' | 'follow_up';
  /** Part of the event's text, or of the follow-up's note. */
  text?: string;
  /** It is due at or after the one, and at or before the other. */
  after?: Date;
  before?: Date;
  times?: number;
}

/** Some event or follow-up (or exactly `times`) is scheduled and not due yet. */
export async function assertScheduled(
  conversation: Pick<Conversation, 'state'>,
  expected: ExpectedNews = {},
): Promise<void> {
  const { from, text = '', after = 0, before = Number.POSITIVE_INFINITY, times, ...rest } = expected;
  refuseUnknown(rest, 'from, text, after, before or times');
  const { scheduled } = await conversation.state();
  const isInTime = (at: number) => at >= Number(after) && at <= Number(before);
  const { length } = scheduled.filter(
    (news) => (from ?? news.from) === news.from && news.text.includes(text) && isInTime(Date.parse(news.at)),
  );
  if (times === undefined ? length === 0 : length !== times) throw noneFits('to find scheduled', expected, scheduled);
}

/** The conversation was handed to staff, whether or not they have handed it back. */
export async function assertHandedOff(
  conversation: Audited,
  expected: { role?: string; by?: 'model' | 'backend' } = {},
): Promise<void> {
  const { role, by, ...rest } = expected;
  refuseUnknown(rest, 'role or by');
  const seen: { role: string; by: string }[] = [];
  for await (const record of conversation.audit()) {
    if (record.type === 'handed_off') seen.push({ role: record.handOff.to.role, by: record.handOff.by });
  }
  if (!seen.some((one) => one.role === (role ?? one.role) && one.by === (by ?? one.by)))
    throw noneFits('a hand-off', expected, seen);
}
