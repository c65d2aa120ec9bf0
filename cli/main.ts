#!/usr/bin/env node
import { warnOfMisnamedVariables } from '../temporal/variables.ts';
import { loadEnvFile } from './env-file.ts';
import { reportFailure } from './failure.ts';
import { warn } from './output.ts';
import { createProgram } from './program.ts';

// A reader such as `head` may leave before the output ends.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});

const program = createProgram();
try {
  const warnOfSetting = (message: string) =>
    warn('invalid_settings', message, { json: process.argv.includes('--json') });
  for (const problem of loadEnvFile()) warnOfSetting(problem);
  warnOfMisnamedVariables(warnOfSetting);
  await program.parseAsync();
} catch (error) {
  process.exitCode = reportFailure(error, { json: program.opts().json ?? process.argv.includes('--json') });
}

// A config may hold sockets or timers open, so a command that has finished ends the process.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
process.exit();
