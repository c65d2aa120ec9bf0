import type { Command } from 'commander';
import type { Client } from '../../client/connect.ts';
import { type Approval, type Decision, type DecisionResult, isOutsider } from '../../contract/approvals.ts';
import { conversationOf } from '../../contract/names.ts';
import { describeApproval } from '../descriptions.ts';
import { jsonArgument } from '../json-argument.ts';
import { type GlobalOptions, word, words } from '../options.ts';
import { warn } from '../output.ts';
import { printAll, printReceipt } from '../results.ts';
import { roleHints } from '../role-hints.ts';
import { withClient } from '../with-client.ts';

interface Options extends GlobalOptions {
  as?: string;
  role?: string[];
  tenant?: string;
}

interface DecisionOptions extends Options, Pick<Decision, 'reason' | 'input'> {
  as: string;
}

const FIXES: Partial<Record<DecisionResult['status'], string>> = {
  not_allowed: 'Check --as, --role and --tenant.',
  not_found: 'See `steadyhand approvals list`.',
};

export function addApprovals(program: Command): void {
  const approvals = program
    .command('approvals')
    .description('list, approve, deny and withdraw calls that wait for people');
  approvals
    .command('list')
    .description('list what waits, across all conversations')
    .option('--as <id>', 'only what this person may decide, with --role and --tenant as theirs', word)
    .option('--role <roles>', 'only what needs one of these roles', words)
    .option('--tenant <tenant>', "only this tenant's", word)
    .action((_options, command: Command) => list(command.optsWithGlobals()));

  const deciding = (verdict: Decision['verdict']) =>
    approvals
      .command(verdict)
      .argument('<id>', "the approval's id", word)
      .requiredOption('--as <id>', 'who decides', word)
      .option('--role <roles>', 'their roles', words)
      .option('--tenant <tenant>', 'their tenant', word)
      .option('--reason <text>', 'why, for the audit record')
      .action((id: string, _options, command: Command) => decide(id, verdict, command.optsWithGlobals()));
  deciding('approve')
    .description('approve a call')
    .option('--input <json>', 'edited arguments, whole, in place of those asked for; or @file', jsonArgument);
  deciding('deny').description('deny a call; the model reads the reason');
  approvals
    .command('withdraw')
    .description('take a call back for the user, so that it never runs')
    .argument('<id>', "the approval's id", word)
    .action((id: string, _options, command: Command) => withdraw(id, command.optsWithGlobals()));
}

/** How many waiting approvals are read for a hint. Each costs a query. */
const HINT_SAMPLE = 200;

async function sampleOfWaiting(client: Client, tenant: string | undefined): Promise<Approval[]> {
  const sample: Approval[] = [];
  for await (const approval of client.approvals.list(tenant ? { tenant } : {}))
    if (sample.push(approval) >= HINT_SAMPLE) break;
  return sample;
}

function list({ as: id, role: roles, tenant, ...options }: Options): Promise<void> {
  const filters =
    id === undefined
      ? (roles ?? [undefined]).map((role) => ({ role, ...(tenant && { tenant }) }))
      : [{ approver: { id, roles, tenant } }];
  return withClient(options, async (client) => {
    const seen = new Map<string, Approval>();
    async function* waiting() {
      for (const filter of filters) {
        for await (const approval of client.approvals.list(filter)) {
          if (!seen.has(approval.id)) yield approval;
          seen.set(approval.id, approval);
        }
      }
    }
    await client.checkHealth();
    await printAll(waiting(), { ...options, describe: describeApproval, none: 'Nothing waits for approval.' });
    const found = new Set([...seen.values()].flatMap(({ needs }) => needs.map((need) => need !== 'user' && need.role)));
    if (!roles || roles.every((role) => found.has(role))) return;
    // With --as, the tenant is the approver's, who may be central staff.
    const sample = await sampleOfWaiting(client, id === undefined ? tenant : undefined);
    const inReach = sample.filter(({ needs, requester }) => !id || !isOutsider({ id, tenant }, needs, requester));
    for (const hint of roleHints(roles, inReach)) warn('similar_role', hint, options);
  });
}

function describeOutcome({ outcome, replacedBy }: DecisionResult): string {
  if (outcome === 'replaced') return `The edited call needs approval again, as ${replacedBy}`;
  if (outcome === 'pending') return 'Your approval is recorded. The call waits for more.';
  return outcome === 'denied' ? 'Denied.' : 'Approved.';
}

async function decide(id: string, verdict: Decision['verdict'], options: DecisionOptions): Promise<void> {
  const { as, role: roles, tenant, reason, input } = options;
  const decision = { verdict, approver: { id: as, roles, tenant }, reason, input };
  await withClient(options, async (client) => {
    const result = await client.approvals.decide(id, decision);
    const approval = result.status === 'not_allowed' && (await client.approvals.get(id));
    const hint = approval && roleHints(roles ?? [], [approval]).join(' ');
    printReceipt(result, { ...options, recorded: describeOutcome(result), fix: hint || FIXES[result.status] });
  });
}

async function withdraw(id: string, options: GlobalOptions): Promise<void> {
  const result = await withClient(options, (client) => client.conversations.get(conversationOf(id) ?? id).withdraw(id));
  printReceipt(result, { ...options, recorded: 'Withdrawn.', fix: FIXES[result.status] });
}
