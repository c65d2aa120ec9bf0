import fc from 'fast-check';
import { sqlRecord } from 'steadyhand/record';
import { describe, expect, test } from 'vitest';
import { collect } from './agents.ts';
import { T0, testRecord, tokens } from './record.ts';

const FIN = { id: 'fay', roles: ['finance'] };
const DAY = 24 * 60 * 60_000;
const field = async (items, name) => (await collect(items)).map((item) => item[name]);
let requests = 0;
const spent = (model, usage) => ({ type: 'spent', model, usage, askedAt: requests++ });

/** What must hold of the record in either database. None of it needs Temporal. */
export function recordCases(newUrl) {
  const open = async (options = {}) => testRecord(await newUrl(), options);
  const rowCounts = (record, tables) =>
    record.use((db) =>
      Promise.all(tables.map(async (name) => (await db.selectFrom(name).selectAll().execute()).length)),
    );

  describe('its tables', () => {
    test('are made once when many workers start together', async () => {
      const url = await newUrl();
      const records = Array.from({ length: 6 }, () => sqlRecord({ url }));
      await Promise.all(records.map((record) => record.check()));
      expect(await rowCounts(records[0], ['steadyhand_format'])).toEqual([1]);
      await Promise.all(records.map((record) => record.close()));
    });

    test('of a newer format are refused', async () => {
      const { record } = await open();
      await record.use((db) => db.updateTable('steadyhand_format').set({ version: 2 }).execute());
      await record.close();
      await expect(record.check()).rejects.toMatchObject({
        code: 'invalid_settings',
        message: expect.stringMatching(/has format 2.*Upgrade/),
      });
    });
  });

  describe('delivery', () => {
    const story = (log) =>
      log
        .add({ type: 'turn_started' }, spent('opus', tokens(10)))
        .call('a', 'lookup', { id: 1 })
        .request('b', 'refund', { cents: 5 })
        .ask('b', 'x', { needs: [{ role: 'finance', count: 2 }] })
        .decide('x', 'd1', FIN, 'pending')
        .decide('x', 'd2', { ...FIN, id: 'gil' }, 'approved')
        .attempt('b')
        .add({
          type: 'write_unknown',
          write: { id: 'w', callId: 'b', tool: 'refund', since: new Date(T0).toISOString() },
        })
        .finish('b', 'unknown')
        .endTurn(tokens(10))
        .add({
          type: 'settlement',
          settlement: { writeId: 'w', outcome: 'applied', operator: { id: 'ops' } },
          result: { status: 'recorded' },
        })
        .close();
    const everything = async (read, conversation) => ({
      conversations: await collect(read.conversations({ id: conversation })),
      calls: await collect(read.calls({ conversation })),
      approvals: await collect(read.approvals({ conversation })),
      decisions: await collect(read.decisions({ conversation })),
      writes: await collect(read.unknownWrites({ conversation })),
      usage: await read.usage({ by: 'model', conversation }),
    });

    test("lists a sub-agent's unknown write once, under the highest conversation that took it over", async () => {
      const { read, log } = await open();
      const doubt = (id, parent) => {
        const write = { id: `${id}~w`, callId: 'a', idempotencyKey: 'k', since: new Date(T0).toISOString() };
        return log({ id, parent: parent && { id: parent, rootId: 'p' } }).add({ type: 'write_unknown', write });
      };
      const listed = () => field(read.unknownWrites(), 'id');
      await doubt('p/a/b', 'p/a').send();
      expect(await listed()).toEqual(['p/a/b~w']);
      await Promise.all([doubt('p').send(), doubt('p/a', 'p').send()]);
      expect(await listed()).toEqual(['p~w']);
    });

    test('of one log gives its conversation, calls, approvals, decisions, unknown writes and usage', async () => {
      const { read, log } = await open();
      await story(log({ id: 'c' })).send();
      expect(await everything(read, 'c')).toMatchObject({
        conversations: [{ id: 'c', agent: 'shop', user: { id: 'ann' }, status: 'closed', turns: 1, usage: tokens(10) }],
        calls: [
          { callId: 'b', input: { cents: 5 }, outcome: 'unknown', settled: 'applied', approvalId: 'c~x' },
          { callId: 'a', tool: 'lookup', outcome: 'ok', conversationId: 'c', user: { id: 'ann' } },
        ],
        approvals: [{ id: 'c~x', outcome: 'approved', callOutcome: 'unknown', votes: [{ approver: FIN }, {}] }],
        decisions: [{ decisionId: 'd2' }, { decisionId: 'd1', status: 'recorded', verdict: 'approve' }],
        writes: [{ id: 'w', settlement: { outcome: 'applied', operator: { id: 'ops' } } }],
        usage: [{ key: 'opus', inputTokens: 10, dollars: 0.01 }],
      });
    });

    test('gives the same however the batches are cut, repeated and raced', async () => {
      const { read, log } = await open();
      const whole = story(log({ id: 'c0' }));
      await whole.send();
      const expected = JSON.stringify(await everything(read, 'c0'));
      const { length } = whole.entries;
      const range = fc.tuple(fc.nat(length - 1), fc.integer({ min: 1, max: 6 }));
      let count = 0;
      await fc.assert(
        fc.asyncProperty(fc.array(range, { maxLength: 12 }), async (ranges) => {
          const id = `c${++count}`;
          const pieces = story(log({ id }));
          await Promise.all(ranges.map(([from, size]) => pieces.send(from, from + size)));
          for (let from = 0; from < length; from += 2) await pieces.send(from, from + 3);
          expect(await everything(read, id)).toEqual(JSON.parse(expected.replaceAll('"c0', `"${id}`)));
        }),
        { seed: 14, numRuns: 10 },
      );
    });

    test('past a gap says where to begin again', async () => {
      const log = story((await open()).log());
      expect(await log.send(5)).toEqual({ status: 'resend', from: 0 });
      await log.send(0, 3);
      expect(await log.send(5)).toEqual({ status: 'resend', from: 2 });
    });

    test('keeps any text whole, and never takes one user for another', async () => {
      const { read, log } = await open();
      const texts = [
        'a\0b',
        'a\ud800b',
        'a\ufffdb',
        'a\ufffd0000b',
        "'; --",
        '😀'.repeat(3000),
        `${'😀'.repeat(3000)}!`,
      ];
      for (const [n, text] of texts.entries()) {
        const user = { id: n === 1 || n > 4 ? `u${n}` : text, tenant: 't\0' };
        const one = log({ user }).request(text, text, { [text]: text });
        await one
          .ask(text, 'x', { preview: text })
          .add(spent('m', tokens(1)))
          .send();
        const where = [{ path: text, is: '=', value: text }];
        for (const filter of [{ user }, { tool: text }, { where }])
          expect(await field(read.calls(filter), 'input')).toEqual([{ [text]: text }]);
      }
      expect(await read.usage({ by: 'tenant' })).toMatchObject([{ key: 't\0', inputTokens: texts.length }]);
    });

    test('stores no words, and nothing of an entry that it does not know', async () => {
      const { record, log } = await open();
      const one = log().add({ type: 'message_accepted', content: 'Private' }, { type: 'novel', words: 'Private' });
      await one.add({ type: 'reply', model: 'm', content: 'Private' }).call('a', 'lookup').endTurn().send();
      const stored = await collect(record.entries(one.owner.id));
      expect(stored).toHaveLength(one.entries.length);
      expect(JSON.stringify(stored)).not.toMatch(/Private|A result|An answer/);
    });

    test("keeps a guard's version of a message, even if the first comes again", async () => {
      const { read, log } = await open({ messages: true });
      const one = log().add({ type: 'message_accepted', text: 'Card 4111' });
      await one.send();
      await one.add({ type: 'message_guarded', text: 'Card ****' }).add({ type: 'reply', text: 'Thanks' }).send();
      await one.send(0, 1);
      expect(await field(read.messages(), 'text')).toEqual(['Thanks', 'Card ****']);
    });

    test('lists what was refused', async () => {
      const { read, log } = await open();
      const rule = { kind: 'budget', name: 'payouts' };
      const one = log().add({ type: 'message_refused', reason: 'busy' }).call('a', 'lookup', {}, 'error');
      one.request('b', 'refund').finish('b', 'not_run', { rule });
      await one.add({ type: 'turn_finished', result: { status: 'refused', reason: 'guard', usage: tokens(0) } }).send();
      expect(await collect(read.refusals())).toMatchObject([
        { of: 'turn', reason: 'guard' },
        { of: 'call', tool: 'refund', rule },
        { of: 'message', reason: 'busy' },
      ]);
    });
  });

  describe('after a reset', () => {
    const approved = (log) =>
      log
        .add({ type: 'turn_started' })
        .add(spent('m', tokens(5)))
        .request('a', 'refund')
        .ask('a', 'x');
    const outcomes = async (items) =>
      (await collect(items)).map(
        (one) => `${one.callId ?? one.decisionId} ${one.outcome ?? one.status}${one.abandoned ? ' abandoned' : ''}`,
      );

    test('a write that was made stays, with its decision and its cost, and nothing is left open', async () => {
      const { read, log } = await open();
      const old = approved(log()).decide('x', 'd', FIN, 'approved').attempt('a').finish('a');
      await old.request('b', 'refund').attempt('b').request('c', 'refund').ask('c', 'y').send();
      const next = old
        .resetTo(1)
        .decide('x', 'd', FIN)
        .add(spent('m', tokens(7)));
      await next.call('e', 'lookup').endTurn(tokens(7)).close().send();
      expect(await outcomes(read.calls())).toEqual([
        'e ok',
        'c not_run abandoned',
        'b unknown abandoned',
        'a ok abandoned',
      ]);
      expect(await outcomes(read.approvals())).toEqual(['c withdrawn abandoned', 'a approved abandoned']);
      expect(await outcomes(read.decisions())).toEqual(['d recorded abandoned']);
      expect(await read.usage({ by: 'model' })).toMatchObject([{ inputTokens: 12 }]);
      expect(await field(read.conversations(), 'status')).toEqual(['closed']);
    });

    test('a call on both branches is there once, and stays a success', async () => {
      const { read, log } = await open();
      const old = approved(log()).decide('x', 'd', FIN, 'approved').attempt('a').finish('a');
      await old.send();
      const next = old.resetTo(4).add({ type: 'reset' });
      await next.send(3);
      expect(await outcomes(read.approvals())).toEqual(['a pending']);
      await next.decide('x', 'd', FIN, 'approved').finish('a', 'unknown').endTurn().close().send(4);
      expect(await outcomes(read.calls())).toEqual(['a ok']);
      expect(await outcomes(read.decisions())).toEqual(['d recorded']);
      expect(await collect(read.approvals())).toMatchObject([
        { outcome: 'approved', decisions: [{ decisionId: 'd' }] },
      ]);
      expect(await field(read.conversations(), 'status')).toEqual(['closed']);
    });

    test('a late batch of the abandoned branch is refused, and the branch is added beside the other', async () => {
      const { record, read, log } = await open();
      const old = approved(log()).decide('x', 'd', FIN, 'approved').attempt('a').finish('a');
      const next = old.resetTo(1).decide('x', 'd', FIN);
      await next.call('e', 'lookup').send();
      expect(await old.send()).toEqual({ status: 'unwanted' });
      for (const _twice of [1, 2]) await record.addAbandoned(old.owner, old.runId, old.batch().entries);
      expect(await outcomes(read.calls())).toEqual(['e ok', 'a ok abandoned']);
      expect(await outcomes(read.decisions())).toEqual(['d recorded abandoned']);
      expect(await collect(record.entries(old.owner.id))).toEqual(next.batch().entries);
    });

    test('a reply that is taken in again is paid for once', async () => {
      const { read, log } = await open();
      const [old, cost] = [log().add({ type: 'turn_started' }), spent('m', tokens(5))];
      await old.add(cost).send();
      await old.resetTo(1).add(cost).send();
      expect(await read.usage({ by: 'model' })).toMatchObject([{ inputTokens: 5 }]);
    });

    test("what a run's failed last task sent leaves no trace, unlike an abandoned branch", async () => {
      const { read, log } = await open();
      const old = log().add({ type: 'turn_started' }).call('z', 'refund');
      await old.send();
      const failed = old.resetTo(1).request('a', 'refund').ask('a', 'x');
      await failed.decide('x', 'd', FIN, 'denied').finish('a', 'denied').close().send();
      const again = Object.assign(failed.resetTo(3), { runId: failed.runId });
      await again.decide('x', 'e', FIN, 'approved').send(2);
      expect(await failed.send(2)).toEqual({ status: 'unwanted' });
      expect(await outcomes(read.decisions())).toEqual(['e recorded']);
      expect(await outcomes(read.calls())).toEqual(['a undefined', 'z ok abandoned']);
      expect(await field(read.conversations(), 'status')).toEqual(['open']);
    });

    test('a shorter branch withdraws what waited, and a return to the first branch brings it back', async () => {
      const { read, log } = await open();
      const first = approved(log());
      await first.send();
      const second = first.resetTo(1);
      await second.send();
      expect(await outcomes(read.approvals())).toEqual(['a withdrawn abandoned']);
      await second.call('e', 'lookup').send();
      const third = Object.assign(first.resetTo(4), { now: second.now + 1000 }).add({ type: 'reset' });
      expect(await third.send(3)).toEqual({ status: 'resend', from: 0 });
      await third.send();
      expect(await outcomes(read.approvals())).toEqual(['a pending']);
      expect(await outcomes(read.calls())).toEqual(['e ok abandoned', 'a undefined']);
    });
  });

  describe('search', () => {
    test('pages through calls that share a time, newest first', async () => {
      const { read, log } = await open();
      const ids = Array.from({ length: 750 }, (_, n) => `c${n}`);
      const one = log().add(...ids.map((callId) => ({ type: 'call_requested', callId, tool: 'lookup', input: {} })));
      await one.request('last', 'lookup').send();
      const [newest, ...others] = await field(read.calls(), 'callId');
      expect([newest, others.sort()]).toEqual(['last', ids.sort()]);
    });

    test('finds calls by tool, outcome, owner, time and value', async () => {
      const { read, log } = await open();
      const ann = { id: 'ann', tenant: 'acme' };
      await log({ user: ann })
        .call('a', 'refund', { amount: 600 })
        .call('b', 'refund', { amount: '70.50' }, 'error')
        .send();
      const later = log({ startedAt: T0 + 40 * DAY }).call('c', 'pay', { lines: [{ amount: 1 }, { amount: 900 }] });
      await later
        .request('d', 'refund')
        .attempt('d', { terms: { cents: 5 } })
        .send();
      const is = (path, operator, value) => ({ where: [{ path, is: operator, value }] });
      for (const [filter, ids] of [
        [{ tool: ' refund ', outcome: 'OK' }, 'a'],
        [{ user: ann }, 'ba'],
        [{ user: { id: 'ann' } }, 'dc'],
        [{ tenant: 'acme' }, 'ba'],
        [{ tenant: null }, 'dc'],
        [{ from: '2026-04-01' }, 'dc'],
        [{ from: new Date(T0 + 1000), to: T0 + 4000 }, 'a'],
        [is('amount', '>', 500), 'a'],
        [is('amount', '=', 70.5), 'b'],
        [is('amount', '!=', 600), 'b'],
        [is('lines[].amount', '>=', 900), 'c'],
        [is('terms.cents', '<', 6), 'd'],
      ])
        expect((await field(read.calls(filter), 'callId')).join(''), JSON.stringify(filter)).toBe(ids);
    });

    test('finds approvals by who may decide them, who did, and their words', async () => {
      const { read, log } = await open();
      const one = log({ id: 'c' }).request('a', 'refund', { note: 'Für ÄRZTE 100%' }).ask('a', 'a');
      one.decide('a', 'd1', FIN, 'denied').finish('a', 'denied');
      one.request('b', 'refund').ask('b', 'b', { needs: ['user', { role: 'finance', count: 2 }], preview: 'Plain' });
      one
        .add({ type: 'staff_preview', approvalId: 'c~b', staffPreview: 'Fraud score' })
        .decide('b', 'd2', FIN, 'pending');
      await one.request('c', 'refund').ask('c', 'c', { expiresAt: '2026-03-02T00:00:00.000Z' }).send();
      const [gil, ann] = [
        { ...FIN, id: 'gil' },
        { ...FIN, id: 'ann' },
      ];
      for (const [filter, ids] of [
        [{ outcome: 'pending' }, 'b'],
        [{ outcome: 'expired' }, 'c'],
        [{ approver: gil }, 'cba'],
        [{ approver: FIN, outcome: 'pending' }, ''],
        [{ approver: ann }, 'b'],
        [{ approver: { ...gil, tenant: 'other' } }, ''],
        [{ decidedBy: { id: 'fay' } }, 'ba'],
        [{ decidedBy: gil }, ''],
        [{ search: ' ärzte  FÜR' }, 'a'],
        [{ search: '%' }, 'a'],
        [{ search: 'fraud', approver: gil }, 'b'],
        [{ search: 'fraud', approver: ann }, ''],
      ])
        expect((await field(read.approvals(filter), 'callId')).join(''), JSON.stringify(filter)).toBe(ids);
      expect(JSON.stringify(await collect(read.approvals({ approver: ann })))).not.toContain('Fraud');
      expect(await field(read.approvals({ approver: gil, outcome: 'pending' }), 'preview')).toEqual(['Fraud score']);
    });

    test('sums usage, and says how much had no price', async () => {
      const { read, log } = await open();
      await log({ user: { id: 'ann', tenant: 'acme' } })
        .add(spent('opus', tokens(100)), spent('own', tokens(7, null)))
        .send();
      await log({ agent: 'bank', startedAt: T0 + DAY })
        .add(spent('opus', tokens(200)))
        .send();
      const sums = async (by) => (await read.usage({ by })).map(({ key, dollars }) => `${key} ${dollars}`).join();
      expect(await Promise.all(['agent', 'model', 'user', 'tenant', 'day'].map(sums))).toEqual([
        'bank 0.2,shop 0.1',
        'opus 0.3,own 0',
        'ann 0.2,ann 0.1',
        'null 0.2,acme 0.1',
        '2026-03-02 0.2,2026-03-01 0.1',
      ]);
      expect(await read.usage({ by: 'user', to: '2026-03-02' })).toMatchObject([{ tenant: 'acme', unpricedTokens: 7 }]);
    });

    test.for(['parent', 'child'])("counts a sub-agent once from older logs' turns, the %s first", async (first) => {
      const { read, log } = await open();
      const parent = log({ id: 'p' }).request('a', 'helper').attempt('a').finish('a').endTurn(tokens(100));
      const child = log({ id: 'p/h', agent: 'helper', startedAt: T0 + 1500, parent: { id: 'p', rootId: 'p' } });
      child.endTurn(tokens(30));
      for (const one of first === 'parent' ? [parent, child, parent] : [child, parent, child]) await one.send();
      expect(await read.usage({ by: 'agent' })).toMatchObject([
        { key: 'shop', inputTokens: 70, dollars: 0.07 },
        { key: 'helper', inputTokens: 30 },
      ]);
      expect(await field(read.conversations(), 'id')).toEqual(['p']);
      expect(await field(read.conversations({ parent: 'p' }), 'id')).toEqual(['p/h']);
    });
  });

  describe('removal', () => {
    const TABLES = ['entries', 'conversations', 'calls', 'call_values', 'approvals', 'audiences', 'decisions', 'usage'];
    const counts = (record) =>
      rowCounts(
        record,
        TABLES.map((name) => `steadyhand_${name}`),
      );
    const busy = (log) =>
      log
        .add(spent('m', tokens(1)))
        .request('a', 'refund', { n: 1 })
        .ask('a', 'x')
        .decide('x', 'd', FIN, 'denied')
        .finish('a', 'denied');

    test('erases a conversation and its sub-agents for good, and leaves its id free', async () => {
      const { record, read, log } = await open();
      const [parent, child] = [log({ id: 'p' }), log({ id: 'p/h', parent: { id: 'p', rootId: 'p' } })].map(busy);
      const undelivered = busy(log({ id: 'p/g', parent: { id: 'p', rootId: 'p' } }));
      await Promise.all([parent.send(), child.send()]);
      expect(await counts(record)).not.toContain(0);
      expect(await record.erase('p', [undelivered.owner.key])).toBe(2);
      for (const late of [parent, child, undelivered]) expect(await late.send()).toEqual({ status: 'unwanted' });
      expect(await counts(record)).toEqual(TABLES.map(() => 0));
      await log({ id: 'p' }).call('z', 'lookup').send();
      expect(await field(read.calls(), 'callId')).toEqual(['z']);
    });

    test("erases only one user's conversation when an id was used again", async () => {
      const { record, read, log } = await open();
      for (const id of ['ann', 'eve']) await busy(log({ id: 'c', user: { id } })).send();
      expect(await record.erase('c', [], { id: 'eve' })).toBe(1);
      expect(await field(read.calls(), 'user')).toEqual([{ id: 'ann' }]);
    });

    test('prunes only what has ended, long enough ago, with no write unknown', async () => {
      const { record, read, log } = await open();
      const write = { id: 'w', callId: 'a', since: new Date(T0).toISOString() };
      await busy(log({ id: 'old' }))
        .close()
        .send();
      await busy(log({ id: 'old/h', parent: { id: 'old', rootId: 'old' } }))
        .close()
        .send();
      await busy(log({ id: 'open' })).send();
      await busy(log({ id: 'unknown' }))
        .add({ type: 'write_unknown', write })
        .close()
        .send();
      await Object.assign(busy(log({ id: 'lately' })), { now: T0 + 2 * DAY })
        .close()
        .send();
      expect([await record.prune(T0 + DAY, { dryRun: true }), await record.prune(T0 + DAY)]).toEqual([1, 1]);
      expect((await field(read.calls(), 'conversationId')).sort()).toEqual(['lately', 'open', 'unknown']);
      for (const before of [T0 + DAY, T0]) await record.prune(before);
      await record.prune(T0 + 3 * DAY, { dryRun: true });
      expect(await record.prunedBefore()).toBe(T0 + DAY);
    });
  });
}
