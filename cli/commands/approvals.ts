import { type Command, InvalidArgumentError } from 'commander';
import type { Decision, DecisionResult } from '../../contract/approvals.ts';
import { isRecord } from '../../contract/content.ts';
import { describeApproval } from '../descriptions.ts';
import { messageOf } from '../failure.ts';
import { type GlobalOptions, word, words } from '../options.ts';
import { printAll, printReceipt } from '../results.ts';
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
  const approvals = program.command('approvals').description('list, approve and deny calls that wait for people');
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
    .option('--input <json>', 'edited arguments, whole, in place of those asked for', jsonObject);
  deciding('deny').description('deny a call; the model reads the reason');
}

function jsonObject(text: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text.trim());
  } catch (error) {
    throw new InvalidArgumentError(`It is not JSON (${messageOf(error)}). Put it in single quotes.`);
  }
  if (isRecord(value)) return value;
  throw new InvalidArgumentError('Give a JSON object with all of the arguments.');
}

function list({ as: id, role: roles, tenant, ...options }: Options): Promise<void> {
  const filters =
    id === undefined ? (roles ?? [undefined]).map((role) => ({ role, tenant })) : [{ approver: { id, roles, tenant } }];
  return withClient(options, async (client) => {
    async function* waiting() {
      const seen = new Set<string>();
      for (const filter of filters) {
        for await (const approval of client.approvals.list(filter)) {
          if (!seen.has(approval.id)) yield approval;
          seen.add(approval.id);
        }
      }
    }
    await client.checkHealth();
    await printAll(waiting(), { ...options, describe: describeApproval, none: 'Nothing waits for approval.' });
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
  const result = await withClient(options, (client) => client.approvals.decide(id, decision));
  printReceipt(result, { ...options, recorded: describeOutcome(result), fix: FIXES[result.status] });
}
