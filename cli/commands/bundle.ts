import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import type { Command } from 'commander';
import { type GlobalOptions, word } from '../options.ts';
import { print, printJson } from '../output.ts';

export function addBundle(program: Command): void {
  program
    .command('bundle')
    .description('build the workflow bundle ahead of time, so that workers start faster')
    .option('--out <file>', 'where to write it', word, '.steadyhand/workflows.js')
    .action((_options, command: Command) => bundle(command.optsWithGlobals()));
}

async function bundle({ out, json }: GlobalOptions & { out: string }): Promise<void> {
  const { buildWorkflowBundle } = await import('../../workers/bundle.ts');
  const file = resolve(out);
  await mkdir(dirname(file), { recursive: true });
  const code = await buildWorkflowBundle();
  await writeFile(file, code);
  if (json) printJson({ file, bytes: Buffer.byteLength(code) });
  else print(`Wrote ${file}. Give it to \`steadyhand worker --bundle\`.`);
}
