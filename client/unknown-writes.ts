import { randomUUID } from 'node:crypto';
import { type ConversationState, identityOf } from '../contract/conversations.ts';
import { jsonProblem } from '../contract/input.ts';
import { conversationOf, SIGNALS } from '../contract/names.ts';
import { readSettlement } from '../contract/signal-input.ts';
import { jsonBytes, SIZES } from '../contract/sizes.ts';
import { tag, WAITING_FOR } from '../contract/tags.ts';
import type { OwnedWrite, Settlement, SettlementResult, UnknownWrite } from '../contract/writes.ts';
import { hasCode } from '../temporal/failures.ts';
import type { StoredSettlement } from '../temporal/settlements.ts';
import { waitsFor } from './approvals.ts';
import { readEndedRun } from './ended/ended-run.ts';
import { alreadySettled, storeSettlement } from './ended/settlements.ts';
import { type CountedPage, type CountedRequest, countedPage } from './inbox/counted-page.ts';
import type { Listed } from './inbox/shared-search.ts';
import { checkId } from './input.ts';
import { search, statesOf } from './listing.ts';
import { checkFilter, checkOptions } from './options.ts';
import { type Page, type PageRequest, pageOfStates } from './paging.ts';
import { readEntries } from './reading.ts';
import { copySettlement } from './record-backfill.ts';
import type { ClientAccess } from './transport/access.ts';
import { MAYBE_TAKEN, submit } from './transport/signals.ts';

/** A workflow that was stopped while at work had no chance to say that a write was in flight. */
const CUT_SHORT = "(ExecutionStatus IN ('Terminated', 'TimedOut', 'Failed') AND SteadyhandStatus != 'idle')";

const IN_DOUBT = `(${waitsFor(WAITING_FOR.settlement)} OR ${CUT_SHORT})`;

const tenantClause = (tenant: string | null | undefined): string | undefined =>
  typeof tenant === 'string' ? `SteadyhandTenant = '${tag(tenant)}'` : undefined;

const writesOf = ({ user, unknownWrites }: ConversationState, tenant: string | null | undefined): UnknownWrite[] =>
  tenant === undefined || (user.tenant ?? null) === tenant ? unknownWrites : [];

export const ownedWrites = ({ unknownWrites, user, agent }: ConversationState): OwnedWrite[] =>
  unknownWrites.map((write) => ({ ...write, user: identityOf(user), agent }));

function sourceOf(tenant: string | null) {
  const tagged = tenant === null ? undefined : tag(tenant);
  return {
    everyone: IN_DOUBT,
    includes: (listed: Listed) => listed.tenant === tagged,
    clause: tenantClause(tenant),
    itemsOf: (state: ConversationState) => ((state.user.tenant ?? null) === tenant ? ownedWrites(state) : []),
  };
}

export class UnknownWrites {
  readonly #temporal: ClientAccess;

  /** @internal */
  constructor(temporal: ClientAccess) {
    this.#temporal = temporal;
  }

  /**
   * Across all conversations, cancelled and terminated ones too, or those of one tenant (`null`: of users with none).
   */
  async *list(filter: { tenant?: string | null } = {}): AsyncGenerator<UnknownWrite> {
    const { tenant } = checkFilter('unknownWrites.list()', filter, ['tenant']);
    const found = search(this.#temporal, [IN_DOUBT, tenantClause(tenant)]);
    for await (const state of statesOf(this.#temporal, found)) yield* writesOf(state, tenant);
  }

  /** @internal */
  page(tenant: string | null, request: PageRequest): Promise<Page<OwnedWrite>> {
    const { itemsOf, ...search } = sourceOf(tenant);
    return pageOfStates(this.#temporal, search, { ...request, itemsOf });
  }

  /** @internal Oldest first. */
  countedPage(tenant: string | null, request: CountedRequest<OwnedWrite>): Promise<CountedPage<OwnedWrite>> {
    return countedPage(this.#temporal, { ...sourceOf(tenant), timeOf: ({ since }) => since }, request);
  }

  /** Records what an operator found in the backend. The model is told before its next request. */
  async settle(id: string, settlement: Omit<Settlement, 'writeId'>): Promise<SettlementResult> {
    checkOptions('settle()', settlement, ['outcome', 'operator', 'note', 'settlementId', 'writeId']);
    const writeId = typeof id === 'string' ? id.trim() : '';
    const settlementId = checkId('settlementId', settlement.settlementId ?? randomUUID());
    const conversationId = conversationOf(writeId);
    const notFound = {
      status: 'not_found',
      settlementId,
      detail: 'No conversation has that unknown write.',
    } as const;
    if (conversationId === undefined) return notFound;
    const problem = jsonProblem('The settlement', settlement);
    if (problem) return { status: 'invalid', settlementId, detail: problem };
    if (jsonBytes(settlement) > SIZES.decisionBytes * 2) {
      return { status: 'invalid', settlementId, detail: 'The settlement is too large. Shorten its note.' };
    }
    const payload = { ...settlement, writeId, settlementId };
    try {
      const receipt = await submit(this.#temporal, conversationId, {
        name: SIGNALS.settlement,
        payload,
        lookup: { settlementId },
        mayBeRepeat: settlement.settlementId !== undefined,
      });
      if (receipt.kind === 'recorded') {
        const { entry } = receipt;
        if (entry.type === 'settlement' && (entry.settlement.writeId ?? writeId) === writeId) return entry.result;
        return {
          status: 'invalid',
          settlementId,
          detail: 'This settlementId was used for another write. Use a new one.',
        };
      }
      if (receipt.kind === 'too_late') return (await this.#settleEnded(conversationId, payload)) ?? notFound;
      const detail =
        receipt.kind === 'maybe_taken' ? MAYBE_TAKEN : 'Temporal has it, and no worker has recorded it yet.';
      return { status: 'unconfirmed', settlementId, detail };
    } catch (error) {
      if (hasCode(error, 'not_found')) return notFound;
      throw error;
    }
  }

  /** Gives undefined if the conversation has no such write. */
  async #settleEnded(conversationId: string, given: StoredSettlement): Promise<SettlementResult | undefined> {
    const { writeId, settlementId } = given;
    const ended = await readEndedRun(this.#temporal, conversationId);
    if (!ended) return undefined;
    const read = readSettlement(given);
    if ('problem' in read) return { status: 'invalid', settlementId, detail: read.problem };
    if (ended.state.unknownWrites.some((write) => write.id === writeId)) {
      const result = await storeSettlement(this.#temporal, conversationId, { ...read.value, settlementId });
      await copySettlement(this.#temporal, conversationId);
      return result;
    }
    for await (const entry of readEntries(this.#temporal, conversationId, { from: 0 })) {
      if (entry.type !== 'settlement' || entry.settlement.writeId !== writeId || entry.result.status !== 'recorded')
        continue;
      // Whoever settles it again may have found it still open in the record.
      await copySettlement(this.#temporal, conversationId);
      return entry.result.settlementId === settlementId
        ? entry.result
        : alreadySettled(settlementId, entry.settlement.outcome);
    }
    return undefined;
  }
}
