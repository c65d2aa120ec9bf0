import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { parse } from 'dotenv';
import { KEY_ENTRY, OWN_VARIABLES } from '../temporal/variables.ts';
import { CommandError, messageOf } from './failure.ts';

const QUOTED_ASSIGNMENT = /^[ \t]*(?:export\s+)?[\w.-]+\s*=\s*(['"`])(?:\\\1|(?!\1)[\s\S])*\1[ \t]*(?:#.*)?$/gm;
const SHELL_ASSIGNMENT = /^(?:\$env:|(?:set|setx|setenv)\s+(?:-\w+\s+)*"?)(\w+)/i;
const SAVE_AS_UTF8 = 'It is not UTF-8 text. Save it as UTF-8.';
/** What decoding leaves of bytes that are not UTF-8. */
const UNREADABLE = '\ufffd';

function readEnvFile(): string {
  try {
    const text = readFileSync('.env', 'utf8');
    // Windows PowerShell's `>` writes UTF-16, of which no line would count. Another encoding spoils only its accents.
    if (text.includes('\0')) throw new Error(SAVE_AS_UTF8);
    return text;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    // A folder of that name is a Python environment.
    if (code === 'ENOENT' || code === 'EISDIR') return '';
    const fix = code ? '. Make it readable, or remove it.' : '';
    throw new CommandError('invalid_settings', `${resolve('.env')} cannot be read. ${messageOf(error)}${fix}`);
  }
}

/** The file's lines, with a quoted value that spans several joined onto its first. */
const linesOf = (text: string): string[] =>
  text
    .replace(/\r\n?/g, '\n')
    .replace(QUOTED_ASSIGNMENT, (whole) => whole.replaceAll('\n', ' ') + whole.replace(/[^\n]/g, ''))
    .split('\n')
    .map((line) => line.trim());

/** A sentence for each line that does not take effect as it seems to. Lines can hold keys, so none is quoted. */
export function envFileProblems(text = readEnvFile(), env: NodeJS.ProcessEnv = process.env): string[] {
  const values = parse(text);
  return linesOf(text).flatMap((line, index) => {
    if (line === '' || line.startsWith('#')) return [];
    const subject = `Line ${index + 1} of .env`;
    if (KEY_ENTRY.test(line) && !Object.values(values).some((value) => value.includes(line))) {
      return `${subject} holds a key and is skipped. Put the whole list of keys on its variable's line.`;
    }
    const [name, value] = Object.entries(parse(line))[0] ?? [];
    if (name === undefined) {
      const meant = SHELL_ASSIGNMENT.exec(line)?.[1] ?? OWN_VARIABLES.find((own) => line.toUpperCase().includes(own));
      return meant
        ? `${subject} is skipped, so it does not set ${meant}. Write it as ${meant}=value, with nothing before the name.`
        : `${subject} is skipped. Write each variable as NAME=value on one line, and start a comment with #.`;
    }
    if (value?.includes(UNREADABLE)) return `${subject} gives ${name} a garbled value. ${SAVE_AS_UTF8}`;
    if (!OWN_VARIABLES.includes(name) || !value) return [];
    if (values[name]?.replace(/\s/g, '') !== value.replace(/\s/g, '')) {
      return `${subject} has no effect, as a later line sets ${name} again. Keep one of them.`;
    }
    return env[name]?.trim() === ''
      ? `${subject} has no effect, as ${name} is empty in the environment. Unset it there.`
      : [];
  });
}

const filledIn = new Set<string>();

/** For a process that reads `.env` anew. */
export const envWithoutFile = (): NodeJS.ProcessEnv =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => !filledIn.has(name)));

/** Fills in variables from `.env`, and returns its problems: a skipped line could mean no encryption. */
export function loadEnvFile(): string[] {
  const text = readEnvFile();
  for (const [name, value] of Object.entries(parse(text))) {
    if (process.env[name] === undefined) filledIn.add(name);
    process.env[name] ??= value;
  }
  return envFileProblems(text);
}
