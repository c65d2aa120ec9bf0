import { mayDecide } from '../contract/approvals.ts';
import { type ConversationState, identityOf } from '../contract/conversations.ts';
import { tag, WAITING_FOR } from '../contract/tags.ts';
import type { Approver } from '../contract/user.ts';
import type { HandOff } from '../contract/waking.ts';
import { waitsFor } from './approvals.ts';
import { type CountedPage, type CountedRequest, countedPage } from './inbox/counted-page.ts';
import type { Listed } from './inbox/shared-search.ts';
import { search, statesOf } from './listing.ts';
import { checkFilter } from './options.ts';
import type { ClientAccess } from './transport/access.ts';

/** A conversation that staff have. */
export interface HandedOffConversation {
  id: string;
  agent: string;
  user: Approver;
  handOff: HandOff;
}

export interface HandOffFilter {
  /** Those that this person may answer: by one of their roles, in their tenant or as central staff. */
  staff?: Approver;
  /** Those that are with this role, in any tenant unless `tenant` is given. */
  role?: string;
  /** The user's tenant. */
  tenant?: string;
}

const HANDED_OFF = `ExecutionStatus = 'Running' AND ${waitsFor(WAITING_FOR.staff)}`;

export function handedOff(state: ConversationState, filter: HandOffFilter): HandedOffConversation | undefined {
  const [{ id, agent, user, status, handOff }, { staff, role, tenant }] = [state, filter];
  if (!handOff || status === 'closed') return undefined;
  const matches =
    (tenant === undefined || user.tenant === tenant) &&
    (role === undefined || handOff.to.role === role) &&
    (!staff || mayDecide(staff, [{ ...handOff.to, count: 1 }], user));
  return matches ? { id, agent, user: identityOf(user), handOff } : undefined;
}

/** What may be with a member of staff, as a clause and as a test of what a shared search has found. */
function searchOf({ roles = [], tenant }: Approver) {
  const ownTenant = tenant === undefined ? undefined : tag(tenant);
  const local = roles.map((role) => WAITING_FOR.staffOf(role));
  const central = roles.map((role) => WAITING_FOR.staffOf(role, tenant ?? null));
  const inTenant = ownTenant === undefined ? 'SteadyhandTenant IS NULL' : `SteadyhandTenant = '${ownTenant}'`;
  const anyOf = (values: string[]) => values.map(waitsFor).join(' OR ');
  return {
    clause: `((${inTenant} AND (${anyOf(local)})) OR ${anyOf(central)})`,
    includes: (listed: Listed) =>
      listed.waitingFor.some(
        (value) => central.includes(value) || (listed.tenant === ownTenant && local.includes(value)),
      ),
  };
}

/** The conversations that are with staff. */
export class HandOffs {
  readonly #temporal: ClientAccess;

  /** @internal */
  constructor(temporal: ClientAccess) {
    this.#temporal = temporal;
  }

  /** What is handed off now. A new hand-off can take a moment to appear; one that has ended never does. */
  async *list(given: HandOffFilter = {}): AsyncGenerator<HandedOffConversation> {
    const filter = checkFilter('handOffs.list()', given, ['staff', 'role', 'tenant']);
    const { staff, tenant } = filter;
    if (staff && !staff.roles?.length) return;
    const found = search(this.#temporal, [
      HANDED_OFF,
      tenant !== undefined && `SteadyhandTenant = '${tag(tenant)}'`,
      staff && searchOf(staff).clause,
    ]);
    for await (const state of statesOf(this.#temporal, found)) {
      const one = handedOff(state, filter);
      if (one) yield one;
    }
  }

  /** @internal Oldest first. */
  async page(
    staff: Approver,
    request: CountedRequest<HandedOffConversation>,
  ): Promise<CountedPage<HandedOffConversation>> {
    if (!staff.roles?.length) return { items: [], all: [], total: 0 };
    const source = {
      everyone: HANDED_OFF,
      ...searchOf(staff),
      itemsOf: (state: ConversationState) => [handedOff(state, { staff }) ?? []].flat(),
      timeOf: ({ handOff }: HandedOffConversation) => handOff.since,
    };
    return countedPage(this.#temporal, source, request);
  }
}
