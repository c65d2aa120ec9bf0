import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sqlRecord } from 'steadyhand/record';
import { onTestFinished } from 'vitest';
import { RecordReader } from '../../dist/client/record.js';
import { forRecord } from '../../dist/contract/record-entries.js';

/** The URL of a SQLite file that lasts as long as the test. A concurrent test passes its own `onTestFinished`. */
export function newSqliteUrl(finished = onTestFinished) {
  const folder = mkdtempSync(join(tmpdir(), 'steadyhand-record-'));
  finished(() => rmSync(folder, { recursive: true, force: true }));
  return `file:${join(folder, 'record.db')}`;
}

export const T0 = Date.parse('2026-03-01T00:00:00Z');
export const tokens = (inputTokens, dollars = inputTokens / 1000) => ({
  inputTokens,
  outputTokens: 0,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
  dollars,
});

/** A log that a test writes by hand and delivers as a conversation would. Each `add` is a second after the last. */
export class TestLog {
  entries = [];
  runId = randomUUID();

  constructor(record, owner = {}) {
    this.record = record;
    const defaults = { key: randomUUID(), id: `c-${randomUUID()}`, agent: 'shop', user: { id: 'ann' }, startedAt: T0 };
    this.owner = { ...defaults, ...owner };
    this.now = this.owner.startedAt;
  }

  add(...entries) {
    this.now += 1000;
    for (const entry of entries) this.entries.push({ turnId: 't1', ...entry, seq: this.entries.length, at: this.now });
    return this;
  }

  /** The branch that a reset to this position begins. */
  resetTo(length) {
    const entries = this.entries.slice(0, length);
    return Object.assign(new TestLog(this.record, this.owner), { entries, now: this.now + 60_000 });
  }

  batch(from = 0, to = this.entries.length) {
    const { owner, runId, now: asOf } = this;
    const entries = this.entries.slice(from, to).map((entry) => ({ ...forRecord(entry), text: entry.text }));
    return JSON.parse(JSON.stringify({ owner, runId, asOf, length: this.entries.length, entries }));
  }

  send(from = 0, to = this.entries.length) {
    return this.record.append(this.batch(from, to));
  }

  request(callId, tool, input = {}) {
    return this.add({ type: 'call_requested', callId, tool, input });
  }

  attempt(callId, more = {}) {
    const { tool, input } = this.entries.findLast((one) => one.type === 'call_requested' && one.callId === callId);
    return this.add({ type: 'attempt_started', callId, tool, input, attempt: 1, effect: 'write', ...more });
  }

  finish(callId, outcome = 'ok', more = {}) {
    const { tool } = this.entries.findLast((one) => one.type === 'call_requested' && one.callId === callId);
    return this.add({ type: 'call_finished', callId, tool, outcome, attempts: 1, content: 'A result', ...more });
  }

  call(callId, tool, input = {}, outcome = 'ok') {
    return this.request(callId, tool, input).attempt(callId).finish(callId, outcome);
  }

  /** Asks approval of a call that was requested. */
  ask(callId, local, more = {}) {
    const { id: conversationId, agent, user: requester } = this.owner;
    const { tool, input } = this.entries.findLast((one) => one.type === 'call_requested' && one.callId === callId);
    const approval = {
      ...{ id: `${conversationId}~${local}`, conversationId, rootConversationId: conversationId, agent, requester },
      ...{ turnId: 't1', callId, tool, input, needs: [{ role: 'finance', count: 1 }], votes: [], background: false },
      ...{ requestedAt: new Date(this.now + 1000).toISOString(), expiresAt: '2999-01-01T00:00:00.000Z', ...more },
    };
    return this.add({ type: 'approval_requested', approval });
  }

  /** `outcome` is where the approval stands afterwards. Without one the decision did not count. */
  decide(local, decisionId, approver, outcome) {
    const approvalId = `${this.owner.id}~${local}`;
    const decision = { approvalId, verdict: outcome === 'denied' ? 'deny' : 'approve', approver, decisionId };
    const result = { decisionId, status: outcome ? 'recorded' : 'not_found', outcome };
    const settled = outcome && outcome !== 'pending' ? [{ type: 'approval_settled', approvalId, outcome }] : [];
    return this.add({ type: 'decision', decision, result }, ...settled);
  }

  endTurn(usage = tokens(0), more = {}) {
    return this.add({ type: 'turn_finished', result: { status: 'answered', text: 'An answer', usage }, ...more });
  }

  close() {
    return this.add({ type: 'closed', reason: 'closed' });
  }
}

/** A record with a reader and logs to fill it, which needs no Temporal server. */
export function testRecord(url = newSqliteUrl(), options = {}) {
  const record = sqlRecord({ url, ...options });
  onTestFinished(() => record.close());
  return { url, record, read: new RecordReader(record), log: (owner = {}) => new TestLog(record, owner) };
}
