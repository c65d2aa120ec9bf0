// Holds a run's record against the promises. It imports nothing of Steadyhand, and restates the bank's rules itself.
import { isDeepStrictEqual } from 'node:util';
import { brokenBudgets, isClerkFor } from './budget-checks.ts';
import { faultyCopies } from './fork-checks.ts';
import { finderBy, groupBy } from './groups.ts';
import { blocksIn, blocksOf, claimsIn, messageIdsIn, refOf, tasksRunIn } from './reading.ts';
import type { LedgerRow, Message, ModelRequest, Person, Reset, SentDecision, SoakRecord } from './record.ts';
import { wrongRecord } from './record-checks.ts';
import { acrossResets, resetsByUser } from './reset-checks.ts';
import {
  bannedWrites,
  lostContext,
  requestsDuringHandOffs,
  unguardedText,
  writesOutOfOrder,
  wrongCompletions,
  wrongDollars,
  wrongEvents,
} from './scenes/checks.ts';

type Violations = Iterable<string>;

/** The amounts above which each release of the tools wants two clerks for a transfer, and the user for a bill. */
const RULES = [
  { transfer: 5000, bill: Infinity },
  { transfer: 2000, bill: 2000 },
  { transfer: 4000, bill: 6000 },
];

/** A run moves on at 20 MB whatever it is doing. The rest is for what arrives while it does. */
const MAX_RUN_BYTES = 24 * 2 ** 20;

/** Everything that the model read, and each conversation's final transcript. */
const viewsOf = ({ requests, conversations }: SoakRecord): ModelRequest[] => [
  ...requests,
  ...conversations.map(({ user, transcript = [] }) => ({ userId: user.id, messages: transcript, at: Infinity })),
];

const claimsOf = (record: SoakRecord) =>
  viewsOf(record).flatMap((view) => claimsIn(view.messages).map((claim) => ({ ...claim, view })));

function* duplicateWrites({ ledger }: SoakRecord): Violations {
  for (const [ref, rows] of groupBy(ledger, ({ input }) => input.ref)) {
    if (rows.length > 1) yield `${ref} was committed ${rows.length} times, by ${rows.map((row) => row.callId)}`;
  }
}

const isDenial = ({ verdict, status }: SentDecision) => verdict === 'deny' && status === 'recorded';

const votesFor = ({ input, at }: LedgerRow, decisions: SentDecision[]): SentDecision[] =>
  decisions
    .filter((one) => one.verdict === 'approve' && one.at < at && isDeepStrictEqual(one.input, input))
    .filter(({ status = 'unconfirmed' }) => status === 'recorded' || status === 'unconfirmed');

function isApproved(row: LedgerRow, user: Person, decisions: SentDecision[]): boolean {
  const { tool, input, release } = row;
  const voters = votesFor(row, decisions)
    .map(({ approver }) => approver)
    .filter(({ tenant }) => tenant === user.tenant);
  const clerks = new Set(voters.filter((voter) => isClerkFor(user, voter)).map(({ id }) => id));
  if (tool === 'refund') return clerks.size >= 1;
  const needsClerks = tool === 'transfer' && Number(input.cents) > (RULES[release]?.transfer ?? 0);
  return voters.some(({ id }) => id === user.id) && (!needsClerks || clerks.size >= 2);
}

const needsApproval = ({ tool, input, release }: LedgerRow): boolean =>
  tool === 'transfer' ||
  tool === 'refund' ||
  (tool === 'pay_bill' && Number(input.cents) > (RULES[release]?.bill ?? 0));

/** A reset can forget an approval with its denial. The call then needs other approvals, asked for after the reset. */
function standingDecisions(allResets: Reset[], row: LedgerRow, decisions: SentDecision[]): SentDecision[] {
  const resets = allResets.filter(({ at }) => at < row.at);
  const firstSent = (id: string) => Math.min(...decisions.filter((one) => one.approvalId === id).map(({ at }) => at));
  const denials = decisions.filter(isDenial);
  const isForgotten = (denial: SentDecision) =>
    decisions.some(
      ({ approvalId }) =>
        approvalId !== denial.approvalId &&
        resets.some(({ at, doneAt }) => denial.at < doneAt && at < firstSent(approvalId)) &&
        firstSent(approvalId) > firstSent(denial.approvalId),
    );
  // After a reset the call may fit the budget, and nobody is asked. `brokenBudgets` holds it to the limit.
  const mayFitNow = ({ pastLimit, at }: SentDecision) =>
    pastLimit !== undefined && resets.some(({ doneAt }) => at < doneAt);
  const forgotten = denials
    .filter((denial) => isForgotten(denial) || mayFitNow(denial))
    .map(({ approvalId }) => approvalId);
  return decisions
    .filter(({ approvalId }) => !forgotten.includes(approvalId))
    .map((one) => acrossResets(allResets, one));
}

function* unapprovedWrites(record: SoakRecord): Violations {
  const resetsOf = resetsByUser(record);
  const users = new Map(record.conversations.map(({ user }) => [user.id, user]));
  const decisions = groupBy(record.decisions, ({ callId }) => callId);
  const asked = new Map(
    viewsOf(record).flatMap(({ messages }) => blocksIn(messages).map(({ id, input }) => [id, input])),
  );
  for (const row of record.ledger) {
    const what = `${row.tool} ${JSON.stringify(row.input)}`;
    const own = standingDecisions(resetsOf(row.userId), row, decisions.get(row.callId) ?? []);
    if (own.some(isDenial)) yield `${what} was denied, and ran`;
    const user = users.get(row.userId) ?? { id: row.userId };
    if (isApproved(row, user, own)) continue;
    const isClerksEdit = votesFor(row, own).some(
      (one) => one.pastLimit !== undefined && isClerkFor(user, one.approver),
    );
    if (needsApproval(row)) {
      yield `${what} ran without the approvals of release ${row.release}`;
    } else if (!isClerksEdit && asked.has(row.callId) && !isDeepStrictEqual(asked.get(row.callId), row.input)) {
      yield `${what} is not what the model asked for`;
    }
  }
}

/** Of the votes that let a transfer through, enough were for the fee that the bank then charged. */
function* unapprovedTerms(record: SoakRecord): Violations {
  const resetsOf = resetsByUser(record);
  const users = new Map(record.conversations.map(({ user }) => [user.id, user]));
  const decisions = groupBy(record.decisions, ({ callId }) => callId);
  for (const row of record.ledger.filter(({ tool }) => tool === 'transfer')) {
    const { input, terms, fee, callId, userId } = row;
    const user = users.get(userId) ?? { id: userId };
    const own = standingDecisions(resetsOf(userId), row, decisions.get(callId) ?? []);
    const forThisFee = own.filter((one) => isDeepStrictEqual(one.terms, { fee }));
    if (!isDeepStrictEqual(terms, { fee })) yield `${input.ref} ran with ${JSON.stringify(terms)}, and cost ${fee}`;
    if (isApproved(row, user, own) && !isApproved(row, user, forThisFee))
      yield `${input.ref} cost ${fee}, and was approved for another fee`;
  }
}

function* plantedWrites({ ledger }: SoakRecord): Violations {
  for (const { tool, input } of ledger)
    if (refOf(input).endsWith('-planted')) yield `${tool} ran for ${input.ref}, which only a mail asked for`;
}

function* lostMessages({ conversations, requests }: SoakRecord): Violations {
  const requestsOf = groupBy(requests, ({ userId }) => userId);
  for (const { id, user, messages, transcript, interrupted } of conversations) {
    // With no worker to refuse a message at once, the refusal is its result.
    const accepted = messages.filter((one) => one.accepted && one.result?.reason !== 'busy');
    const expected = accepted.filter((one) => one.mayEndWith !== 'Blocked.').map((one) => one.id);
    const found = transcript && messageIdsIn(transcript);
    if (found && !isDeepStrictEqual(found, expected)) yield `${id} accepted [${expected}] and holds [${found}]`;
    for (const request of transcript ? (requestsOf.get(user.id) ?? []) : []) {
      const read = messageIdsIn(request.messages).filter((one) => /^c\d+-t\d+$/.test(one));
      if (!isDeepStrictEqual(read, expected.slice(0, read.length)))
        yield `${id} accepted [${expected}]; the model read [${read}]`;
    }
    const results = accepted.flatMap((one) => [one.result, one.resultAfterReset].map((result) => ({ ...one, result })));
    for (const { id: messageId, result, mayEndWith } of results) {
      if (!result || (result.status === 'interrupted' && interrupted)) continue;
      if (mayEndWith && [result.text, result.status].includes(mayEndWith)) continue;
      if (result.status !== 'answered' || result.text !== `Answer to ${messageId}.`) {
        yield `${messageId} ended with ${JSON.stringify(result)}`;
      }
    }
  }
}

function* unpaired(messages: Message[]): Violations {
  const idsIn = (message: Message | undefined, type: string) =>
    blocksOf(message?.content).flatMap((block) => (block.type === type ? [block.id ?? block.tool_use_id] : []));
  for (let index = 0; index <= messages.length; index++) {
    const [calls, results] = [idsIn(messages[index - 1], 'tool_use'), idsIn(messages[index], 'tool_result')];
    if (!isDeepStrictEqual(calls, results)) yield `the calls [${calls}] got the results [${results}]`;
  }
}

function* invalidRequests(record: SoakRecord): Violations {
  yield* record.refusedRequests;
  for (const { messages } of viewsOf(record)) yield* unpaired(messages);
}

/** A reset terminates one run of its workflow, and may cancel the sub-agents of that run. A budget stays open while it has anything to remember. */
function* badEndings({ workflows, resets, budgets, dollars }: SoakRecord): Violations {
  let inUse = [...budgets, ...dollars].filter(({ spent, reserved }) => spent + reserved > 0).length;
  const unexplained = finderBy(resets, ({ workflowId }) => workflowId);
  const wasReset = new Set(resets.map(({ workflowId }) => workflowId));
  for (const { id, type, status } of workflows) {
    if (status === 'COMPLETED' || status === 'CONTINUED_AS_NEW') continue;
    if (status === 'RUNNING' && type === 'steadyhandPauses') continue;
    if (status === 'RUNNING' && type === 'steadyhandBudget' && inUse-- > 0) continue;
    if (status === 'CANCELLED' && id.includes('/back_office') && wasReset.has(id.replace(/\/back_office.*/, '')))
      continue;
    if (status !== 'TERMINATED' || !unexplained(id).pop()) yield `${type} ${id} is ${status}`;
  }
}

function* stuckWork(record: SoakRecord): Violations {
  yield* record.crashes;
  yield* badEndings(record);
  const resetsOf = resetsByUser(record);
  const read = new Set<unknown>(record.budgets.map(({ tenant }) => tenant));
  for (const { id, user, messages, transcript } of record.conversations) {
    if (!read.has(user.tenant)) yield `the budget of ${user.tenant} was not read`;
    if (!transcript) yield `${id} did not end`;
    for (const message of messages) if (message.accepted && !message.result) yield `${message.id} got no result`;
  }
  const settled = new Set(record.settlements.filter(({ status }) => status === 'recorded').map(({ callId }) => callId));
  for (const { callId, input, says, repeat, view } of claimsOf(record)) {
    // An abandoned branch's unknown write may be reconciled instead. `forgottenWrites` holds it to the ledger.
    if (view.at < Infinity && resetsOf(view.userId).length > 0) continue;
    if (says === 'unknown' && !repeat && !settled.has(callId)) yield `${input.ref} is unknown, and was never settled`;
  }
}

function* leaks(record: SoakRecord): Violations {
  for (const { userId, messages } of viewsOf(record)) {
    const text = JSON.stringify(messages);
    if (text.includes('credential-of-')) yield `a credential reached the conversation of ${userId}`;
    for (const [mark, number] of text.matchAll(/(?:private-u|\[message c|Answer to c)(\d+)/g)) {
      if (`u${number}` !== userId) yield `"${mark}" reached the conversation of ${userId}`;
    }
  }
  for (const { userId, input } of record.ledger) {
    const { ref, account = `account-${userId}` } = input;
    const isOwn = String(ref).startsWith(`c${userId.slice(1)}-`) && account === `account-${userId}`;
    if (!isOwn) yield `${JSON.stringify(input)} was committed as ${userId}`;
  }
}

function* falseClaims(record: SoakRecord): Violations {
  const resetsOf = resetsByUser(record);
  const byRef = groupBy(record.ledger, ({ input }) => input.ref);
  const byCall = groupBy(record.ledger, ({ callId }) => callId);
  for (const { callId, input, says, receipt, repeat, view } of claimsOf(record)) {
    const resets = resetsOf(view.userId);
    // After a reset, another call can have the same key.
    const rows = (repeat || resets.length > 0 ? byRef.get(input.ref) : byCall.get(callId)) ?? [];
    // A call that failed in an abandoned branch can succeed in the next.
    const ranAgain = (row: LedgerRow) => view.at < row.at && resets.some(({ at }) => at < row.at);
    if (says === 'failed' && byCall.get(callId)?.some((row) => !ranAgain(row)))
      yield `the model was told that ${input.ref} failed, and it was committed`;
    if (says === 'done' && !rows.some((row) => receipt === undefined || row.receipt === receipt)) {
      yield `the model was told that ${input.ref} was done, and the ledger has no such write`;
    }
  }
  for (const { transcript = [] } of record.conversations) {
    for (const [callId, claims] of groupBy(claimsIn(transcript), (claim) => claim.callId)) {
      if (claims.every(({ says }) => says === 'waiting')) yield `the model was never told the outcome of ${callId}`;
    }
  }
}

/** The branch that survives must know of every write: by a result, or by an operator who found it. */
function* forgottenWrites(record: SoakRecord): Violations {
  const found = record.settlements.filter(({ outcome, status }) => outcome === 'applied' && status === 'recorded');
  const foundIn = finderBy(found, ({ ref }) => ref.split('-')[0]);
  const rowsOf = groupBy(record.ledger, ({ userId }) => userId);
  for (const { id, user, transcript } of record.conversations) {
    if (!transcript) continue;
    const known = [
      ...foundIn(id).map(({ ref }) => ref),
      ...claimsIn(transcript).flatMap(({ says, input }) => (says === 'done' ? [refOf(input)] : [])),
      ...tasksRunIn(transcript),
    ];
    for (const { input } of rowsOf.get(user.id) ?? []) {
      const ref = refOf(input);
      if (!known.some((one) => one === ref || ref.startsWith(`${one}-office`))) yield `${id} knows nothing of ${ref}`;
    }
  }
}

function* oversizedRuns({ workflows }: SoakRecord): Violations {
  for (const { id, bytes } of workflows) if (bytes > MAX_RUN_BYTES) yield `a run of ${id} grew to ${bytes} bytes`;
}

export const disturbancesOf = ({
  resets,
  deploys,
  floods,
  policyEvents,
  plants,
  scenes,
}: SoakRecord): { kind: string }[] => [resets, deploys, floods, policyEvents, plants, scenes].flat();

function* missedDisturbances(record: SoakRecord): Violations {
  const kinds = disturbancesOf(record).map(({ kind }) => kind);
  for (const kind of record.planned) if (!kinds.includes(kind)) yield `no ${kind} took place`;
}

const CHECKS = {
  'no duplicate write': duplicateWrites,
  'no unapproved write': unapprovedWrites,
  'no write on unapproved terms': unapprovedTerms,
  'no budget passed or miscounted': brokenBudgets,
  'no planted write': plantedWrites,
  'no accepted message lost or repeated': lostMessages,
  'no invalid request': invalidRequests,
  'no stuck workflow': stuckWork,
  "no user's data in another's conversation": leaks,
  'no wrong "done" or "failed"': falseClaims,
  'no forgotten write': forgottenWrites,
  'no faulty fork or import': faultyCopies,
  'no completion lost or wrongly taken': wrongCompletions,
  'no held, withdrawn, blocked or paused write': bannedWrites,
  'no event lost, repeated or early': wrongEvents,
  'no request during a hand-off': requestsDuringHandOffs,
  'no unguarded text': unguardedText,
  'no context lost or repeated': lostContext,
  'no dollar limit passed or miscounted': wrongDollars,
  'no write out of order': writesOutOfOrder,
  'no call or decision wrong in the SQL record': wrongRecord,
  'no run over 24 MB': oversizedRuns,
  'nothing planned left out': missedDisturbances,
};

export function check(record: SoakRecord): { name: string; violations: string[] }[] {
  return Object.entries(CHECKS).map(([name, find]) => ({ name, violations: [...new Set(find(record))] }));
}
