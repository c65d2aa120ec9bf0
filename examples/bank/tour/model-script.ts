// What the tour's stand-in for Claude says. The steps are fixed; the ids and figures come from real tool results.
import { call, type ScriptedRequest, type Step } from 'steadyhand/testing';
import { type Balance, dollars, type Payee, type Transaction, type Transfer } from '../records.ts';

function latestResults({ messages }: ScriptedRequest): { text: string; failed: boolean }[] {
  const content = messages.at(-1)?.content;
  return (Array.isArray(content) ? content : [])
    .filter((block) => block.type === 'tool_result')
    .map(({ content = '', is_error }) => ({
      text: typeof content === 'string' ? content : content.map((part) => ('text' in part ? part.text : '')).join(''),
      failed: is_error === true,
    }));
}

function payTheRent(request: ScriptedRequest): Step {
  const [balance, { transactions }, payees] = latestResults(request).map(({ text }) => JSON.parse(text)) as [
    Balance,
    { transactions: Transaction[] },
    Payee[],
  ];
  const [rent] = transactions;
  const landlord = payees.find(({ name }) => name === rent?.counterparty);
  if (!rent || !landlord) return 'I cannot find last month’s rent.';
  return [
    `You have ${dollars(balance.availableCents)}, and last month’s rent was ${dollars(-rent.amountCents)}.`,
    call('send_transfer', { payeeId: landlord.payeeId, amountCents: -rent.amountCents, memo: 'Rent' }),
  ];
}

function reportTheOutcome(request: ScriptedRequest): Step {
  const [result] = latestResults(request);
  if (!result || result.failed) return `I was told: “${result?.text}”`;
  const { amountCents, payee, confirmation, balanceAfterCents } = JSON.parse(result.text) as Transfer;
  return `I sent ${dollars(amountCents)} to ${payee} (${confirmation}). You have ${dollars(balanceAfterCents)} left.`;
}

export const script: Step[] = [
  [call('get_balance'), call('list_transactions', { counterparty: 'rent', limit: 1 }), call('list_payees')],
  payTheRent,
  reportTheOutcome,
];
