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
import type { Items } from './projection.ts';
import { TABLE_OF } from './rows.ts';
import type { Database } from './schema.ts';

/** A test of the listed table, whose alias is `t`. */
type Condition = RawBuilder<unknown>;
type ListName = keyof RecordItems;

const FIRST_PAGE = 100;
const LARGEST_PAGE = 1000;

const given = (conditions: (Condition | false | undefined)[]) => conditions.filter((one) => !!one) as Condition[];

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

function hasValue({ path, is, value }: ValueCondition): Condition {
  const [column, operand] = typeof value === 'number' ? [sql`v.number`, value] : [sql`v.text`, cell(String(value))];
  const test = sql`v.path = ${cell(pathSteps(path).join('.'))} and ${column} ${OPERATORS[is]} ${operand}`;
  // SQLite starts from the values with `in`, and from the calls with `exists`. One value is rare, and a range is not.
  return is === '='
    ? sql`t.key in (select v.call_key from steadyhand_call_values v where ${test})`
    : sql`exists (select 1 from steadyhand_call_values v where v.log = t.log and v.call_key = t.key and ${test})`;
}

/** A test of the audience `a`. Nobody decides for a role on a request of their own. */
function isAudience({ id, tenant, roles = [] }: Approver): Condition {
  const byRole =
    roles.length > 0 &&
    sql`(a.kind = 'role' and a.name in (${sql.join(roles.map(cell))}) and t.user_id <> ${cell(id)})`;
  const ways = given([sql`(a.kind = 'user' and a.name = ${cell(id)})`, byRole]);
  return sql`a.tenant = ${tenantCell(tenant)} and (${sql.join(ways, sql` or `)})`;
}

/** For `like … escape '!'`, one for each word. */
export const patternsOf = (search: string): string[] =>
  [...new Set(folded(search).match(/\S+/g))].map((word) => `%${word.replace(/[!%_]/g, '!$&')}%`);

/** One condition for each word. A requester is never shown what a staff preview holds, not even by a match. */
export function hasWords(search: string, reader?: Approver): Condition[] {
  return patternsOf(search).map((pattern) => {
    const isStaff = reader ? sql`t.user_id <> ${cell(reader.id)}` : sql`1 = 1`;
    return sql`(t.search_text like ${pattern} escape '!' or (${isStaff} and t.staff_text like ${pattern} escape '!'))`;
  });
}

/** An approval is past deciding at its deadline, even if its conversation was terminated and never says so. */
function hasOutcome(outcome: string, now: number): Condition {
  if (outcome === 'pending') return sql`t.outcome = 'pending' and t.expires_at > ${now}`;
  if (outcome !== 'expired') return sql`t.outcome = ${outcome}`;
  return sql`(t.outcome = 'expired' or (t.outcome = 'pending' and t.expires_at <= ${now}))`;
}

const byApprover = (alias: string, { id, tenant }: Approver): Condition =>
  sql`${sql.ref(`${alias}.approver_tenant`)} = ${tenantCell(tenant)} and ${sql.ref(`${alias}.approver_id`)} = ${cell(id)}`;

const CONDITIONS: { [Name in ListName]: (filter: Checked<RecordFilters[Name]>, now: number) => Condition[] } = {
  conversations: ({ id, parent, status, labels = {} }) =>
    given([
      equals('conversation_id', id),
      equals('parent_id', parent),
      id === undefined && parent === undefined && sql`t.conversation_id = t.root_id`,
      status && sql`t.closed = ${status === 'closed' ? 1 : 0}`,
      ...Object.entries(labels).map(
        ([name, value]) =>
          sql`t.key in (select log from steadyhand_labels where name = ${cell(name)} and value = ${cell(value)})`,
      ),
    ]),
  calls: ({ tool, outcome, where = [] }) =>
    given([equals('tool', tool), equals('outcome', outcome), ...where.map(hasValue)]),
  approvals: ({ approver, decidedBy, outcome, tool, search = '' }, now) =>
    given([
      equals('tool', tool),
      outcome && hasOutcome(outcome, now),
      approver &&
        sql`exists (select 1 from steadyhand_audiences a where a.log = t.log and a.approval_key = t.key
          and ${isAudience(approver)} and (a.waiting = 1 or t.outcome <> 'pending'))`,
      decidedBy &&
        sql`t.key in (select d.approval_key from steadyhand_decisions d
          where ${byApprover('d', decidedBy)} and d.status = 'recorded')`,
      ...hasWords(search, approver ?? decidedBy),
    ]),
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
  const { approver, decidedBy } = filter as RecordFilters['approvals'];
  for await (const row of rowsOf(db, name, [
    ...matching(filter as Checked<RecordFilter>),
    ...CONDITIONS[name](filter, now),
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
