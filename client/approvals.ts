import { randomUUID } from 'node:crypto';
import {
  type Approval,
  type Decision,
  type DecisionResult,
  mayDecide,
  previewedFor,
  unmetNeeds,
} from '../contract/approvals.ts';
import { isRecord } from '../contract/content.ts';
import type { ConversationState } from '../contract/conversations.ts';
import { SteadyhandError } from '../contract/errors.ts';
import { jsonProblem } from '../contract/input.ts';
import { conversationOf, SIGNALS } from '../contract/names.ts';
import { describeInexact, findUnsendableNumber } from '../contract/numbers.ts';
import { jsonBytes, SIZES } from '../contract/sizes.ts';
import { tag, userTag, WAITING_FOR } from '../contract/tags.ts';
import { type Approver, sameUser } from '../contract/user.ts';
import { hasCode } from '../temporal/failures.ts';
import { quoted } from '../temporal/queries.ts';
import { type CountedPage, type CountedRequest, countedPage } from './inbox/counted-page.ts';
import { currentState } from './inbox/known-states.ts';
import type { Listed, ViewerSearch } from './inbox/shared-search.ts';
import { checkId } from './input.ts';
import { search, statesOf } from './listing.ts';
import { checkFilter, givenId } from './options.ts';
import { type Page, type PageRequest, pageOfStates } from './paging.ts';
import { readEntries, stateOf } from './reading.ts';
import type { ClientAccess } from './transport/access.ts';
import { MAYBE_TAKEN, submit } from './transport/signals.ts';

export interface ApprovalFilter {
  /** Those that wait for this person: their roles or their own confirmation, and not yet their vote. */
  approver?: Approver;
  /** Those that still need this role, in any tenant unless `tenant` is given. */
  role?: string;
  tenant?: string;
}

export const waitsFor = (value: string): string => `SteadyhandWaitingFor = ${quoted(value)}`;

function matches({ needs, votes, requester }: Approval, { approver, role, tenant }: ApprovalFilter): boolean {
  const voters = votes.map((vote) => vote.approver);
  const unmet = unmetNeeds(needs, voters, requester);
  return (
    (tenant === undefined || requester.tenant === tenant) &&
    (role === undefined || unmet.some((need) => need !== 'user' && need.role === role)) &&
    (!approver || (mayDecide(approver, unmet, requester) && !voters.some((voter) => sameUser(voter, approver))))
  );
}

/** A filter that says who is reading gets that reader's preview. Any other gets both. */
function approvalsIn({ approvals, staffPreviews = {} }: ConversationState, filter: ApprovalFilter): Approval[] {
  const { approver, role } = filter;
  return approvals
    .filter((one) => matches(one, filter))
    .map((one) => {
      const both = Object.hasOwn(staffPreviews, one.id) ? { ...one, staffPreview: staffPreviews[one.id] } : one;
      if (approver) return previewedFor(sameUser(approver, one.requester) ? 'user' : 'staff', both);
      return role === undefined ? both : previewedFor('staff', both);
    });
}

const tenantClause = ({ tenant }: Approver): string =>
  tenant === undefined ? 'SteadyhandTenant IS NULL' : `SteadyhandTenant = '${tag(tenant)}'`;

function approverClause(approver: Approver): string {
  const tenant = tenantClause(approver);
  const own = `(SteadyhandUser = '${userTag(approver)}' AND ${waitsFor(WAITING_FOR.user)})`;
  const { roles = [] } = approver;
  const inTenant = `(${tenant} AND (${[own, ...roles.map((role) => waitsFor(WAITING_FOR.role(role)))].join(' OR ')}))`;
  const central = roles.map((role) => waitsFor(WAITING_FOR.central(role, approver.tenant ?? null)));
  return `(${[inTenant, ...central].join(' OR ')})`;
}

/** What `approverClause` finds. */
function mayWaitFor(approver: Approver): (listed: Listed) => boolean {
  const { roles = [], tenant } = approver;
  const [ownTenant, self] = [tenant === undefined ? undefined : tag(tenant), userTag(approver)];
  const held = new Set(roles.map(WAITING_FOR.role));
  const central = new Set(roles.map((role) => WAITING_FOR.central(role, tenant ?? null)));
  return (listed) =>
    listed.waitingFor.some(
      (value) =>
        central.has(value) ||
        (listed.tenant === ownTenant && (held.has(value) || (value === WAITING_FOR.user && listed.user === self))),
    );
}

const WAITING = `ExecutionStatus = 'Running' AND ${waitsFor(WAITING_FOR.approval)}`;

const searchOf = (approver: Approver): ViewerSearch => ({
  everyone: WAITING,
  includes: mayWaitFor(approver),
  clause: approverClause(approver),
});

/** A need that has been met leaves no tag, so this takes in all of the voter's tenant. */
function searchOfVoter(voter: Approver): ViewerSearch {
  const tenant = voter.tenant === undefined ? undefined : tag(voter.tenant);
  const [self, stillNeeds] = [userTag(voter), mayWaitFor(voter)];
  const isStaff = !!voter.roles?.length;
  return {
    everyone: WAITING,
    includes: (listed) => (isStaff ? listed.tenant === tenant || stillNeeds(listed) : listed.user === self),
    clause: isStaff ? `(${tenantClause(voter)} OR ${approverClause(voter)})` : `SteadyhandUser = '${self}'`,
  };
}

const votedOn = (state: ConversationState, voter: Approver): Approval[] =>
  approvalsIn(state, {}).filter(
    ({ votes, needs, requester }) =>
      votes.some(({ approver }) => sameUser(approver, voter)) && mayDecide(voter, needs, requester),
  );

export class Approvals {
  readonly #temporal: ClientAccess;

  /** @internal */
  constructor(temporal: ClientAccess) {
    this.#temporal = temporal;
  }

  /** What waits now, across all conversations. A new approval can take a moment to appear; a settled one never does. */
  async *list(given: ApprovalFilter = {}): AsyncGenerator<Approval> {
    const filter = checkFilter('approvals.list()', given, ['approver', 'role', 'tenant']);
    for await (const state of statesOf(this.#temporal, this.#search(filter))) yield* approvalsIn(state, filter);
  }

  /** @internal */
  page(approver: Approver, request: PageRequest): Promise<Page<Approval>> {
    const itemsOf = (state: ConversationState) => approvalsIn(state, { approver });
    return pageOfStates(this.#temporal, searchOf(approver), { ...request, itemsOf });
  }

  /** @internal The nearest deadline first. With `voted`, those that have this person's vote and wait for others. */
  countedPage(approver: Approver, request: CountedRequest<Approval>, voted = false): Promise<CountedPage<Approval>> {
    const source = {
      ...(voted ? searchOfVoter(approver) : searchOf(approver)),
      itemsOf: (state: ConversationState) => (voted ? votedOn(state, approver) : approvalsIn(state, { approver })),
      timeOf: ({ expiresAt }: Approval) => expiresAt,
    };
    return countedPage(this.#temporal, source, request);
  }

  #search({ approver, role, tenant }: ApprovalFilter) {
    return search(this.#temporal, [
      "ExecutionStatus = 'Running'",
      waitsFor(role === undefined ? WAITING_FOR.approval : WAITING_FOR.role(role)),
      tenant !== undefined && `SteadyhandTenant = '${tag(tenant)}'`,
      approver && approverClause(approver),
    ]);
  }

  /** The approval, while it waits. */
  get(id: string): Promise<Approval | undefined> {
    return this.#find(id, (conversationId) => stateOf(this.#temporal, conversationId));
  }

  /** @internal */
  poll(id: string): Promise<Approval | undefined> {
    const freshness = { since: performance.now(), gapMs: 0 };
    return this.#find(id, (workflowId) => currentState(this.#temporal, { workflowId }, freshness));
  }

  async #find(id: string, read: (conversationId: string) => Promise<ConversationState>) {
    const conversationId = conversationOf(givenId("An approval's id", id));
    if (conversationId === undefined) return undefined;
    try {
      return approvalsIn(await read(conversationId), {}).find((approval) => approval.id === id.trim());
    } catch (error) {
      if (hasCode(error, 'not_found')) return undefined;
      throw error;
    }
  }

  /** Sends the `decision` signal and reads back what came of it. The caller vouches for who the approver is. */
  async decide(id: string, decision: Omit<Decision, 'approvalId'>): Promise<DecisionResult> {
    if (!isRecord(decision))
      throw new SteadyhandError('invalid_argument', 'decide() needs a decision: { verdict, approver }.');
    const approvalId = typeof id === 'string' ? id.trim() : '';
    const decisionId = checkId('decisionId', decision.decisionId ?? randomUUID());
    const conversationId = conversationOf(approvalId);
    const notFound = { status: 'not_found', decisionId, detail: 'There is no such approval.' } as const;
    if (conversationId === undefined) return notFound;
    const problem = Object.entries(decision)
      .map(([field, value]) => jsonProblem(field, value))
      .find(Boolean);
    if (problem) return { status: 'invalid', decisionId, detail: problem };
    const unsendable = findUnsendableNumber(decision.input);
    if (unsendable) return { status: 'invalid', decisionId, detail: describeInexact(unsendable) };
    if (jsonBytes(decision) > SIZES.decisionBytes * 2) {
      return { status: 'invalid', decisionId, detail: `The decision is over ${SIZES.decisionBytes / 1024} KB.` };
    }
    try {
      const receipt = await submit(this.#temporal, conversationId, {
        name: SIGNALS.decision,
        payload: { ...decision, approvalId, decisionId },
        lookup: { decisionId },
        mayBeRepeat: decision.decisionId !== undefined,
        awaitPending: true,
      });
      if (receipt.kind === 'recorded') {
        const { entry } = receipt;
        if (entry.type === 'decision' && (entry.decision.approvalId ?? approvalId) === approvalId) return entry.result;
        return {
          status: 'invalid',
          decisionId,
          detail: 'This decisionId was used for another approval. Use a new one.',
        };
      }
      if (receipt.kind === 'maybe_taken') return { status: 'unconfirmed', decisionId, detail: MAYBE_TAKEN };
      if (receipt.kind !== 'too_late') {
        return {
          status: 'unconfirmed',
          decisionId,
          detail: 'Temporal has the decision, and no worker has judged it yet.',
        };
      }
      return !receipt.workerAnswered || (await this.#wasRequested(conversationId, approvalId))
        ? { status: 'already_settled', decisionId, detail: 'The conversation has closed.' }
        : notFound;
    } catch (error) {
      if (hasCode(error, 'not_found')) return notFound;
      throw error;
    }
  }

  async #wasRequested(id: string, approvalId: string): Promise<boolean> {
    for await (const entry of readEntries(this.#temporal, id, { from: 0 })) {
      if (entry.type === 'approval_requested' && entry.approval.id === approvalId) return true;
    }
    return false;
  }
}
