// The HTTP API's lists from a record. The logs are written by hand, so there is no workflow and no worker to ask.
import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { connect } from 'steadyhand/client';
import { createServer } from 'steadyhand/server';
import { describe, expect, onTestFinished, test } from 'vitest';
import { mayDecide, unmetNeeds } from '../../contract/approvals.ts';
import { sameUser } from '../../contract/user.ts';
import { collect, finance } from '../support/agents.ts';
import { newPostgresDatabase } from '../support/postgres.ts';
import { newSqliteUrl, testRecord } from '../support/record.ts';

const inDays = (days) => new Date(Date.parse('2999-01-01') + days * 86_400_000).toISOString();
const cursorOf = (place) => Buffer.from(JSON.stringify(place)).toString('base64url');

async function open(url) {
  const { record, log } = testRecord(url);
  const temporal = { address: process.env.STEADYHAND_TEST_ADDRESS, taskQueue: randomUUID() };
  const client = await connect({ temporal, record });
  onTestFinished(() => client.close());
  const authenticate = ({ headers }) => JSON.parse(headers.get('user'));
  const errors = [];
  const options = { agents: [], limits: { requestsPerMinute: 1e6 }, onError: (error) => errors.push(error) };
  onTestFinished(() => expect(errors).toEqual([]));
  const app = createServer({ client, authenticate, ...options });
  const get = async (user, path, query = {}) =>
    (
      await app.request(`/v1/${path}?${new URLSearchParams(query)}`, { headers: { user: JSON.stringify(user) } })
    ).json();
  async function all(user, path, query = {}) {
    const page = await get(user, path, query);
    const items = page.approvals ?? page.unknownWrites;
    return page.nextCursor ? [...items, ...(await all(user, path, { ...query, cursor: page.nextCursor }))] : items;
  }
  const ids = async (user, path, query = {}) => (await all(user, path, query)).map(({ id }) => id);
  return { log, read: client.record, get, all, ids };
}

describe.for([
  ['SQLite', async () => newSqliteUrl()],
  ['Postgres', newPostgresDatabase],
])('lists from a record in %s', ([, newUrl]) => {
  test('everyone gets what the rules of deciding give them: counted, by deadline, and whole over pages', async () => {
    const { log, get, ids } = await open(await newUrl());
    const tenant = fc.constantFrom(undefined, 'north', 'south');
    const id = fc.constantFrom('ann', 'bob', 'cy');
    const person = fc.record({ id, tenant, roles: fc.subarray(['finance', 'risk']) });
    const role = fc.record({
      role: fc.constantFrom('finance', 'risk'),
      count: fc.constantFrom(1, 2),
      tenant: fc.constantFrom(undefined, undefined, null, 'north'),
    });
    const asked = fc.record({
      requester: fc.record({ id, tenant }),
      needs: fc.array(fc.oneof(fc.constant('user'), role, role), { minLength: 1, maxLength: 3 }),
      voters: fc.array(person, { maxLength: 2 }),
      day: fc.nat(20),
      ending: fc.constantFrom('none', 'none', 'denied', 'overdue'),
    });
    const approvals = fc.sample(asked, { seed: 14, numRuns: 90, unbiased: true }).map((one, n) => ({ ...one, n }));
    for (const { requester, needs, voters, day, ending, n } of approvals) {
      const votes = voters.map((approver) => ({ approver, at: inDays(0) }));
      const expiresAt = ending === 'overdue' ? '2026-03-02T00:00:00.000Z' : inDays(day);
      const one = log({ id: `c${n}`, user: requester })
        .request('a', 'pay')
        .ask('a', '1', { needs, votes, expiresAt });
      if (ending === 'denied') one.decide('1', 'd', finance(), 'denied');
      await one.send();
    }
    const idsOf = (list) => list.map(({ n }) => `c${n}~1`).toSorted();
    const dayOf = (approvalId) => approvals[Number.parseInt(approvalId.slice(1), 10)].day;
    let listed = 0;
    for (const user of fc.sample(person, { seed: 14, numRuns: 25, unbiased: true })) {
      const waiting = approvals.filter(
        ({ ending, needs, voters, requester }) =>
          ending === 'none' &&
          mayDecide(user, unmetNeeds(needs, voters, requester), requester) &&
          !voters.some((voter) => sameUser(voter, user)),
      );
      const past = approvals.filter(
        ({ ending, needs, requester }) => ending !== 'none' && mayDecide(user, needs, requester),
      );
      const found = await ids(user, 'approvals', { limit: 3 });
      expect(found.toSorted()).toEqual(idsOf(waiting));
      expect(found.map(dayOf)).toEqual(found.map(dayOf).toSorted((a, b) => a - b));
      expect((await get(user, 'approvals', { limit: 1 })).total).toBe(waiting.length);
      expect((await ids(user, 'history/approvals', { limit: 3 })).toSorted()).toEqual(idsOf(past));
      const voted = approvals.filter(
        ({ ending, needs, voters, requester }) =>
          ending === 'none' && mayDecide(user, needs, requester) && voters.some((voter) => sameUser(voter, user)),
      );
      expect((await ids(user, 'approvals', { voted: true, limit: 3 })).toSorted()).toEqual(idsOf(voted));
      const expired = past.filter(({ ending }) => ending === 'overdue');
      expect((await ids(user, 'history/approvals', { outcome: 'Expired' })).toSorted()).toEqual(idsOf(expired));
      listed += Math.min(waiting.length, past.length);
    }
    expect(listed).toBeGreaterThan(50);
  });

  test('a search takes words in any order and case, and its wildcards are plain text', async () => {
    const { log, get, ids } = await open(await newUrl());
    const memos = { a: 'Rent for MÜLLER, 100%', b: 'Rent for Miller_2', c: "It's a \0 gift" };
    for (const [id, memo] of Object.entries(memos))
      await log({ id }).request('a', 'pay', { memo }).ask('a', '1').send();
    const search = async (words) => (await ids(finance(), 'approvals', { search: words })).toSorted();
    expect(await search('  müller RENT ')).toEqual(['a~1']);
    expect([await search('%'), await search('r_2'), await search("'s \0")]).toEqual([['a~1'], ['b~1'], ['c~1']]);
    expect([await search('r_nt'), await search(' ')]).toEqual([[], ['a~1', 'b~1', 'c~1']]);
    expect(await get(finance(), 'approvals', { search: 'rent', limit: 1 })).toMatchObject({ total: 2 });
    const ofTool = await get(finance(), 'approvals', { tool: 'refund', counted: true });
    expect(ofTool).toEqual({ approvals: [], total: 0, tools: ['pay'] });

    const roles = [...Array.from({ length: 600 }, (_, n) => `r${n}`), 'finance'];
    expect(await ids({ id: 'e', roles }, 'approvals')).toHaveLength(3);
    expect(await ids({ id: 'e', roles }, 'history/approvals')).toEqual([]);
    expect(await get(finance(), 'approvals', { cursor: cursorOf([9e15, '\0']) })).toEqual({ approvals: [], total: 3 });
    for (const query of [{ search: 'x'.repeat(201) }, { cursor: cursorOf([1e30, 'a']) }, { cursor: 'nonsense' }])
      expect(await get(finance(), 'approvals', query)).toMatchObject({ status: 400 });
  });

  test('in a long history, searches go on from stretch to stretch, and filters that most rows meet still hold', async () => {
    const { log, read, get, ids } = await open(await newUrl());
    const one = log({ id: 'c' }).request('a', 'pay', { cents: Array.from({ length: 5_001 }, (_, n) => n) });
    one.request('b', 'pay', { cents: -1 });
    for (let n = 0; n < 5_010; n++) {
      const preview = [0, 9, 10, 5_009].includes(n) ? 'A needle' : 'Some hay';
      one.ask('b', n, { preview }).add({ type: 'approval_settled', approvalId: `c~${n}`, outcome: 'withdrawn' });
    }
    await one.send();
    expect((await get(finance(), 'history/approvals', { search: 'needle' })).approvals).toHaveLength(2);
    expect(await ids(finance(), 'history/approvals', { search: 'needle' })).toEqual(['c~5009', 'c~10', 'c~9', 'c~0']);
    expect(await collect(read.calls({ where: [{ path: 'cents', is: '>=', value: 0 }] }))).toMatchObject([
      { callId: 'a' },
    ]);
    expect((await read.approvals({ approver: finance(), search: 'hay' }).next()).value.id).toBe('c~5008');
  });

  test('a customer who must confirm sees, and finds, nothing that is for staff', async () => {
    const { log, get, all, ids } = await open(await newUrl());
    const [ann, needs] = [{ id: 'ann' }, ['user', { role: 'finance', count: 2 }]];
    const budgets = [{ name: 'payouts', per: 'tenant', amount: 1, limit: 1, spent: 1, reserved: 0, left: 0 }];
    const one = log({ id: 'c' }).request('a', 'pay').ask('a', '1', { needs, budgets, preview: 'Pay the rent' });
    one.add({ type: 'staff_preview', approvalId: 'c~1', staffPreview: 'Suspected of fraud' });
    await one.decide('1', 'd1', finance('e-1'), 'pending').send();
    const expectViews = async (path) => {
      const [own] = await all(ann, path);
      expect(own.preview).toBe('Pay the rent');
      expect(JSON.stringify(own)).not.toMatch(/fraud|e-1|e-2|payouts/);
      expect(await ids(ann, path, { search: 'fraud' })).toEqual([]);
      const staff = await all(finance('e-2'), path, { search: 'fraud' });
      expect(staff).toMatchObject([{ preview: 'Suspected of fraud', budgets, votes: [{ approver: { id: 'e-1' } }] }]);
    };
    await expectViews('approvals');
    expect(await get(ann, 'history/approvals/c~1')).toMatchObject({ status: 404 });
    await one.decide('1', 'd2', finance('e-2'), 'denied').send();
    await expectViews('history/approvals');
    expect(await get(ann, 'history/approvals/c~1')).toEqual((await all(ann, 'history/approvals'))[0]);
    for (const user of [{ id: 'bob' }, { ...finance(), tenant: 'other' }])
      expect(await get(user, 'history/approvals/c~1')).toEqual(await get(user, 'history/approvals/no~such'));
  });

  test('history says what became of each call, and what an operator found', async () => {
    const { log, get, all, ids } = await open(await newUrl());
    const one = log({ id: 'c' });
    const approve = (id) =>
      one.request(id, 'pay', { id }).ask(id, id).decide(id, id, finance(), 'approved').attempt(id);
    approve('paid').finish('paid');
    for (const id of ['lost', 'found', 'open']) {
      const ofCall = { conversationId: 'c', turnId: 't1', callId: id, tool: 'pay', input: { id }, cause: 'timeout' };
      const holds = [{ name: 'payouts', amount: 5, key: 'internal' }];
      const write = { ...ofCall, id: `c~${id}`, idempotencyKey: `key-${id}`, holds, since: new Date(one.now).toJSON() };
      approve(id).finish(id, 'unknown').add({ type: 'write_unknown', write });
    }
    const settlement = { writeId: 'c~found', outcome: 'applied', operator: { id: 'o' }, note: 'Ref 7' };
    await one.add({ type: 'settlement', settlement, result: { status: 'recorded' } }).send();

    const decisions = [{ verdict: 'approve', approver: finance() }];
    expect(await all(finance(), 'history/approvals')).toMatchObject([
      { id: 'c~open', callOutcome: 'unknown' },
      { id: 'c~found', callOutcome: 'unknown', callSettled: 'applied' },
      { id: 'c~lost' },
      { id: 'c~paid', outcome: 'approved', callOutcome: 'ok', decisions },
    ]);
    const past = (query, user = finance()) => ids(user, 'history/approvals', query);
    expect(await past({ callOutcome: 'error, OK', tool: 'pay', decided: true })).toEqual(['c~paid']);
    expect([await past({ tool: 'refund' }), await past({ decided: true }, finance('e-2'))]).toEqual([[], []]);
    const trail = await get(finance(), 'approvals/c~found/call');
    expect(trail).toMatchObject({ approvals: [{ id: 'c~found', decisions }], callSettled: 'applied' });
    expect(await get(finance(), 'approvals/c~lost/call')).not.toHaveProperty('callSettled');
    const operator = { id: 'o', roles: ['operator'] };
    expect(await ids(operator, 'unknown-writes', { limit: 1 })).toEqual(['c~lost', 'c~open']);
    const searched = await get(operator, 'unknown-writes', { search: 'KEY-open' });
    expect([searched.total, searched.unknownWrites[0].holds]).toEqual([1, [{ name: 'payouts', amount: 5 }]]);
    expect(await all(operator, 'history/unknown-writes')).toMatchObject([{ settlement: { note: 'Ref 7' } }]);
    const pastWrite = (user, id) => get(user, `history/unknown-writes/${id}`);
    expect(await pastWrite(operator, 'c~found')).toMatchObject({ settlement: { note: 'Ref 7' } });
    expect(await pastWrite(operator, 'c~open')).toMatchObject({ status: 404 });
    expect(await pastWrite({ ...operator, tenant: 'other' }, 'c~found')).toMatchObject({ status: 404 });
    for (const path of ['unknown-writes', 'history/unknown-writes']) {
      expect(await ids({ ...operator, tenant: 'other' }, path)).toEqual([]);
      expect(await get(finance(), path)).toMatchObject({ status: 403 });
    }
  });
});
