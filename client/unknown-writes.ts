import { randomUUID } from 'node:crypto';
import type { ConversationState } from '../contract/conversations.ts';
import { conversationOf, SIGNALS } from '../contract/names.ts';
import { tag, WAITING_FOR } from '../contract/tags.ts';
import type { Settlement, SettlementResult, UnknownWrite } from '../contract/writes.ts';
import { hasCode } from '../temporal/failures.ts';
import { waitsFor } from './approvals.ts';
import { checkId } from './input.ts';
import { search, statesOf } from './listing.ts';
import { type Page, type PageRequest, pageOfStates } from './paging.ts';
import type { ClientAccess } from './transport/access.ts';
import { MAYBE_TAKEN, submit } from './transport/signals.ts';

const writesOf = ({ user, unknownWrites }: ConversationState, tenant: string | null | undefined): UnknownWrite[] =>
  tenant === undefined || (user.tenant ?? null) === tenant ? unknownWrites : [];

export class UnknownWrites {
  readonly #temporal: ClientAccess;

  /** @internal */
  constructor(temporal: ClientAccess) {
    this.#temporal = temporal;
  }

  /**
   * Across all conversations, or those of one tenant (`null`: of users with none). Those of a cancelled or terminated
   * conversation stay listed until retention removes it.
   */
  async *list({ tenant }: { tenant?: string | null } = {}): AsyncGenerator<UnknownWrite> {
    for await (const state of statesOf(this.#temporal, this.#search(tenant))) yield* writesOf(state, tenant);
  }

  /** @internal */
  page(tenant: string | null, request: PageRequest): Promise<Page<UnknownWrite>> {
    return pageOfStates(this.#temporal, this.#search(tenant), {
      ...request,
      itemsOf: (state) => writesOf(state, tenant),
    });
  }

  #search(tenant: string | null | undefined) {
    return search(this.#temporal, [
      waitsFor(WAITING_FOR.settlement),
      typeof tenant === 'string' && `SteadyhandTenant = '${tag(tenant)}'`,
    ]);
  }

  /** Records what an operator found in the backend. The model is told before its next request. */
  async settle(id: string, settlement: Omit<Settlement, 'writeId'>): Promise<SettlementResult> {
    const writeId = String(id).trim();
    const settlementId = checkId('settlementId', settlement.settlementId ?? randomUUID());
    const conversationId = conversationOf(writeId);
    const notFound = {
      status: 'not_found',
      settlementId,
      detail: 'No open conversation has that unknown write.',
    } as const;
    if (conversationId === undefined) return notFound;
    try {
      const receipt = await submit(this.#temporal, conversationId, {
        name: SIGNALS.settlement,
        payload: { ...settlement, writeId, settlementId },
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
      if (receipt.kind === 'too_late') return notFound;
      const detail = receipt.kind === 'delivered' ? 'Temporal has it, and no worker has recorded it yet.' : MAYBE_TAKEN;
      return { status: 'unconfirmed', settlementId, detail };
    } catch (error) {
      if (hasCode(error, 'not_found')) return notFound;
      throw error;
    }
  }
}
