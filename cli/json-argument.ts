import { readFileSync } from 'node:fs';
import { isRecord } from '../contract/content.ts';
import { describeInexact, findInexactNumber } from '../contract/numbers.ts';
import { isTooDeep, SIZES } from '../contract/sizes.ts';
import { decodeUtf8 } from '../contract/utf8.ts';
import { messageOf, usageError } from './failure.ts';

function readFile(path: string, flag: string): string {
  try {
    return decodeUtf8(readFileSync(path));
  } catch (error) {
    throw usageError(`${flag} cannot read the file ${JSON.stringify(path)}. ${messageOf(error)}`);
  }
}

function parseJson(text: string, path: string | undefined, flag: string): unknown {
  try {
    return JSON.parse(text.trim());
  } catch (error) {
    const problem = `is not JSON (${messageOf(error)}).`;
    if (path !== undefined) throw usageError(`The file ${JSON.stringify(path)} ${problem} Correct it.`);
    const wasStripped = /^['\s]*\{/.test(text) && (!text.includes('"') || text.startsWith("'"));
    const cause = wasStripped ? " The shell may have changed its quotes, as Windows' shells do." : '';
    const forText = flag === '--result' && !wasStripped ? ` Text needs JSON's quotes: ${flag} '"Done"'.` : '';
    const useFile = `Save the JSON in a file and give ${flag} "@file.json", which works in every shell.`;
    throw usageError(`${flag} ${problem}${cause}${forText} ${useFile}`);
  }
}

/** Reads `--import`: a file with a list of messages, or with an object that has them, as `show --json` prints. */
export function messagesIn(path: string): unknown {
  const value = parseJson(readFile(path, '--import'), path, '--import');
  return isRecord(value) ? (value.messages ?? null) : value;
}

/** Reads a flag's JSON, or `@` and a file that holds it. Commander's own errors would print it whole. */
export function jsonValue(given: string, flag: string): unknown {
  const path = /^\s*@(.*)$/s.exec(given)?.[1]?.trim();
  const text = path === undefined ? given : readFile(path, flag);
  const value = parseJson(text, path, flag);
  if (isTooDeep(value)) throw usageError(`${flag} is nested over ${SIZES.jsonDepth} levels deep. Give flatter JSON.`);
  const inexact = findInexactNumber(text);
  if (inexact) throw usageError(`In ${flag}, ${describeInexact(inexact)}`);
  return value;
}

/** Reads `--input`. */
export function jsonArgument(given: string): unknown {
  const value = jsonValue(given, '--input');
  if (isRecord(value)) return value;
  throw usageError('--input is no object. Give a JSON object with all of the arguments.');
}
