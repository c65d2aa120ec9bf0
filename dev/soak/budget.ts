/** What each tenant may spend on bills and cash. A tenant's users ask for about four times as much. */
export const PAYOUT_LIMIT = 15_000;

export const PAYOUT_TOOLS = ['pay_bill', 'withdraw_cash'];

/** A longer run has more tenants, so that a budget is fought over from its start to its end. */
export const USERS_PER_TENANT = 30;
