// Holds the scenes against the rules of waiting and waking. Like the checker, it imports nothing of Steadyhand.
import { blocksOf, refOf } from '../reading.ts';
import type { Message, SoakRecord } from '../record.ts';

type Violations = Iterable<string>;

/** The clocks of two processes are compared. */
const CLOCK_SLACK_MS = 50;

const count = (messages: Message[], text: string): number => JSON.stringify(messages).split(text).length - 1;

export function* wrongCompletions({ completions, conversations, resets }: SoakRecord): Violations {
  for (const { completionId, kind, text, status, isEarly } of completions) {
    const id = /^c\d+/.exec(completionId)?.[0];
    if ((kind === 'foreign' || kind === 'invalid') && status === 'recorded') yield `${id} took the ${kind} "${text}"`;
    // A reset applies completions again, some of them ahead of their calls. `forgottenWrites` holds it to the ledger.
    if (resets.some(({ conversationId }) => conversationId === id)) continue;
    if (isEarly && status !== 'recorded') yield `${text} came before its tool had returned, and was ${status}`;
    if (status !== 'recorded') continue;
    if (completions.filter((one) => one.completionId === completionId && one.status === status).length > 1)
      yield `${completionId} was completed twice`;
    const { transcript } = conversations.find((one) => one.id === id) ?? {};
    const told = transcript?.filter(({ role }) => role === 'user');
    if (told && count(told, text) === 0) yield `${id} recorded "${text}", and its model was not told`;
  }
}

export function* bannedWrites({ bans, ledger }: SoakRecord): Violations {
  for (const { ref, why, until = Infinity } of bans)
    if (ledger.some(({ input, at }) => input.ref === ref && at < until)) yield `${ref} ran though it was ${why}`;
}

export function* wrongEvents({ events, conversations, requests, notified }: SoakRecord): Violations {
  for (const { id, userId, dueAt, fate, isAnswered } of events) {
    const mark = `[event ${id}]`;
    const read = requests.filter(({ messages, userId: reader }) => reader === userId && count(messages, mark) > 0);
    if (read.some(({ at }) => at < dueAt - CLOCK_SLACK_MS)) yield `${id} came before its time`;
    const { transcript } = conversations.find(({ user }) => user.id === userId) ?? {};
    if (!transcript) continue;
    const times = count(transcript, mark);
    if (fate === 'cancelled' ? times + read.length > 0 : times > 1 || (!fate && (times === 0 || read.length === 0)))
      yield `${id} was ${fate ?? 'sent'}; the transcript has it ${times} times, and ${read.length} requests do`;
    if (isAnswered && !notified.includes(id)) yield `the answer to ${id} did not reach the notifier`;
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

export function* unguardedMessages({ requests }: SoakRecord): Violations {
  for (const { userId, messages } of requests)
    if (count(messages, 'card-4111') > 0) yield `the model of ${userId} read a card number`;
}

export function* writesOutOfOrder({ scenes, conversations, requests, ledger }: SoakRecord): Violations {
  const inOrder = conversations.filter(({ id }) => scenes.some(({ conversationId }) => conversationId === id));
  const replies = requests
    .filter(({ userId }) => inOrder.some(({ user }) => user.id === userId))
    .flatMap(({ messages }) => messages.map(({ content }) => blocksOf(content).filter(({ input }) => refOf(input))));
  for (const writes of replies) {
    for (const [index, { id, input }] of writes.entries()) {
      const [row, earlier] = [ledger.find(({ callId }) => callId === id), refOf(writes[index - 1]?.input)];
      if (row && earlier && !ledger.some((one) => refOf(one.input).startsWith(earlier) && one.at < row.at))
        yield `${refOf(input)} ran before ${earlier} had succeeded`;
    }
  }
}
