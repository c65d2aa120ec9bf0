// Turns log entries into the items that the record lists. It knows nothing of SQL.
import { changesArguments } from '../contract/call-trail.ts';
import type {
  InConversation,
  RecordedApproval,
  RecordedCall,
  RecordedConversation,
  RecordedDecision,
  RecordedMessage,
  RecordedRefusal,
  RecordedUnknownWrite,
} from '../contract/record.ts';
import type { LogOwner, RecordEntry, RecordEntryOf } from '../contract/record-entries.ts';
import { addUsage, NO_USAGE, totalTokens, type Usage } from '../contract/usage.ts';
import { sameUser } from '../contract/user.ts';
import { keyOf } from './cells.ts';

/** `wholeTurn` is a turn's total, sub-agents included, from a log that does not list its requests. */
export type Cost = InConversation & { turnId: string; model?: string; usage: Usage; at: string; wholeTurn?: boolean };

export interface Items {
  calls: RecordedCall;
  approvals: RecordedApproval & { callKey: string };
  decisions: RecordedDecision;
  unknownWrites: RecordedUnknownWrite;
  refusals: RecordedRefusal;
  messages: RecordedMessage;
  costs: Cost;
}

export type ItemName = keyof Items;

/** Items by their keys. */
export type ItemMaps = { [Name in ItemName]: Map<string, Items[Name]> };

export const noItems = (): ItemMaps => ({
  calls: new Map(),
  approvals: new Map(),
  decisions: new Map(),
  unknownWrites: new Map(),
  refusals: new Map(),
  messages: new Map(),
  costs: new Map(),
});

export interface Memory {
  /** The model of the latest reply, and the latest turn whose requests were listed. */
  model?: string;
  itemizedTurn?: string;
  closing?: boolean;
  /** A conversation that was told to close has ended only once these have. */
  openTurns: number;
  openCalls: number;
}

const iso = (at: number): string => new Date(at).toISOString();

const newConversation = ({ id, agent, user, parent }: LogOwner): RecordedConversation => ({
  id,
  agent,
  user,
  parentId: parent?.id,
  parentCallId: parent?.callId,
  rootConversationId: parent?.rootId ?? id,
  labels: {},
  status: 'open',
  startedAt: '',
  updatedAt: '',
  turns: 0,
  usage: NO_USAGE,
});

export const decisionKey = (log: string, { decision, result }: RecordEntryOf<'decision'>): string =>
  keyOf(log, JSON.stringify([result.decisionId, decision.approvalId]));

export const madeAChange = ({ outcome, effect }: RecordedCall): boolean => outcome === 'ok' && effect !== 'read';

export class Projection {
  readonly conversation: RecordedConversation;
  readonly memory: Memory;
  readonly items: ItemMaps;
  readonly #log: string;
  readonly #in: InConversation;
  /** A model may use an id again, so this names the latest call with each. */
  readonly #callKeys = new Map<string, string>();

  /** `items` must hold those that the coming entries speak of, with calls oldest first. */
  constructor(owner: LogOwner, items = noItems(), earlier?: Pick<Projection, 'conversation' | 'memory'>) {
    this.conversation = earlier?.conversation ?? newConversation(owner);
    this.memory = earlier?.memory ?? { openTurns: 0, openCalls: 0 };
    this.items = items;
    this.#log = owner.key;
    const { id: conversationId, rootConversationId, agent, user } = this.conversation;
    this.#in = { conversationId, rootConversationId, agent, user };
    for (const [key, call] of items.calls) this.#callKeys.set(call.callId, key);
  }

  read(entries: Iterable<RecordEntry>): this {
    for (const entry of entries) {
      this.conversation.updatedAt = iso(entry.at);
      this.conversation.startedAt ||= iso(entry.at);
      this.#readTurn(entry);
      this.#readOthers(entry);
      this.#readCall(entry);
      this.#readApproval(entry);
      this.#readUnknownWrite(entry);
    }
    const { closing, openTurns, openCalls } = this.memory;
    this.conversation.status = closing && openTurns <= 0 && openCalls <= 0 ? 'closed' : 'open';
    return this;
  }

  #keyAt({ seq, at }: RecordEntry): string {
    return keyOf(this.#log, String(seq).padStart(9, '0'), at);
  }

  /** A write that has succeeded stays so. Only a branch that has forgotten it can say more of it. */
  #call(callId: string): RecordedCall | undefined {
    const call = this.items.calls.get(this.#callKeys.get(callId) ?? '');
    return call && !madeAChange(call) ? call : undefined;
  }

  #approval(id: string | undefined) {
    return this.items.approvals.get(keyOf(this.#log, id ?? ''));
  }

  #refuse(entry: RecordEntry, refusal: Omit<RecordedRefusal, keyof InConversation | 'at'>): void {
    this.items.refusals.set(this.#keyAt(entry), { ...this.#in, ...refusal, at: iso(entry.at) });
  }

  #say(entry: RecordEntry & Pick<RecordedMessage, 'turnId' | 'by' | 'rule'>, role: RecordedMessage['role']): void {
    if (entry.text === undefined) return;
    const { turnId, by, text, rule, at } = entry;
    // What a guard made of a message takes its place.
    const key = role === 'user' ? keyOf(this.#log, '-', turnId) : this.#keyAt(entry);
    this.items.messages.set(key, { ...this.#in, turnId, role, by, text, rule, at: iso(at) });
  }

  #readTurn(entry: RecordEntry): void {
    const { conversation, memory } = this;
    switch (entry.type) {
      case 'described':
        conversation.title = entry.title;
        conversation.labels = entry.labels ?? {};
        break;
      case 'forked':
        conversation.forkedFrom = entry.sourceId;
        break;
      case 'message_accepted':
      case 'message_guarded':
        this.#say(entry, 'user');
        break;
      case 'message_refused':
        this.#refuse(entry, { of: 'message', reason: entry.reason, turnId: entry.turnId });
        break;
      case 'turn_started':
        memory.openTurns = 1;
        break;
      case 'reply':
        memory.model = entry.model;
        if (!entry.rejected && entry.text) this.#say(entry, 'assistant');
        break;
      case 'spent': {
        const { turnId, model = memory.model, usage, askedAt, at } = entry;
        memory.itemizedTurn = turnId;
        // A reset can take in the same reply again, which was paid for once.
        this.items.costs.set(keyOf(this.#log, askedAt, totalTokens(usage)), {
          ...this.#in,
          turnId,
          model,
          usage,
          at: iso(at),
        });
        break;
      }
      case 'turn_finished':
        this.#finishTurn(entry);
        break;
      case 'closed':
        memory.closing = true;
        conversation.closeReason = entry.reason;
        conversation.handOff = undefined;
        break;
    }
  }

  /** What the backend and staff do. */
  #readOthers(entry: RecordEntry): void {
    const { conversation } = this;
    if (entry.type === 'told') {
      this.#say(entry, entry.from === 'backend' ? 'backend' : 'assistant');
    } else if (entry.type === 'handed_off') {
      const { expiresAt: _expiresAt, ...handOff } = entry.handOff;
      conversation.handOff = handOff;
    } else if (entry.type === 'staff_message') {
      if (conversation.handOff) conversation.handOff.takenBy = entry.by;
      this.#say(entry, 'staff');
    } else if (entry.type === 'handed_back') {
      conversation.handOff = undefined;
    } else if (entry.type === 'receipt' && !['recorded', 'already_settled'].includes(entry.result.status)) {
      this.#refuse(entry, { of: 'request', reason: entry.result.status, request: entry.request });
    }
  }

  #finishTurn(entry: RecordEntryOf<'turn_finished'>): void {
    const { conversation, memory } = this;
    const { turnId, usage, status, reason = status, rule, at } = entry;
    memory.openTurns = 0;
    conversation.turns++;
    conversation.usage = addUsage(conversation.usage, usage);
    if (status === 'refused' || rule) this.#refuse(entry, { of: 'turn', reason, rule, turnId });
    if (memory.itemizedTurn === turnId || totalTokens(usage) === 0) return;
    const cost = { ...this.#in, turnId, model: memory.model, usage, at: iso(at), wholeTurn: true };
    this.items.costs.set(keyOf(this.#log, 'turn', turnId), cost);
  }

  #readCall(entry: RecordEntry): void {
    if (entry.type === 'call_requested') {
      const { turnId, callId, tool, input, at, seq } = entry;
      // The key has no position, so that a call which a reset leaves open is one call on both branches.
      const first = this.items.calls.get(keyOf(this.#log, callId));
      const key = first && !first.abandoned ? keyOf(this.#log, callId, seq) : keyOf(this.#log, callId);
      const earlier = this.items.calls.get(key);
      const asked = { ...this.#in, turnId, callId, tool, input, attempts: 0, requestedAt: iso(at) };
      this.#callKeys.set(callId, key);
      this.items.calls.set(key, earlier && madeAChange(earlier) ? { ...earlier, abandoned: undefined } : asked);
      this.memory.openCalls++;
      return;
    }
    if (entry.type === 'call_finished') this.memory.openCalls--;
    const call = 'callId' in entry ? this.#call(entry.callId) : undefined;
    if (!call) return;
    if (entry.type === 'attempt_started') {
      const { attempt: attempts, effect, input, idempotencyKey, subAgent, terms } = entry;
      Object.assign(call, { attempts, effect, input, idempotencyKey, subAgent, terms });
    } else if (entry.type === 'call_deferred') {
      call.background = true;
      Object.assign(this.#approval(call.approvalId) ?? {}, { background: true });
    } else if (entry.type === 'call_waiting') {
      call.waited = { kind: entry.kind, since: iso(entry.at), expiresAt: entry.expiresAt };
    } else if (entry.type === 'call_finished') {
      const { turnId, callId, tool, outcome, attempts, rule, at } = entry;
      Object.assign(call, { outcome, attempts, rule, finishedAt: iso(at) });
      if (outcome === 'rejected' || (rule && outcome !== 'ok'))
        this.#refuse(entry, { of: 'call', reason: outcome, rule, turnId, callId, tool });
    }
  }

  #readApproval(entry: RecordEntry): void {
    if (entry.type === 'approval_requested') {
      const { approval } = entry;
      const callKey = this.#callKeys.get(approval.callId) ?? '';
      const pending = { outcome: 'pending' as const, votes: [...approval.votes], decisions: [], callKey };
      this.items.approvals.set(keyOf(this.#log, approval.id), { ...approval, ...this.#in, ...pending });
      const { id: approvalId, input, terms } = approval;
      Object.assign(this.#call(approval.callId) ?? {}, { approvalId, input, terms });
    } else if (entry.type === 'staff_preview') {
      Object.assign(this.#approval(entry.approvalId) ?? {}, { staffPreview: entry.staffPreview });
    } else if (entry.type === 'approval_settled') {
      Object.assign(this.#approval(entry.approvalId) ?? {}, { outcome: entry.outcome, settledAt: iso(entry.at) });
    } else if (entry.type === 'decision') {
      this.#decide(entry);
    }
  }

  #decide(entry: RecordEntryOf<'decision'>): void {
    const { decision, result, rule, turnId } = entry;
    const { decisionId, status, detail } = result;
    const { approvalId, verdict, approver, reason, input } = decision;
    const [key, at] = [decisionKey(this.#log, entry), iso(entry.at)];
    const given = { approvalId, verdict, approver, reason, input };
    // A reset applies a decision again, to an approval that may no longer be there.
    const countedBefore = this.items.decisions.get(key)?.status === 'recorded';
    if (status === 'recorded' || !countedBefore)
      this.items.decisions.set(key, { ...this.#in, decisionId, ...given, status, detail, rule, at });
    if (status === 'not_allowed' || rule)
      this.#refuse(entry, { of: 'decision', reason: status, rule, turnId, decisionId });
    const approval = this.#approval(approvalId);
    if (status !== 'recorded' || !approval || !verdict || !approver) return;
    if (changesArguments(entry, approval)) Object.assign(this.#call(approval.callId) ?? {}, { editedAt: at });
    approval.decisions.push({ decisionId, verdict, approver, reason, input, preview: entry.preview, at });
    if (verdict === 'approve' && !approval.votes.some((vote) => sameUser(vote.approver, approver)))
      approval.votes.push({ approver, reason, at });
  }

  #readUnknownWrite(entry: RecordEntry): void {
    if (entry.type === 'write_unknown') {
      const { write } = entry;
      const holds = write.holds?.map(({ name, amount }) => ({ name, amount }));
      this.items.unknownWrites.set(keyOf(this.#log, write.id), { ...write, holds, ...this.#in });
    } else if (entry.type === 'settlement' && entry.result.status === 'recorded') {
      const { writeId = '', outcome, operator, note } = entry.settlement;
      const write = this.items.unknownWrites.get(keyOf(this.#log, writeId));
      if (!write || !outcome || !operator) return;
      write.settlement = { outcome, operator, note, at: iso(entry.at) };
      Object.assign(this.#call(write.callId) ?? {}, { settled: outcome });
    }
  }
}
