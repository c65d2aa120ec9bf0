import type { Command } from 'commander';
import { CommandError } from '../failure.ts';
import type { GlobalOptions } from '../options.ts';
import { print, printJson } from '../output.ts';

export function addDoctor(program: Command): void {
  program
    .command('doctor')
    .description(
      'check the versions, variables, config, keys, record, server, namespace, search attributes, workers, pauses and deliveries; it changes nothing',
    )
    .action((_options, command: Command) => doctor(command.optsWithGlobals()));
}

async function doctor(options: GlobalOptions): Promise<void> {
  const { diagnose } = await import('../diagnosis.ts');
  const checks = await diagnose(options);
  const failed = checks.filter(({ status }) => status === 'failed').map(({ name }) => name);
  if (options.json) printJson({ ok: failed.length === 0, checks });
  else print(checks.map(({ status, name, detail }) => `${status.padEnd(9)}${name.padEnd(12)}${detail}`).join('\n'));
  if (failed.length > 0) throw new CommandError('unhealthy', `These checks failed: ${failed.join(', ')}.`);
}
