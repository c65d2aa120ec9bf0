import { type RawBuilder, sql } from 'kysely';
import { previewedFor } from '../contract/approvals.ts';
import type { CallOutcome } from '../contract/log.ts';
import { pathSteps } from '../contract/paths.ts';
import type {
  Checked,
  RecordedApproval,
  RecordFilter,
  RecordFilters,
  RecordItems,
  ValueCondition,
} from '../contract/record.ts';
import { type Approver, sameUser } from '../contract/user.ts';
import { cell, folded, tenantCell } from './cells.ts';
import { forEachRow, fromCheaperSide, type Link } from './links.ts';
import type { Items } from './projection.ts';
import { TABLE_OF } from './rows.ts';
import type { Database } from './schema.ts';

/** A test of the listed table, whose alias is `t`. */
type Condition = RawBuilder<unknown>;
type ListName = keyof RecordItems;

const FIRST_PAGE = 50;
const LARGEST_PAGE = 1000;

const given = <Item = Condition>(items: (Item | false | undefined)[]) => items.filter((one) => !!one) as Item[];

const equals = (column: string, value: string | undefined) =>
  value !== undefined && sql`${sql.ref(`t.${column}`)} = ${cell(value)}`;

export const matching = ({ user, tenant, agent, conversation, from, to }: Checked<RecordFilter>): Condition[] =>
  given([
    user && sql`t.tenant = ${tenantCell(user.tenant)} and t.user_id = ${cell(user.id)}`,
    tenant !== undefined && sql`t.tenant = ${tenantCell(tenant)}`,
    equals('agent', agent),
    conversation !== undefined &&
      sql`t.log in (select log from steadyhand_conversations
        where conversation_id = ${cell(conversation)} or root_id = ${cell(conversation)})`,
    from !== undefined && sql`t.at >= ${from}`,
    to !== undefined && sql`t.at < ${to}`,
  ]);

const OPERATORS = { '=': sql`=`, '!=': sql`<>`, '<': sql`<`, '<=': sql`<=`, '>': sql`>`, '>=': sql`>=` };

function hasValue({ path, is, value }: ValueCondition): Link {
  const [column, operand] = typeof value === 'number' ? [sql`v.number`, value] : [sql`v.text`, cell(String(value))];
  const test = sql`v.path = ${cell(pathSteps(path).join('.'))} and ${column} ${OPERATORS[is]} ${operand}`;
  return {
    table: sql`steadyhand_call_values v`,
    key: sql`v.call_key`,
    join: sql`v.log = t.log and v.call_key = t.key`,
    test,
  };
}

const AUDIENCES = {
  table: sql`steadyhand_audiences a`,
  key: sql`a.approval_key`,
  join: sql`a.log = t.log and a.approval_key = t.key`,
};

/** Nobody decides for a role on a request of their own. */
function isFor({ id, tenant, roles = [] }: Approver): Link {
  const inTenant = sql`a.tenant = ${tenantCell(tenant)}`;
  const byRole =
    roles.length > 0 &&
    sql`(a.kind = 'role' and a.name in (${sql.join(roles.map(cell))}) and ${inTenant} and a.requester_id <> ${cell(id)})`;
  const ways = given([sql`(a.kind = 'user' and a.name = ${cell(id)} and ${inTenant})`, byRole]);
  return {
    ...AUDIENCES,
    test: sql`(${sql.join(ways, sql` or `)})`,
    also: sql`(a.waiting = 1 or t.outcome <> 'pending')`,
  };
}

/** Tests that the `search_text` of this alias has every word. */
export function hasWords(alias: string, search = ''): Condition {
  const patterns = [...new Set(folded(search).match(/\S+/g))].map((word) => `%${word.replace(/[!%_]/g, '!$&')}%`);
  const tests = patterns.map((pattern) => sql`${sql.ref(`${alias}.search_text`)} like ${pattern} escape '!'`);
  return sql.join([sql`1 = 1`, ...tests], sql` and `);
}

/** A requester is never shown what a staff preview holds, not even by a match. */
function mentions(search: string, reader: Approver | undefined): Link {
  const isReadable = reader ? sql`(a.kind = 'user' or a.requester_id <> ${cell(reader.id)})` : sql`1 = 1`;
  return { ...AUDIENCES, test: sql`${hasWords('a', search)} and ${isReadable}` };
}

/** An approval is past deciding at its deadline, even if its conversation was terminated and never says so. */
function hasOutcome(outcome: string, now: number): Condition {
  if (outcome === 'pending') return sql`t.outcome = 'pending' and t.expires_at > ${now}`;
  if (outcome !== 'expired') return sql`t.outcome = ${outcome}`;
  return sql`(t.outcome = 'expired' or (t.outcome = 'pending' and t.expires_at <= ${now}))`;
}

const byApprover = (alias: string, { id, tenant }: Approver): Condition =>
  sql`${sql.ref(`${alias}.approver_tenant`)} = ${tenantCell(tenant)} and ${sql.ref(`${alias}.approver_id`)} = ${cell(id)}`;

const wasDecidedBy = (approver: Approver): Link => ({
  table: sql`steadyhand_decisions d`,
  key: sql`d.approval_key`,
  join: sql`d.approval_key = t.key`,
  test: sql`${byApprover('d', approver)} and d.status = 'recorded'`,
});

const hasLabel = ([name, value]: [string, string]): Link => ({
  table: sql`steadyhand_labels l`,
  key: sql`l.log`,
  join: sql`l.log = t.key`,
  test: sql`l.name = ${cell(name)} and l.value = ${cell(value)}`,
});

const LINKS: { [Name in ListName]?: (filter: Checked<RecordFilters[Name]>) => Link[] } = {
  conversations: ({ labels = {} }) => Object.entries(labels).map(hasLabel),
  calls: ({ where = [] }) => where.map(hasValue),
  approvals: ({ approver, decidedBy, search }) =>
    given([
      approver && isFor(approver),
      decidedBy && wasDecidedBy(decidedBy),
      !!search?.trim() && mentions(search, approver ?? decidedBy),
    ]),
};

const CONDITIONS: { [Name in ListName]: (filter: Checked<RecordFilters[Name]>, now: number) => Condition[] } = {
  conversations: ({ id, parent, status }) =>
    given([
      equals('conversation_id', id),
      equals('parent_id', parent),
      id === undefined && parent === undefined && sql`t.conversation_id = t.root_id`,
      status && sql`t.closed = ${status === 'closed' ? 1 : 0}`,
    ]),
  calls: ({ tool, outcome }) => given([equals('tool', tool), equals('outcome', outcome)]),
  approvals: ({ outcome, tool }, now) => given([equals('tool', tool), outcome && hasOutcome(outcome, now)]),
  decisions: ({ decidedBy }) => given([decidedBy && byApprover('t', decidedBy)]),
  unknownWrites: ({ settled }) => given([settled !== undefined && sql`t.settled = ${settled ? 1 : 0}`]),
  refusals: () => [],
  messages: () => [],
};

interface Row {
  key: string;
  at: number;
  data: string;
  call_outcome?: CallOutcome | null;
}

const CALL_OUTCOME = sql`(select c.outcome from steadyhand_calls c where c.key = t.call_key) as call_outcome`;

/** A reader gets their own preview, as from `client.approvals`. */
export function approvalIn(row: Pick<Row, 'data' | 'call_outcome'>, now: number, reader?: Approver): RecordedApproval {
  const { callKey: _callKey, ...stored }: Items['approvals'] = JSON.parse(row.data);
  const outcome = stored.outcome === 'pending' && Date.parse(stored.expiresAt) <= now ? 'expired' : stored.outcome;
  const approval = { ...stored, outcome, ...(row.call_outcome && { callOutcome: row.call_outcome }) };
  if (!reader) return approval;
  return previewedFor(sameUser(reader, approval.requester) ? 'user' : 'staff', approval) as RecordedApproval;
}

async function* rowsOf(db: Database, name: ListName, conditions: Condition[]): AsyncGenerator<Row> {
  const table = sql.table(name === 'conversations' ? 'steadyhand_conversations' : TABLE_OF[name]);
  const columns = given([sql`t.key, t.at, t.data`, name === 'approvals' && CALL_OUTCOME]);
  let last: Row | undefined;
  for (let size = FIRST_PAGE; ; size = Math.min(size * 2, LARGEST_PAGE)) {
    const tests = given([sql`1 = 1`, ...conditions, last && sql`(t.at, t.key) < (${last.at}, ${last.key})`]);
    const { rows } = await sql<Row>`select ${sql.join(columns)} from ${table} t where ${sql.join(tests, sql` and `)}
      order by t.at desc, t.key desc limit ${sql.lit(size)}`.execute(db);
    yield* rows;
    if (rows.length < size) return;
    last = rows.at(-1);
  }
}

/** Newest first. Each page starts after the last row of the one before, so rows that arrive meanwhile shift nothing. */
export async function* list<Name extends ListName>(
  db: Database,
  name: Name,
  filter: Checked<RecordFilters[Name]>,
): AsyncGenerator<RecordItems[Name]> {
  const now = Date.now();
  const { approver, decidedBy, user, conversation } = filter as RecordFilters['approvals'];
  const [links, isNarrow] = [LINKS[name]?.(filter) ?? [], user !== undefined || conversation !== undefined];
  for await (const row of rowsOf(db, name, [
    ...matching(filter as Checked<RecordFilter>),
    ...CONDITIONS[name](filter, now),
    ...(await Promise.all(links.map((link) => (isNarrow ? forEachRow(link) : fromCheaperSide(db, link))))),
  ])) {
    if (name !== 'approvals') {
      yield JSON.parse(row.data);
      continue;
    }
    const approval = approvalIn(row, now, approver ?? decidedBy);
    const hasVoted = approver && approval.votes.some((vote) => sameUser(vote.approver, approver));
    if (approval.outcome !== 'pending' || !hasVoted) yield approval as RecordItems[Name];
  }
}
