// Holds a run's record against the promises. It imports nothing of Steadyhand, and restates the bank's rules itself.
import { isDeepStrictEqual } from 'node:util';
import { blocksIn, blocksOf, claimsIn, messageIdsIn } from './reading.ts';
import type { LedgerRow, Message, ModelRequest, Person, SentDecision, SoakRecord } from './record.ts';

type Violations = Iterable<string>;

/** Everything that the model read, and each conversation's final transcript. */
const viewsOf = ({ requests, conversations }: SoakRecord): ModelRequest[] => [
  ...requests,
  ...conversations.map(({ user, transcript = [] }) => ({ userId: user.id, messages: transcript })),
];

const claimsOf = (record: SoakRecord) => viewsOf(record).flatMap(({ messages }) => claimsIn(messages));

function groupBy<T>(items: T[], keyOf: (item: T) => unknown): Map<unknown, T[]> {
  const groups = new Map<unknown, T[]>();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return groups;
}

function* duplicateWrites({ ledger }: SoakRecord): Violations {
  for (const [ref, rows] of groupBy(ledger, ({ input }) => input.ref)) {
    if (rows.length > 1) yield `${ref} was committed ${rows.length} times, by ${rows.map((row) => row.callId)}`;
  }
}

function isApproved({ tool, input, at }: LedgerRow, user: Person, decisions: SentDecision[]): boolean {
  const voters = decisions
    .filter((one) => one.verdict === 'approve' && one.at < at && isDeepStrictEqual(one.input, input))
    .filter(({ status = 'unconfirmed' }) => status === 'recorded' || status === 'unconfirmed')
    .map(({ approver }) => approver)
    .filter(({ tenant }) => tenant === user.tenant);
  const clerks = new Set(
    voters.filter(({ id, roles }) => id !== user.id && roles?.includes('finance')).map(({ id }) => id),
  );
  if (tool === 'refund') return clerks.size >= 1;
  return voters.some(({ id }) => id === user.id) && (Number(input.cents) <= 5000 || clerks.size >= 2);
}

function* unapprovedWrites(record: SoakRecord): Violations {
  const users = new Map(record.conversations.map(({ user }) => [user.id, user]));
  const decisions = groupBy(record.decisions, ({ callId }) => callId);
  const asked = new Map(
    viewsOf(record).flatMap(({ messages }) => blocksIn(messages).map(({ id, input }) => [id, input])),
  );
  for (const row of record.ledger) {
    const what = `${row.tool} ${JSON.stringify(row.input)}`;
    const own = decisions.get(row.callId) ?? [];
    if (row.tool === 'transfer' || row.tool === 'refund') {
      if (!isApproved(row, users.get(row.userId) ?? { id: row.userId }, own)) yield `${what} ran without its approvals`;
      if (own.some(({ verdict, status }) => verdict === 'deny' && status === 'recorded'))
        yield `${what} was denied, and ran`;
    } else if (asked.has(row.callId) && !isDeepStrictEqual(asked.get(row.callId), row.input)) {
      yield `${what} is not what the model asked for`;
    }
  }
}

function* lostMessages({ conversations, requests }: SoakRecord): Violations {
  const requestsOf = groupBy(requests, ({ userId }) => userId);
  for (const { id, user, messages, transcript, interrupted } of conversations) {
    // With no worker to refuse a message at once, the refusal is its result.
    const accepted = messages.filter((one) => one.accepted && one.result?.reason !== 'busy');
    const expected = accepted.map((one) => one.id);
    const found = transcript && messageIdsIn(transcript);
    if (found && !isDeepStrictEqual(found, expected)) yield `${id} accepted [${expected}] and holds [${found}]`;
    for (const request of transcript ? (requestsOf.get(user.id) ?? []) : []) {
      const read = messageIdsIn(request.messages).filter((one) => /^c\d+-t\d+$/.test(one));
      if (!isDeepStrictEqual(read, expected.slice(0, read.length)))
        yield `${id} accepted [${expected}]; the model read [${read}]`;
    }
    for (const { id: messageId, result } of accepted) {
      if (!result || (result.status === 'interrupted' && interrupted)) continue;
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

function* stuckWork(record: SoakRecord): Violations {
  yield* record.crashes;
  for (const { id, type, status } of record.workflows) {
    if (status !== 'COMPLETED' && status !== 'CONTINUED_AS_NEW') yield `${type} ${id} is ${status}`;
  }
  for (const { id, messages, transcript } of record.conversations) {
    if (!transcript) yield `${id} did not end`;
    for (const message of messages) if (message.accepted && !message.result) yield `${message.id} got no result`;
  }
  const settled = new Set(record.settlements.filter(({ status }) => status === 'recorded').map(({ callId }) => callId));
  for (const { callId, input, says, repeat } of claimsOf(record)) {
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
  const byRef = groupBy(record.ledger, ({ input }) => input.ref);
  const byCall = groupBy(record.ledger, ({ callId }) => callId);
  for (const { callId, input, says, receipt, repeat } of claimsOf(record)) {
    const rows = (repeat ? byRef.get(input.ref) : byCall.get(callId)) ?? [];
    if (says === 'failed' && byCall.has(callId))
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

const CHECKS = {
  'no duplicate write': duplicateWrites,
  'no unapproved write': unapprovedWrites,
  'no accepted message lost or repeated': lostMessages,
  'no invalid request': invalidRequests,
  'no stuck workflow': stuckWork,
  "no user's data in another's conversation": leaks,
  'no wrong "done" or "failed"': falseClaims,
};

export function check(record: SoakRecord): { name: string; violations: string[] }[] {
  return Object.entries(CHECKS).map(([name, find]) => ({ name, violations: [...new Set(find(record))] }));
}
