import {
  allHandlersFinished,
  CancellationScope,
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
import { activity, orNothing } from '../conversation/steps.ts';
import * as rules from '../rules/ledger.ts';
import { until } from '../sdk/until.ts';

// A run takes 2,000 updates at most, and each is at least two events.
const EVENTS_PER_RUN = 2_000;
const CHECK_AFTER_MS = { least: 60_000, most: 12 * 60 * 60_000 };

/**
 * Keeps one budget of one owner. It ignores a request to cancel, which would make it forget what was spent.
 * @opaque
 */
export const steadyhandBudget = (carried?: rules.Ledger): Promise<void> =>
  CancellationScope.nonCancellable(() => keepLedger(carried));

/** One workflow judges every reservation, so no two can take the same room. */
async function keepLedger(carried?: rules.Ledger): Promise<void> {
  // An error of this kind fails the task and not the workflow, so a newer worker can still take it up.
  if (carried && carried.version > LEDGER_VERSION)
    throw new Error('A newer Steadyhand keeps this budget. Upgrade this worker.');
  const ledger = carried ?? rules.emptyLedger();
  let usedAt = Date.now();
  const reserve = (requests: ReservationRequest[]) => {
    usedAt = Date.now();
    return requests.map((request) => rules.takeReservation(ledger, request, usedAt));
  };
  const validator = (requests: ReservationRequest[]) => {
    if (!Array.isArray(requests) || !requests.every(rules.isRequest)) throw new Error('These are no reservations.');
  };
  setHandler(defineUpdate<ReservationReply[], [ReservationRequest[]]>(LEDGER.reserve), reserve, { validator });
  setHandler(defineSignal<[unknown]>(LEDGER.settle), (news) => rules.takeNews(ledger, news, Date.now()));
  setHandler(defineQuery<object, [{ now: number; windowMs?: number }?]>(LEDGER.standing), (asked) =>
    rules.totalsOf(ledger, asked?.now ?? Date.now(), asked ? asked.windowMs : ledger.windowMs),
  );

  const isFull = () => workflowInfo().continueAsNewSuggested || workflowInfo().historyLength >= EVENTS_PER_RUN;
  // An empty ledger stays for a while, because Temporal delays a start under an id that was started just before.
  const isOver = () => rules.isEmpty(ledger) && Date.now() - usedAt >= CHECK_AFTER_MS.least;
  while (!isOver() && !isFull()) {
    await until(() => isFull() || rules.needsLookingOver(ledger));
    // The wait grows while the budget is not used, so its history stays small for years. A use cuts a long one short.
    const since = usedAt;
    const wait = Math.min(Math.max(Date.now() - since, CHECK_AFTER_MS.least), CHECK_AFTER_MS.most);
    const isCutShort = () => isFull() || isOver() || (wait > CHECK_AFTER_MS.least && usedAt !== since);
    const deadline = { at: Date.now() + wait, summary: 'Wait to look over the budget' };
    if (!(await until(isCutShort, deadline))) await lookOver(ledger);
  }
  await until(allHandlersFinished);
  if (!isOver()) await continueAsNew<typeof steadyhandBudget>(ledger);
}

/** A look that fails is left to the next one, as the run cannot continue as new meanwhile. */
async function lookOver(ledger: rules.Ledger): Promise<void> {
  const ids = rules.conversationsToCheck(ledger, Date.now() - CHECK_AFTER_MS.least);
  const options = { scheduleToCloseTimeout: 60_000, summary: 'Which conversations have ended?' };
  const ended = ids.length > 0 ? await activity('steadyhand.whichHaveEnded', ids, options).catch(orNothing) : [];
  rules.takeEndedConversations(ledger, ended ?? [], Date.now());
  rules.dropExpired(ledger, Date.now());
}

/**
 * Only a worker knows a budget's limit and owner, so a client asks through this.
 * @opaque
 */
export const steadyhandBudgetReport = (question: BudgetQuestion) =>
  activity('steadyhand.readBudget', question, { startToCloseTimeout: 60_000, summary: 'Read the budget' });
