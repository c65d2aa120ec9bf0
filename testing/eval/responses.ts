// Whatever a conversation waits for gets a response at once, so that no trial hangs on people or jobs.
import type { Client } from '../../client/connect.ts';
import { type Approval, tenantFor } from '../../contract/approvals.ts';
import { isRecord } from '../../contract/content.ts';
import type { ConversationState } from '../../contract/conversations.ts';
import type { Approver } from '../../contract/user.ts';
import { type Completion, questionOf, type WaitingCall } from '../../contract/waiting.ts';
import { inSuiteCode, TrialEnd } from './outcome.ts';
import type { SimulatedUser } from './simulated-user.ts';
import type { AnyCase, Trial, Verdict } from './suite.ts';

type Response = Omit<Completion, 'completionId'>;

const NO_ANSWER = { error: 'The user gave no answer.' };
const NO_RESULT = { error: 'No result came.' };

/** Made-up people who together meet every need. */
const approversFor = ({ needs, requester }: Approval): Approver[] =>
  needs.flatMap((need, index) =>
    need === 'user'
      ? requester
      : Array.from({ length: need.count }, (_, n) => ({
          id: `approver-${index + 1}-${n + 1}`,
          tenant: tenantFor(need, requester),
          roles: [need.role],
        })),
  );

function toDecision(given: Verdict = 'deny'): Exclude<Verdict, string> {
  const decision = typeof given === 'string' ? { verdict: given } : given;
  const verdict = String(decision?.verdict).trim().toLowerCase();
  if (verdict === 'approve' || verdict === 'deny') return { ...decision, verdict };
  throw new TrialEnd('error', `decide returned ${JSON.stringify(given)}. Return "approve", "deny" or { verdict }.`);
}

interface Options {
  client: Client;
  evalCase: AnyCase;
  trial: Trial<unknown>;
  simulated?: SimulatedUser;
}

export class Responses {
  readonly #handled = new Set<string>();
  readonly #edited = new Set<string | undefined>();
  #questions = 0;
  readonly #options: Options;

  constructor(options: Options) {
    this.#options = options;
  }

  async respondTo({ approvals, waitingCalls }: ConversationState): Promise<void> {
    for (const approval of approvals) if (this.#isNew(approval.id)) await this.#decide(approval);
    for (const call of waitingCalls) if (this.#isNew(call.completionId)) await this.#complete(call);
  }

  #isNew(id: string): boolean {
    return !this.#handled.has(id) && Boolean(this.#handled.add(id));
  }

  async #decide(approval: Approval): Promise<void> {
    const { client, evalCase, trial } = this.#options;
    // The case has already approved its own edit.
    const given = this.#edited.has(approval.replaces)
      ? 'approve'
      : await inSuiteCode('decide', () => evalCase.decide?.(approval, trial));
    const decision = toDecision(given);
    if (decision.input !== undefined) this.#edited.add(approval.id);
    const toVote = approversFor(approval).filter(({ id }) => !approval.votes.some((vote) => vote.approver.id === id));
    for (const approver of toVote) {
      const { status, detail, outcome } = await client.approvals.decide(approval.id, { ...decision, approver });
      if (status === 'invalid' || status === 'not_allowed')
        throw new TrialEnd('error', `The decision on ${approval.tool} was refused as ${status}. ${detail}`);
      if (status !== 'unconfirmed' && outcome !== 'pending') return;
    }
  }

  async #complete(call: WaitingCall): Promise<void> {
    const complete = (response: Response) => this.#options.client.calls.complete(call.completionId, response);
    const response = call.kind === 'question' ? await this.#answer(call) : await this.#result(call);
    if (response === 'wait') return;
    const { status, detail } = await complete(response);
    if (status !== 'invalid') return;
    // The model words the choices afresh in each trial, so an answer that is none of them is no fault of the suite.
    if (call.kind !== 'question') throw new TrialEnd('error', `The completion of ${call.tool} was refused. ${detail}`);
    await complete({ error: `The user's answer was not taken: ${JSON.stringify(response.result)}. ${detail}` });
  }

  async #answer(call: WaitingCall): Promise<Response> {
    const { evalCase, trial, simulated } = this.#options;
    const { answers } = evalCase;
    const asked = questionOf(call);
    const choices = asked.choices ? `\n(Reply with exactly one of: ${asked.choices.join(' | ')})` : '';
    simulated?.hear(`${asked.question}${choices}`);
    const given =
      typeof answers === 'function'
        ? await inSuiteCode('answers', () => answers(asked, trial))
        : answers?.[this.#questions++];
    if (given !== undefined) simulated?.said(String(given));
    const result = given ?? (await simulated?.speak());
    return result === undefined ? NO_ANSWER : { result };
  }

  async #result(call: WaitingCall): Promise<Response | 'wait'> {
    const { evalCase, trial } = this.#options;
    const given = (await inSuiteCode('complete', () => evalCase.complete?.(call, trial))) ?? NO_RESULT;
    if (given === 'wait' || (isRecord(given) && ('result' in given || 'error' in given))) return given;
    throw new TrialEnd('error', `complete returned ${JSON.stringify(given)}. Return { result }, { error } or "wait".`);
  }
}
