import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { parse } from 'dotenv';
import { CommandError, messageOf } from './failure.ts';

/** Fills in variables from `.env`. One that is silently skipped would mean another server, or no encryption. */
export function loadEnvFile(): void {
  const unusable = (problem: string) => new CommandError('invalid_settings', `${resolve('.env')} ${problem}`);
  let text: string;
  try {
    text = readFileSync('.env', 'utf8');
  } catch (error) {
    // A folder of that name is a Python environment.
    if (['ENOENT', 'EISDIR'].includes((error as NodeJS.ErrnoException).code ?? '')) return;
    throw unusable(`cannot be read: ${messageOf(error)}. Make it readable, or remove it.`);
  }
  // Windows PowerShell's `>` writes UTF-16.
  if (text.includes('\0')) throw unusable('is not UTF-8 text. Save it as UTF-8.');
  for (const [name, value] of Object.entries(parse(text))) process.env[name] ??= value;
}
