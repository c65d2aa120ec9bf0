// Holds the scenes against the rules of waiting and waking. Like the checker, it imports nothing of Steadyhand.
import { finderBy } from '../groups.ts';
import { blocksOf, messageIdsIn, refOf } from '../reading.ts';
import type { Message, SoakRecord } from '../record.ts';

type Violations = Iterable<string>;

/** The clocks of two processes are compared. */
const CLOCK_SLACK_MS = 50;

/** Each reply in the scene of the dollar limit costs ten cents and a little, and the limit is 29 cents. */
const [REPLY_DOLLARS, MOST_REPLY_DOLLARS, REPLIES_IN_LIMIT] = [0.1, 0.11, 3];

/** A worker that is killed before its request has left is charged an estimate. */
const ESTIMATE_DOLLARS = 0.05;

const count = (messages: Message[], text: string): number => JSON.stringify(messages).split(text).length - 1;

export function* wrongCompletions({ completions, conversations, resets }: SoakRecord): Violations {
  const wasReset = new Set<unknown>(resets.map(({ conversationId }) => conversationId));
  const sentFor = finderBy(completions, ({ completionId }) => completionId);
  const withId = finderBy(conversations, ({ id }) => id);
  for (const { completionId, kind, text, status, isEarly } of completions) {
    const id = /^c\d+/.exec(completionId)?.[0];
    if ((kind === 'foreign' || kind === 'invalid') && status === 'recorded') yield `${id} took the ${kind} "${text}"`;
    // A reset applies completions again, some of them ahead of their calls. `forgottenWrites` holds it to the ledger.
    if (wasReset.has(id)) continue;
    if (isEarly && status !== 'recorded') yield `${text} came before its tool had returned, and was ${status}`;
    if (status !== 'recorded') continue;
    if (sentFor(completionId).filter((one) => one.status === status).length > 1)
      yield `${completionId} was completed twice`;
    const { transcript } = withId(id)[0] ?? {};
    const told = transcript?.filter(({ role }) => role === 'user');
    if (told && count(told, text) === 0) yield `${id} recorded "${text}", and its model was not told`;
  }
}

export function* bannedWrites({ bans, ledger }: SoakRecord): Violations {
  const rowsOf = finderBy(ledger, ({ input }) => input.ref);
  for (const { ref, why, until = Infinity } of bans)
    if (rowsOf(ref).some(({ at }) => at < until)) yield `${ref} ran though it was ${why}`;
}

export function* wrongEvents({ events, conversations, requests, notified }: SoakRecord): Violations {
  const requestsOf = finderBy(requests, ({ userId }) => userId);
  const conversationOf = finderBy(conversations, ({ user }) => user.id);
  const answered = new Set(notified);
  for (const { id, userId, dueAt, fate, isAnswered } of events) {
    const mark = `[event ${id}]`;
    const read = requestsOf(userId).filter(({ messages }) => count(messages, mark) > 0);
    if (read.some(({ at }) => at < dueAt - CLOCK_SLACK_MS)) yield `${id} came before its time`;
    const { transcript } = conversationOf(userId)[0] ?? {};
    if (!transcript) continue;
    const times = count(transcript, mark);
    if (fate === 'cancelled' ? times + read.length > 0 : times > 1 || (!fate && (times === 0 || read.length === 0)))
      yield `${id} was ${fate ?? 'sent'}; the transcript has it ${times} times, and ${read.length} requests do`;
    if (isAnswered && !answered.has(id)) yield `the answer to ${id} did not reach the notifier`;
  }
  for (const { id, transcript = [] } of conversations) {
    const [set, due] = [count(transcript, 'The follow-up is set'), count(transcript, 'you scheduled is due')];
    if (set !== due) yield `${id} set ${set} follow-ups, and got ${due}`;
  }
}

/** The farewell is asked for before the hand-off's own notice is in the messages. */
export function* requestsDuringHandOffs({ requests }: SoakRecord): Violations {
  for (const { userId, messages } of requests) {
    if (count(messages, 'was handed to staff') > count(messages, 'handed the conversation back'))
      yield `the model of ${userId} was asked while staff had the conversation`;
  }
}

export function* unguardedText({ requests }: SoakRecord): Violations {
  for (const { userId, messages } of requests)
    if (count(messages, 'card-4111') > 0) yield `the model of ${userId} read a card number`;
}

export function* lostContext({ conversations, requests }: SoakRecord): Violations {
  const requestsOf = finderBy(requests, ({ userId }) => userId);
  for (const { user, messages: sent } of conversations) {
    if (!sent.some(({ context }) => context)) continue;
    for (const { messages } of requestsOf(user.id)) {
      const ids = messageIdsIn(messages);
      // A sub-agent reads none of them, and has no context.
      const read = sent.filter(({ id }) => ids.includes(id));
      if (read.length > 0 && count(messages, 'It is 2') === 0) yield `the model of ${user.id} was not told the time`;
      for (const { id, context = '' } of read)
        if (count(messages, context) !== 1) yield `${id} was read with its context ${count(messages, context)} times`;
    }
  }
}

/** A request whose worker was killed counts as less than it cost, so only the replies that were kept surely count. */
export function* wrongDollars({ scenes, conversations, requests, dollars }: SoakRecord): Violations {
  const requestsOf = finderBy(requests, ({ userId }) => userId);
  const withId = finderBy(conversations, ({ id }) => id);
  const standingOf = finderBy(dollars, ({ userId }) => userId);
  const costly = scenes.filter(({ kind }) => kind === 'dollar limit').flatMap((one) => withId(one.conversationId));
  for (const { id, user, messages } of costly) {
    const [answered, asked] = [
      messages.filter(({ result }) => result?.status === 'answered').length,
      requestsOf(user.id).length,
    ];
    if (answered > REPLIES_IN_LIMIT) yield `${id} got ${answered} replies`;
    if (asked < REPLIES_IN_LIMIT) yield `${id} was stopped after ${asked} requests`;
    for (const { spent, reserved } of standingOf(user.id))
      if (spent < answered * REPLY_DOLLARS || spent + reserved > asked * MOST_REPLY_DOLLARS + ESTIMATE_DOLLARS)
        yield `${id} got ${answered} replies to ${asked} requests, and has $${spent} spent and $${reserved} reserved`;
  }
}

export function* writesOutOfOrder({ scenes, requests, ledger }: SoakRecord): Violations {
  const inOrder = new Set(scenes.map(({ conversationId }) => `u${conversationId.slice(1)}`));
  const rowsOf = finderBy(ledger, ({ userId }) => userId);
  for (const { userId, messages } of requests.filter(({ userId }) => inOrder.has(userId))) {
    const rows = rowsOf(userId);
    for (const writes of messages.map(({ content }) => blocksOf(content).filter(({ input }) => refOf(input)))) {
      for (const [index, { id, input }] of writes.entries()) {
        const [row, earlier] = [rows.find(({ callId }) => callId === id), refOf(writes[index - 1]?.input)];
        if (row && earlier && !rows.some((one) => refOf(one.input).startsWith(earlier) && one.at < row.at))
          yield `${refOf(input)} ran before ${earlier} had succeeded`;
      }
    }
  }
}
