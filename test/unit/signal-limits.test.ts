import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SIZES } from '../../contract/sizes.ts';
import { memoryConversation, planned } from '../support/memory/conversation.ts';

const nested = (depth, wrap) => Array.from({ length: depth }).reduce(wrap, 'x');
const around = (limit) => fc.integer({ min: limit - 2, max: limit + 2 });
const aWrap = fc.constantFrom(
  (inner) => ({ inner }),
  (inner) => [inner],
);
const aDepth = fc.oneof(around(SIZES.jsonDepth), around(100), fc.constant(1_500));
const LENGTHS = [SIZES.idBytes, 1_000, 2_000, SIZES.tokenBytes * 3, SIZES.decisionBytes, SIZES.argumentBytesPerReply];
const aValue = fc.oneof(
  fc.tuple(aDepth, aWrap).map(([depth, wrap]) => nested(depth, wrap)),
  fc.oneof(...LENGTHS.map(around)).map((length) => 'x'.repeat(length)),
);

function waiting() {
  const chat = memoryConversation();
  chat.send();
  chat.reply([
    planned('pay', 'pay', {}, { effect: 'write', gate: { needs: [{ role: 'r', count: 2 }], expiresInMs: 1e6 } }),
  ]);
  const [{ id: approvalId }] = chat.state().approvals;
  return { chat, decision: { approvalId, verdict: 'approve', approver: { id: 'e', roles: ['r'] }, decisionId: 'd' } };
}

test('an edit is checked up to the limits of depth and size, and is invalid past them', () => {
  const property = fc.property(aValue, (value) => {
    const { chat, decision } = waiting();
    const input = { value };
    chat.signal('decision', { ...decision, input });
    const json = JSON.stringify(input);
    const isTooDeep = json.match(/[[{]/g).length > SIZES.jsonDepth;
    const found = chat.temporal.query(chat.id, 'find', { decisionId: 'd' });
    if (!isTooDeep && json.length <= SIZES.decisionBytes) return void expect(found.kind).toBe('pending');
    expect(found.entry.result).toMatchObject({
      status: 'invalid',
      detail: expect.stringMatching(isTooDeep ? /64 levels/ : /64 KB/),
    });
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});

test('no field of any signal, at any limit, stops a conversation or keeps a message from an outcome', () => {
  const payloads = (decision) => ({
    decision: { ...decision, reason: 'r', input: undefined },
    message: { messageId: 'm', content: 'Hi', whenBusy: 'queue', sealedToken: 't', traceparent: 't' },
    settlement: { writeId: 'w', outcome: 'applied', operator: 'o', note: 'n', settlementId: 's' },
    ...Object.fromEntries(['token', 'refresh', 'inherit', 'handover', 'ended'].map((name) => [name, { id: 'i' }])),
  });
  const aSignal = fc.constantFrom(...Object.keys(payloads()), 'decision', 'message');
  const property = fc.property(aSignal, fc.nat(6), aValue, (name, index, value) => {
    const { chat, decision } = waiting();
    const payload = payloads(decision)[name];
    const field = Object.keys(payload)[index];
    const inBlock = field === 'content' && typeof value !== 'string';
    chat.signal(name, field ? { ...payload, [field]: inBlock ? [{ type: 'text', text: 'Hi', value }] : value } : value);
    if (name === 'message' && field && field !== 'messageId') {
      expect(chat.temporal.query(chat.id, 'find', { turnId: 'm' }).kind).not.toBe('missing');
    }
    chat.signal('close');
    expect(chat.temporal.runs.get(chat.id).end.kind).toBe('complete');
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
