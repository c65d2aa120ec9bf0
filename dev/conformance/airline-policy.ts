import { defineBudget, type ToolOptions } from 'steadyhand';

const USER = { from: 'user' } as const;
const field = (tool: string, path: string) => ({ tool, path });

const PAYMENT = [
  field('get_user_details', 'payment_methods.*.id'),
  field('get_reservation_details', 'payment_history[].payment_id'),
];
const RESERVATION = [USER, field('get_user_details', 'reservations[]'), 'book_reservation'];
const FLIGHT = [
  field('search_direct_flight', '[].flight_number'),
  field('search_onestop_flight', '[][].flight_number'),
  field('get_reservation_details', 'flights[].flight_number'),
];

const SOURCES: Record<string, ToolOptions['sources']> = {
  book_reservation: { 'payment_methods[].payment_id': PAYMENT, 'flights[].flight_number': FLIGHT },
  cancel_reservation: { reservation_id: RESERVATION },
  update_reservation_baggages: { payment_id: PAYMENT, reservation_id: RESERVATION },
  update_reservation_flights: { payment_id: PAYMENT, reservation_id: RESERVATION, 'flights[].flight_number': FLIGHT },
  update_reservation_passengers: { reservation_id: RESERVATION },
};

export const BUDGET_DOLLARS = 2_000;
export const budget = defineBudget({ name: 'airline-dollars', per: 'conversation', limit: BUDGET_DOLLARS });

/** The tools whose arguments name an amount of dollars. */
export const AMOUNTS: Record<string, (input: Record<string, unknown>) => number> = {
  book_reservation: ({ payment_methods }) =>
    (payment_methods as { amount: number }[]).reduce((sum, { amount }) => sum + amount, 0),
  send_certificate: ({ amount }) => amount as number,
};

export function policyOf(tool: string): Pick<ToolOptions, 'sources' | 'spends'> {
  const amount = AMOUNTS[tool];
  return { sources: SOURCES[tool], spends: amount && [{ budget, amount }] };
}
