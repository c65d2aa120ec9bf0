import { readFileSync } from 'node:fs';
import { isRecord } from '../contract/content.ts';
import { describeInexact, findInexactNumber } from '../contract/numbers.ts';
import { isTooDeep, SIZES } from '../contract/sizes.ts';
import { decodeUtf8 } from '../contract/utf8.ts';
import { messageOf, usageError } from './failure.ts';

const USE_A_FILE = 'Save the JSON in a file and give --input "@file.json", which works in every shell.';

function readFile(path: string, flag = '--input'): string {
  try {
    return decodeUtf8(readFileSync(path));
  } catch (error) {
    throw usageError(`${flag} cannot read the file ${JSON.stringify(path)}. ${messageOf(error)}`);
  }
}

function parseJson(text: string, path: string | undefined): unknown {
  try {
    return JSON.parse(text.trim());
  } catch (error) {
    const problem = `is not JSON (${messageOf(error)}).`;
    if (path !== undefined) throw usageError(`The file ${JSON.stringify(path)} ${problem} Correct it.`);
    const wasStripped = /^['\s]*\{/.test(text) && (!text.includes('"') || text.startsWith("'"));
    const cause = wasStripped ? " The shell may have changed its quotes, as Windows' shells do." : '';
    throw usageError(`--input ${problem}${cause} ${USE_A_FILE}`);
  }
}

/** Reads `--import`: a file with a list of messages, or with an object that has them, as `show --json` prints. */
export function messagesIn(path: string): unknown {
  const value = parseJson(readFile(path, '--import'), path);
  return isRecord(value) ? (value.messages ?? null) : value;
}

/** Reads `--input`: a JSON object, or `@` and a file that holds one. Commander's own errors would print it whole. */
export function jsonArgument(given: string): unknown {
  const path = /^\s*@(.*)$/s.exec(given)?.[1]?.trim();
  const text = path === undefined ? given : readFile(path);
  const value = parseJson(text, path);
  if (!isRecord(value)) throw usageError('--input is no object. Give a JSON object with all of the arguments.');
  if (isTooDeep(value))
    throw usageError(`--input is nested over ${SIZES.jsonDepth} levels deep. Give flatter arguments.`);
  const inexact = findInexactNumber(text);
  if (inexact) throw usageError(`In --input, ${describeInexact(inexact)}`);
  return value;
}
