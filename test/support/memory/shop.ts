import { emptyLedger, takeNews, takeReservation } from '../../../workflows/rules/ledger.ts';

export const LIMIT = 12;
const LEDGER = { id: 'ledger', name: 'payouts' };
const FINANCE = { role: 'finance', count: 1 };
const gate = (needs, more) => ({ needs, expiresInMs: 600_000, ...more });

const amountOf = ({ input, plan }) => plan.terms?.value ?? 3 + 2 * input.n;
const termsOf = (price) => ({ value: price, digest: `price ${price}` });

/**
 * What a `Player` needs for budgets and terms: tools that spend, a price that moves, and one budget, which is judged by
 * the ledger's real rules. It answers as the activities would, but trusts the workflow where they would check again.
 */
export class Shop {
  budget = emptyLedger();
  /** The amount of each call that reached its tool, and whether it went past the limit with leave. */
  calls = new Map();
  #price = 4;
  #late = [];

  tools = {
    pay: (_, id) => this.#spending(id, { effect: 'write', settleTimeMs: 5_000 }),
    payout: (_, id) => this.#spending(id, { effect: 'write' }),
    topup: (_, id) => this.#spending(id, { effect: 'idempotent-write', settleTimeMs: 5_000 }),
    refund: (_, id) => this.#spending(id, { effect: 'write', settleTimeMs: 5_000, hasTerms: true }),
  };

  #spending = (id, plan) => ({ ...plan, spends: [LEDGER], reservationKey: `held-${id}` });

  /** A plan as it is made where the tool's own code may run. */
  withTerms(plan, { n }) {
    if (!plan.hasTerms) return plan;
    return {
      ...plan,
      terms: termsOf(this.#price + n),
      gate: gate(['user'], { background: n === 2 }),
      overBudget: undefined,
    };
  }

  hear({ kind, to, input }, now) {
    if (kind !== 'signal' || to !== LEDGER.id) return;
    takeNews(this.budget, input, now);
    for (const request of this.#late.splice(0)) takeReservation(this.budget, request, now);
  }

  reserve(call, now, chance) {
    const { plan, holds, inDoubt, approvers = [] } = call;
    const [amount, { key }] = [amountOf(call), holds[0]];
    const grant = plan.overBudget ? 'always' : 'within_limit';
    const request = { key, amount, holder: 'c', limit: LIMIT, grant, askedAt: now };
    // The ledger takes the request only when it is next told something, or its answer is lost.
    if (chance === 10) this.#late.push(request);
    if (chance === 11) takeReservation(this.budget, request, now);
    if (chance >= 10) return { failure: { type: 'Error' } };
    if (takeReservation(this.budget, request, now).granted)
      return { value: { kind: 'reserved', amounts: { [LEDGER.id]: amount } } };
    if (!inDoubt) takeNews(this.budget, { key }, now);
    const refusal = { kind: 'rejected', fingerprint: '', text: 'Over.', outcome: 'not_run', rule: { kind: 'budget' } };
    const overBudget = { budgets: [{ name: LEDGER.name, amount }], approvedBy: approvers };
    const asking = { ...plan, gate: gate([FINANCE]), overBudget };
    return { value: { kind: 'replan', plan: call.input.n === 1 ? asking : refusal } };
  }

  checkHeld({ callId }) {
    const isHeld = this.budget.reservations.some(({ key }) => key === `held-${callId}`);
    if (this.calls.has(callId) && !isHeld) throw new Error('An unknown write stays reserved');
  }

  /** Gives a new plan if the terms have changed. Otherwise the call reaches its tool. */
  checkTerms(call, priceMoves) {
    const { callId, plan, input, inDoubt } = call;
    if (plan.hasTerms && priceMoves) this.#price = 6 - this.#price;
    const fresh = this.withTerms(plan, input);
    if (!inDoubt && fresh.terms?.digest !== plan.terms?.digest) return fresh;
    if (plan.spends) this.calls.set(callId, { amount: amountOf(call), isLetPast: plan.overBudget !== undefined });
    return undefined;
  }
}
