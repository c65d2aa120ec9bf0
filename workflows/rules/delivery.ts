// Which of the log's entries the record has yet to get, and when they are sent.
import { isAttachment } from '../../contract/content.ts';
import { identityOf } from '../../contract/conversations.ts';
import type { LogEntry } from '../../contract/log.ts';
import { type Delivery, forRecord, wordsOf } from '../../contract/record-entries.ts';
import { jsonBytes } from '../../contract/sizes.ts';
import { totalTokens, type Usage } from '../../contract/usage.ts';
import { record, tailStart } from './log.ts';
import type { Moment, State, Turn } from './state.ts';
import { isDone } from './status.ts';

/** People act on these, so they are sent at once. The others wait for the end of their turn. */
const URGENT: ReadonlySet<LogEntry['type']> = new Set([
  'approval_requested',
  'approval_settled',
  'decision',
  'write_unknown',
  'settlement',
  'call_waiting',
  'call_deferred',
  'handed_off',
  'turn_finished',
  'reset',
]);

/** A long turn sends what it has when this many entries wait, or when they span this much time. */
const MAX_WAITING = 200;
const MAX_SPAN_MS = 60_000;

export function beginDeliveries({ state }: Pick<Moment, 'state'>): void {
  state.delivery ??= { position: 0, knownRun: state.resetRunId ? undefined : state.run.id };
}

export const hasUndelivered = ({ delivery, log }: State): boolean => !!delivery && delivery.position < log.length;

/** A conversation that is about to end sends everything then. */
export function isDeliveryDue(state: State): boolean {
  if (!hasUndelivered(state) || isDone(state)) return false;
  const index = (state.delivery?.position ?? 0) - tailStart(state);
  if (index < 0) return true;
  const waiting = state.log.tail.slice(index).filter(({ type }) => type !== 'setup');
  const [first, last] = [waiting[0], waiting.at(-1)];
  if (!first || !last) return false;
  if (!state.turn || waiting.length >= MAX_WAITING || last.at - first.at >= MAX_SPAN_MS) return true;
  return waiting.some(({ type }) => URGENT.has(type));
}

/** The entries from `from` on, unless they are sealed or too large. The activity then reads them by query. */
function inline(state: State, from: number, withText: boolean, bytes: number) {
  if (from < tailStart(state)) return undefined;
  const whole = state.log.tail.slice(from - tailStart(state));
  if (withText && whole.some((entry) => isAttachment(wordsOf(entry) ?? ''))) return undefined;
  const entries = whole.map((entry) => forRecord(entry, withText));
  return jsonBytes(entries) <= bytes ? entries : undefined;
}

export function nextDelivery({ state, now }: Moment, key: string, inlineBytes: number): Delivery {
  const { id, agent, user, parent, policy, log, delivery } = state;
  const above = parent && { id: parent.id, rootId: parent.rootId, callId: parent.call?.callId };
  const withText = policy?.record?.messages === true;
  // The last entry that was delivered goes again, so that the record can tell whether it has this branch.
  const from = Math.max(0, (delivery?.position ?? 0) - 1);
  return {
    owner: { key, id, agent, user: identityOf(user), parent: above },
    asOf: now,
    length: log.length,
    entries: inline(state, from, withText, inlineBytes),
    withText,
    knownRun: delivery?.knownRun,
  };
}

/** After a delivery that was given up, the record finds the gap at the next one and asks for what it lacks. */
export function takeDelivery(state: State, { length, knownRun }: Pick<Delivery, 'length' | 'knownRun'>): void {
  if (state.delivery) state.delivery = { position: length, knownRun };
}

/** Logs what a request cost, for the record's usage. `askedAt` stays the same if a reset takes in its outcome again. */
export function logCost(moment: Moment, turn: Turn, askedAt: number, cost: { usage?: Usage; model?: string }): void {
  const { usage, model = moment.state.policy?.record?.model } = cost;
  if (!moment.state.policy?.record || !usage || totalTokens(usage) === 0) return;
  record(moment, { type: 'spent', turnId: turn.id, model, usage, askedAt });
}
