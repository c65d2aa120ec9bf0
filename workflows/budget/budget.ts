import {
  allHandlersFinished,
  continueAsNew,
  defineQuery,
  defineSignal,
  defineUpdate,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import {
  type BudgetQuestion,
  LEDGER,
  LEDGER_VERSION,
  type ReservationReply,
  type ReservationRequest,
} from '../../contract/budgets.ts';
import { activity } from '../conversation/steps.ts';
import * as rules from '../rules/ledger.ts';
import { until } from '../sdk/until.ts';

// A run takes 2,000 updates at most, and each is at least two events.
const EVENTS_PER_RUN = 2_000;
const CHECK_AFTER_MS = { least: 60_000, most: 12 * 60 * 60_000 };
const QUICK = { startToCloseTimeout: 60_000 };

/** Keeps one budget of one owner. One workflow judges every reservation, so no two can take the same room. */
export async function steadyhandBudget(carried?: rules.Ledger): Promise<void> {
  // An error of this kind fails the task and not the workflow, so a newer worker can still take it up.
  if (carried && carried.version > LEDGER_VERSION)
    throw new Error('A newer Steadyhand keeps this budget. Upgrade this worker.');
  const ledger = carried ?? rules.emptyLedger();
  let usedAt = carried && Date.now();
  const reserve = (request: ReservationRequest) => {
    usedAt = Date.now();
    return rules.takeReservation(ledger, request, usedAt);
  };
  const validator = ({ key }: ReservationRequest) => {
    const { reservations } = ledger;
    if (reservations.length >= rules.MAX_RESERVATIONS && reservations.every((one) => one.key !== key)) {
      throw new Error(`The budget holds ${rules.MAX_RESERVATIONS} reservations, which is the limit.`);
    }
  };
  setHandler(defineUpdate<ReservationReply, [ReservationRequest]>(LEDGER.reserve), reserve, { validator });
  setHandler(defineSignal<[unknown]>(LEDGER.settle), (news) => rules.takeNews(ledger, news, Date.now()));
  setHandler(defineQuery<object, [{ now: number; windowMs?: number }?]>(LEDGER.standing), (asked) =>
    rules.totalsOf(ledger, asked?.now ?? Date.now(), asked ? asked.windowMs : ledger.windowMs),
  );

  const isFull = () => workflowInfo().continueAsNewSuggested || workflowInfo().historyLength >= EVENTS_PER_RUN;
  const isOver = () => usedAt !== undefined && rules.isEmpty(ledger);
  const canChangeByItself = () =>
    ledger.reservations.length > 0 || (ledger.windowMs ?? ledger.conversationId) !== undefined;
  while (!isOver() && !isFull()) {
    if (usedAt !== undefined) await until(() => isOver() || isFull() || canChangeByItself());
    // The wait grows while the budget is not used, so its history stays small for years.
    const wait = Math.min(Math.max(Date.now() - (usedAt ?? Date.now()), CHECK_AFTER_MS.least), CHECK_AFTER_MS.most);
    if (await until(() => isOver() || isFull(), { at: Date.now() + wait, summary: 'Wait to look over the budget' }))
      continue;
    usedAt ??= Date.now();
    await lookOver(ledger);
  }
  await until(allHandlersFinished);
  if (!rules.isEmpty(ledger)) await continueAsNew<typeof steadyhandBudget>(ledger);
}

async function lookOver(ledger: rules.Ledger): Promise<void> {
  const ids = rules.conversationsToCheck(ledger, Date.now() - CHECK_AFTER_MS.least);
  const options = { ...QUICK, summary: 'Which conversations have ended?' };
  const ended = ids.length > 0 ? await activity('steadyhand.whichHaveEnded', ids, options) : [];
  rules.takeEndedConversations(ledger, ended, Date.now());
  rules.dropExpired(ledger, Date.now());
}

/** Only a worker knows a budget's limit and owner, so a client asks through this. */
export const steadyhandBudgetReport = (question: BudgetQuestion) =>
  activity('steadyhand.readBudget', question, { ...QUICK, summary: 'Read the budget' });
