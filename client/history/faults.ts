import { SteadyhandError } from '../../contract/errors.ts';
import { cut } from '../../contract/sizes.ts';

/** `at` is the place in the caller's own list, such as `messages[3].content[1]`. */
export const faultAt = (at: string, problem: string, code: 'invalid_argument' | 'too_large' = 'invalid_argument') =>
  new SteadyhandError(code, `${at}: ${problem} Nothing was imported.`);

export const shown = (value: unknown): string => cut(JSON.stringify(value) ?? 'undefined', 60);

const FIXES: [problem: RegExp, fix: string][] = [
  [/ids must be unique/, 'Give this call and its result an id that no other call has.'],
  [/single result/, 'Remove one of them.'],
  [/unexpected `tool_use_id`/, 'Put the call before it, or remove the result.'],
  [/without a corresponding/, 'Add its result, or remove the call.'],
  [/\.id: String should match/, 'Use only letters, digits, _ and -, in the call and in its result.'],
  [/\.input: /, 'Give the arguments as an object. If they are JSON text, parse it.'],
  [/cannot be empty if/, 'Say in content what went wrong.'],
  [/search_result/, 'Move the other blocks out of the result.'],
  [/container_upload/, 'Put it after the results.'],
  [/dimensions/, 'Scale the image down.'],
  [/media.type|PDF/, "Give the file's real media type, and its data as plain base64."],
  [/Field required/, 'Add that field.'],
];

/** One of the API's complaints about a block, which begins with the API's own spelling of its place. */
export function apiFault(at: string, complaint: string): SteadyhandError {
  const fix = FIXES.find(([problem]) => problem.test(complaint))?.[1] ?? 'Correct the block, or remove it.';
  const [path = '', ...words] = complaint.split(': ');
  const field = /^(Field required|Input should|String should)/.test(words[0] ?? '')
    ? `${path.split('.').at(-1)}: `
    : '';
  return faultAt(at, `The API would refuse this (${field}${cut(words.join(': '), 400).replace(/\.$/, '')}). ${fix}`);
}
