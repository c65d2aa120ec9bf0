import type { Duration } from '@temporalio/common';
import type { Client } from '../../client/connect.ts';
import type { Conversation, SendOptions } from '../../client/conversation.ts';
import { checkContent, checkUser, type MessageContent } from '../../client/input.ts';
import type { Approval, Decision } from '../../contract/approvals.ts';
import { isRecord } from '../../contract/content.ts';
import type { TurnResult } from '../../contract/turns.ts';
import type { User } from '../../contract/user.ts';
import type { WaitingCall } from '../../contract/waiting.ts';
import { Checks } from '../../definitions/checks.ts';
import { type Config, defineConfig } from '../../definitions/config.ts';
import type { Script } from '../script.ts';
import { MAX_CONCURRENCY, MAX_TRIALS } from './limits.ts';

type Awaitable<T> = T | Promise<T>;
type Resolver = NonNullable<Config['credentials']>;

/** What a case's functions know of the trial. */
export interface Trial<Backend> {
  /** What the suite's `backend.start` returned for this trial. */
  backend: Backend;
  user: User;
  /** Counts from 1 within the case. */
  number: number;
}

export type Verdict = Decision['verdict'] | Pick<Decision, 'verdict' | 'reason' | 'input'>;
export type CaseMessage = MessageContent | { content: MessageContent; context?: string };

export interface Simulation {
  /** What the user wants, and what they know. */
  goal: string;
  /** The most messages that the user sends. Default: 8. */
  turns?: number;
  /** Default: the agent's model. */
  model?: string;
}

/**
 * One thing that a user asks for, and how to tell that they got it. Sub-agents' approvals, questions and jobs are
 * handled as the agent's own. A hand-off to staff or a failed turn ends the user's part.
 */
export interface EvalCase<Backend = undefined> {
  /** Identifies the case in reports and baselines. */
  name: string;
  /** Default: the config's first. */
  agent?: string;
  /** Without an `id`, each trial has a new user. */
  user?: Partial<User>;
  /** Sent one by one, each when the conversation has come to rest. */
  messages?: readonly CaseMessage[];
  /** A model plays the user, after any `messages`. */
  simulate?: Simulation;
  /** Puts the backend into the state that the case begins with. */
  setup?(trial: Trial<Backend>): unknown;
  /** The user's sign-in token, for `context.token()`. */
  token?(trial: Trial<Backend>): Awaitable<SendOptions['token']>;
  /** Speaks for everyone whose approval a call needs. Default: deny. */
  decide?(approval: Approval, trial: Trial<Backend>): Awaitable<Verdict | undefined>;
  /** Answers `ask_user`; a list is used in order. Default: the simulated user answers, or else nobody does. */
  answers?:
    | readonly string[]
    | ((question: { question: string; choices?: string[] }, trial: Trial<Backend>) => Awaitable<string | undefined>);
  /** Completes a job or a client tool. With `wait`, the backend will. Default: the call fails. */
  complete?(
    call: WaitingCall,
    trial: Trial<Backend>,
  ): Awaitable<{ result: unknown } | { error: string } | 'wait' | undefined>;
  /** The trial fails if this throws or returns false. `results` has every turn's, oldest first. */
  check?(trial: Trial<Backend> & { conversation: Conversation; results: TurnResult[] }): unknown;
  /**
   * What stands in for the model under `--scripted`. A simulated user's messages come from it too, and `'[DONE]'` ends
   * them.
   */
  script?: Script;
}

/** What `defineEval` takes. */
export interface EvalSuite<Backend = undefined> {
  config: Config;
  /** Gives each trial a backend of its own. */
  backend?: {
    /** `client` lets the backend complete jobs. */
    start(trial: { user: User; client: Client }): Awaitable<Backend>;
    stop?(backend: Backend): unknown;
    /** Takes the place of the config's resolver, to point the tools at this backend. */
    credentials?(backend: Backend, request: Parameters<Resolver>[0]): ReturnType<Resolver>;
  };
  cases: readonly EvalCase<NoInfer<Backend>>[];
  /** How often each case runs. Default: 4. */
  trials?: number;
  /** Trials that run at once. Raise it only if they share no backend state. Default: 1. */
  concurrency?: number;
  /** For one trial. Default: 5 minutes. */
  timeout?: Duration;
}

export type AnyCase = EvalCase<unknown>;
export type AnySuite = EvalSuite<unknown>;

const MAX_TIMEOUT_MS = 24 * 3_600_000;

const CASE_OPTIONS = [
  ...['name', 'agent', 'user', 'messages', 'simulate', 'setup', 'token'],
  ...['decide', 'answers', 'complete', 'check', 'script'],
];

/** Names that read the same are the same case, however an editor has saved them. */
export const caseKey = (name: string): string => name.normalize('NFC').trim().replace(/\s+/g, ' ').toLowerCase();

export const toMessage = (message: CaseMessage): { content: MessageContent; context?: string } =>
  isRecord(message) ? (message as { content: MessageContent }) : { content: message as MessageContent };

export function timeoutOf({ timeout = '5 minutes' }: Pick<AnySuite, 'timeout'>): number {
  const checks = new Checks('The suite');
  const ms = checks.duration('timeout', timeout);
  return ms <= MAX_TIMEOUT_MS ? ms : checks.fail('has a timeout of over a day. Use a shorter one.');
}

const isText = (value: unknown): value is string => typeof value === 'string' && value.trim() !== '';

function checkUserPart({ messages = [], simulate, user = {} }: AnyCase, checks: Checks): void {
  if (!Array.isArray(messages)) checks.fail('has invalid messages. Give a list, such as ["Refund order A17"].');
  if (!isRecord(user)) checks.fail('has an invalid user. Give an object, such as { id: "c-17" }.');
  if (messages.length === 0 && simulate === undefined)
    checks.fail('has nothing for the user to say. Give messages: ["…"], or simulate: { goal: "…" }.');
  for (const message of messages) checks.keys(toMessage(message), ['content', 'context'], 'messages');
  try {
    for (const message of messages) checkContent(toMessage(message).content);
    checkUser({ id: 'any', ...user } as User);
  } catch (cause) {
    checks.fail(`cannot be sent. ${(cause as Error).message}`, cause);
  }
  if (simulate === undefined) return;
  checks.keys(simulate, ['goal', 'turns', 'model'], 'simulate');
  if (!isText(simulate.goal)) checks.fail('needs simulate.goal. Say what the user wants, and what they know.');
  if (simulate.turns !== undefined) checks.count('simulate.turns', simulate.turns);
  if (simulate.model !== undefined && !isText(simulate.model))
    checks.fail("has an invalid simulate.model. Give a model's id.");
}

function checkCase(given: AnyCase, index: number, { agents }: Config): void {
  const checks = new Checks(isText(given?.name) ? `Case ${JSON.stringify(given.name)}` : `Case ${index + 1}`);
  checks.keys(given, CASE_OPTIONS);
  const { name, agent, setup, token, decide, answers, complete, check, script } = given;
  if (!isText(name)) checks.fail('needs a name.');
  const names = agents.map((one) => one.name);
  if (agent !== undefined && !names.includes(agent))
    checks.fail(`names the agent ${JSON.stringify(agent)}, which the config lacks. Use one of: ${names.join(', ')}.`);
  checkUserPart(given, checks);
  checks.functions({ setup, token, decide, complete, check });
  if (answers !== undefined && typeof answers !== 'function' && !(Array.isArray(answers) && answers.every(isText)))
    checks.fail('has invalid answers. Give a list of texts, or a function of the question.');
  if (script !== undefined && typeof script !== 'function' && !Array.isArray(script))
    checks.fail('has an invalid script. Give a list of steps, or a function of the request.');
}

/** Refuses two cases of one name, which a report or a baseline could not tell apart. */
export function checkCaseNames(cases: readonly { name: string }[], subject: string): void {
  const seen = new Set<string>();
  for (const { name } of cases) {
    if (seen.has(caseKey(name))) new Checks(subject).fail(`has two cases named ${JSON.stringify(name)}. Rename one.`);
    seen.add(caseKey(name));
  }
}

/** Cases for `steadyhand eval`, which runs each several times against the model. Make it a file's default export. */
export function defineEval<Backend = undefined>(suite: EvalSuite<Backend>): EvalSuite<Backend> {
  const checks: Checks = new Checks('The suite');
  checks.keys(suite, ['config', 'backend', 'cases', 'trials', 'concurrency', 'timeout']);
  const { config, backend, cases, trials = 1, concurrency = 1 } = suite as AnySuite;
  if (!isRecord(config) || !('agents' in config))
    checks.fail('needs a config. Import the default export of steadyhand.config.ts, or give { agents: [agent] }.');
  defineConfig(config);
  if (backend !== undefined) {
    checks.keys(backend, ['start', 'stop', 'credentials'], 'backend');
    const { start, stop, credentials } = backend;
    checks.functions({ 'backend.start': start ?? null, 'backend.stop': stop, 'backend.credentials': credentials });
  }
  if (!Array.isArray(cases) || cases.length === 0) checks.fail('needs cases. Give a list of at least one.');
  for (const [index, one] of cases.entries()) checkCase(one, index, config);
  checkCaseNames(cases, 'The suite');
  if (checks.count('trials', trials) > MAX_TRIALS) checks.fail(`has too many trials. Use at most ${MAX_TRIALS}.`);
  if (checks.count('concurrency', concurrency) > MAX_CONCURRENCY)
    checks.fail(`has too high a concurrency. Use at most ${MAX_CONCURRENCY}.`);
  timeoutOf(suite);
  return suite;
}
