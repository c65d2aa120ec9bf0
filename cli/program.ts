import { createRequire } from 'node:module';
import { Command } from 'commander';
import { addApprovals } from './commands/approvals.ts';
import { addAudit } from './commands/audit.ts';
import { addBundle } from './commands/bundle.ts';
import { addCalls } from './commands/calls.ts';
import { addChat } from './commands/chat.ts';
import { addCheck } from './commands/check.ts';
import { addDelete } from './commands/delete.ts';
import { addDev } from './commands/dev.ts';
import { addDoctor } from './commands/doctor.ts';
import { addEval } from './commands/eval.ts';
import { addHandOffs } from './commands/hand-offs.ts';
import { addInit } from './commands/init.ts';
import { addList } from './commands/list.ts';
import { addMcp } from './commands/mcp.ts';
import { addPauses } from './commands/pauses.ts';
import { addRecord } from './commands/record.ts';
import { addRefresh } from './commands/refresh.ts';
import { addServe } from './commands/serve.ts';
import { addShow } from './commands/show.ts';
import { addTell } from './commands/tell.ts';
import { addTools } from './commands/tools.ts';
import { addUsage } from './commands/usage.ts';
import { addWorker } from './commands/worker.ts';
import { addWrites } from './commands/writes.ts';
import { addGlobalOptions } from './options.ts';

const { version } = createRequire(import.meta.url)('steadyhand/package.json') as { version: string };

/** A command imports what is heavy inside its action, so that `--help` and client commands load no worker. */
export function createProgram(): Command {
  const program = new Command('steadyhand')
    .description('Run Claude agents on Temporal.')
    .version(version)
    .configureHelp({ showGlobalOptions: true })
    // Usage errors are thrown, and printed like any other.
    .configureOutput({ outputError: () => undefined })
    .exitOverride();
  addGlobalOptions(program);

  addInit(program);
  addCheck(program);
  addTools(program);
  addEval(program);
  addMcp(program);
  addDev(program);
  addWorker(program);
  addServe(program);
  addChat(program);
  addApprovals(program);
  addWrites(program);
  addCalls(program);
  addTell(program);
  addHandOffs(program);
  addPauses(program);
  addList(program);
  addShow(program);
  addAudit(program);
  addUsage(program);
  addRecord(program);
  addRefresh(program);
  addDelete(program);
  addDoctor(program);
  addBundle(program);
  return program;
}
