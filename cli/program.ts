import { createRequire } from 'node:module';
import { Command } from 'commander';
import { addBundle } from './commands/bundle.ts';
import { addCheck } from './commands/check.ts';
import { addInit } from './commands/init.ts';
import { addTools } from './commands/tools.ts';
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
  addBundle(program);
  return program;
}
