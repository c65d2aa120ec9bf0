// The lists of the HTTP API. Approvals are found by their audiences, so a page costs nothing for what others may see.
import { type RawBuilder, sql } from 'kysely';
import { conversationOf } from '../contract/names.ts';
import type {
  InboxApproval,
  InboxPage,
  InboxRequest,
  PastFilter,
  RecordedCall,
  RecordedUnknownWrite,
  RecordPlace,
  WaitingFilter,
} from '../contract/record.ts';
import type { Approver } from '../contract/user.ts';
import { cell, chunks, fromCell, keyOf, tenantCell } from './cells.ts';
import { approvalIn, hasWords } from './lists.ts';
import type { Database } from './schema.ts';

type Sql = RawBuilder<unknown>;

/** No index finds a word in the middle of a text, so one page of a search looks at no more than this many. */
const SEARCHED_AT_ONCE = 5_000;

const ALWAYS = sql`1 = 1`;

/** A place comes back from the caller, and Postgres refuses a NUL. */
const beyond = (columns: Sql, direction: '<' | '>', place: RecordPlace | undefined): Sql =>
  place ? sql`(${columns}) ${sql.raw(direction)} (${place[0]}, ${place[1].replaceAll('\0', '')})` : ALWAYS;

/** Tests of the audience `a`, each a range of its index. Nobody decides for a role on a request of their own. */
function audiencesOf({ id, tenant, roles = [] }: Approver) {
  const named = (kind: string, name: string) =>
    sql`a.kind = ${kind} and a.name = ${cell(name)} and a.tenant = ${tenantCell(tenant)}`;
  const byRole = [...new Set(roles)].map((role) => sql`${named('role', role)} and a.requester_id <> ${cell(id)}`);
  return { deciding: [named('user', id), ...byRole], voted: named('voter', id) };
}

/** SQLite joins at most 500 selects, and a person can have more roles. */
const unionAll = (selects: Sql[]): Sql =>
  sql.join(
    [...chunks(selects, 100)].map((chunk) => sql`select * from (${sql.join(chunk, sql` union all `)}) u`),
    sql` union all `,
  );

interface Placed {
  at: number;
  key: string;
}

interface ApprovalRow {
  data: string;
  call: string | null;
}

const DETAILS = sql`t.data, (select c.data from steadyhand_calls c where c.key = t.call_key) as call`;

function toApproval({ data, call }: ApprovalRow, now: number): InboxApproval {
  const { outcome, settled, editedAt = '' }: Partial<RecordedCall> = JSON.parse(call ?? '{}');
  const approval = approvalIn({ data, call_outcome: outcome }, now);
  const editedLater = approval.outcome === 'approved' && editedAt > (approval.settledAt ?? editedAt);
  return { ...approval, callSettled: settled, ...(editedLater && { editedLater }) };
}

/** `rows` has one more than `limit` if there is a next page. */
function toPage<Row extends Placed, Item>(rows: Row[], limit: number, toItem: (row: Row) => Item): InboxPage<Item> {
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return { items: rows.slice(0, limit).map(toItem), next: last && [last.at, last.key] };
}

/** An empty page comes as one row that has only what was said of the whole list. */
const present = <Row extends Placed>(rows: Row[]): Row[] => rows.filter(({ key }) => key !== null);

const ofApproval = (test: Sql): Sql =>
  sql`exists (select 1 from steadyhand_approvals f where f.key = a.approval_key and ${test})`;

/** What the filter asks of the audience `a`, besides its words. */
function filterTests({ id, tenant }: Approver, { tool, outcome, callOutcome, decided }: PastFilter): Sql[] {
  // An approval that is past its deadline has expired, whether or not its conversation has said so.
  const outcomes = outcome === 'expired' ? ['expired', 'pending'] : [outcome];
  const tests = [
    tool !== undefined && ofApproval(sql`f.tool = ${cell(tool)}`),
    outcome && ofApproval(sql`f.outcome in (${sql.join(outcomes)})`),
    callOutcome &&
      ofApproval(sql`f.outcome = 'approved' and exists (select 1 from steadyhand_calls c
        where c.key = f.call_key and c.outcome in (${sql.join(callOutcome.map(cell))}))`),
    decided &&
      sql`exists (select 1 from steadyhand_decisions d where d.approval_key = a.approval_key and d.status = 'recorded'
        and d.approver_tenant = ${tenantCell(tenant)} and d.approver_id = ${cell(id)})`,
  ];
  return tests.filter((test) => typeof test === 'object');
}

const matchesAll = (search: string | undefined, tests: Sql[]): Sql =>
  sql`(${sql.join([hasWords('a', search), ...tests], sql` and `)})`;

/** Selects the deadline and key of each approval that waits. */
function waitingFor(approver: Approver, now: number, { search, tool, voted }: Partial<InboxRequest> & WaitingFilter) {
  const audiences = audiencesOf(approver);
  const open = (audience: Sql) => sql`from steadyhand_audiences a where ${audience} and a.ends_at > ${now}`;
  const matches = matchesAll(search, [...(voted ? [] : [sql`a.waiting = 1`]), ...filterTests(approver, { tool })]);
  const found = audiences.deciding.map(
    (one) => sql`select a.ends_at as at, a.approval_key as key ${open(one)} and ${matches}`,
  );
  return sql`select distinct at, key from (${unionAll(found)}) w
    where w.key ${voted ? sql`in` : sql`not in`} (select a.approval_key ${open(audiences.voted)})`;
}

export async function waitingTools(db: Database, approver: Approver, filter: WaitingFilter): Promise<string[]> {
  const { rows } = await sql<{
    tool: string;
  }>`select distinct t.tool from (${waitingFor(approver, Date.now(), filter)}) p
    join steadyhand_approvals t on t.key = p.key`.execute(db);
  return rows.map(({ tool }) => fromCell(tool));
}

export async function waitingApprovals(db: Database, approver: Approver, request: InboxRequest & WaitingFilter) {
  const [now, { limit, after }] = [Date.now(), request];
  const { rows } = await sql<Placed & ApprovalRow & { total: number }>`
    with found as materialized (${waitingFor(approver, now, request)})
    select n.total, p.at, p.key, ${DETAILS} from (select count(*) as total from found) n
    left join (
      select * from found where ${beyond(sql`at, key`, '>', after)} order by at, key limit ${sql.lit(limit + 1)}
    ) p on ${ALWAYS}
    left join steadyhand_approvals t on t.key = p.key
    order by p.at, p.key`.execute(db);
  return { ...toPage(present(rows), limit, (row) => toApproval(row, now)), total: rows[0]?.total };
}

export async function pastApprovals(db: Database, approver: Approver, request: InboxRequest & PastFilter) {
  const [now, { limit, after, search }, tests] = [Date.now(), request, filterTests(approver, request)];
  const reach = search?.trim() || tests.length > 0 ? SEARCHED_AT_ONCE : limit + 1;
  const newest = (count: number) => sql`order by at desc, key desc limit ${sql.lit(count)}`;
  // With two upper bounds, a planner may start at the wrong one and walk through all earlier pages.
  const ended =
    after && after[0] <= now ? beyond(sql`a.ends_at, a.approval_key`, '<', after) : sql`a.ends_at <= ${now}`;
  const past = audiencesOf(approver).deciding.map(
    (audience) => sql`select * from (
      select a.ends_at as at, a.approval_key as key, ${matchesAll(search, tests)} as matches from steadyhand_audiences a
      where ${audience} and ${ended} ${newest(reach)}) one`,
  );
  const { rows } = await sql<Placed & ApprovalRow & { edge_at: number | null; edge_key: string }>`
    with seen as materialized (
      select at, key, max(case when matches then 1 else 0 end) as matches from (${unionAll(past)}) w
      group by at, key ${newest(reach)})
    select edge.at as edge_at, edge.key as edge_key, p.at, p.key, ${DETAILS} from (select 1) one
    left join (select * from seen ${newest(1)} offset ${sql.lit(reach - 1)}) edge on ${ALWAYS}
    left join (select * from seen where matches = 1 ${newest(limit + 1)}) p on ${ALWAYS}
    left join steadyhand_approvals t on t.key = p.key
    order by p.at desc, p.key desc`.execute(db);
  const { items, next } = toPage(present(rows), limit, (row) => toApproval(row, now));
  const [first] = rows;
  const edge: RecordPlace | undefined = first?.edge_at ? [first.edge_at, first.edge_key] : undefined;
  return { items, next: next ?? edge };
}

/** The row of an approval or an unknown write. A conversation's id can be used again, so it may have several logs. */
async function rowWithId<Row>(db: Database, select: Sql, id: string): Promise<Row | undefined> {
  const conversations = db.selectFrom('steadyhand_conversations').select('log').orderBy('at', 'desc');
  for (const { log } of await conversations.where('conversation_id', '=', cell(conversationOf(id) ?? '')).execute()) {
    const [row] = (await sql<Row>`${select} where t.key = ${keyOf(log, id)}`.execute(db)).rows;
    if (row) return row;
  }
  return undefined;
}

export async function approval(db: Database, id: string): Promise<InboxApproval | undefined> {
  const row = await rowWithId<ApprovalRow>(db, sql`select ${DETAILS} from steadyhand_approvals t`, id);
  return row && toApproval(row, Date.now());
}

export async function write(db: Database, id: string): Promise<RecordedUnknownWrite | undefined> {
  const row = await rowWithId<{ data: string }>(db, sql`select t.data from steadyhand_unknown_writes t`, id);
  return row && JSON.parse(row.data);
}

const writesOf = (tenant: string | undefined, settled: 0 | 1, search: string | undefined): Sql =>
  sql`from steadyhand_unknown_writes t
    where t.tenant = ${tenantCell(tenant)} and t.settled = ${settled} and ${hasWords('t', search)}`;

async function pageOfWrites(db: Database, from: Sql, order: 'asc' | 'desc', { limit, after }: InboxRequest) {
  const { rows } = await sql<Placed & { data: string }>`
    select at, key, data ${from} and ${beyond(sql`at, key`, order === 'asc' ? '>' : '<', after)}
    order by at ${sql.raw(order)}, key ${sql.raw(order)} limit ${sql.lit(limit + 1)}`.execute(db);
  return toPage(rows, limit, ({ data }): RecordedUnknownWrite => JSON.parse(data));
}

export async function waitingWrites(db: Database, tenant: string | undefined, request: InboxRequest) {
  const from = writesOf(tenant, 0, request.search);
  const counted = await sql<{ total: number }>`select count(*) as total ${from}`.execute(db);
  return { ...(await pageOfWrites(db, from, 'asc', request)), total: counted.rows[0]?.total };
}

export const pastWrites = (db: Database, tenant: string | undefined, request: InboxRequest) =>
  pageOfWrites(db, writesOf(tenant, 1, request.search), 'desc', request);
