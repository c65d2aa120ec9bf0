// JSON can spell numbers that a JavaScript number cannot hold, and JSON.parse rounds them without a word.

export interface InexactNumber {
  /** Where it is, as in `payments[0].id`. */
  path: string;
  /** As it was written, where that is known. */
  written?: string;
}

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|[[\]{},]/g;
const NUMBER = /^[+-]?(\d*)\.?(\d*)(?:e([+-]?\d+))?$/i;

/** One spelling for each magnitude: the significant digits and the place of the point. */
function canonical(written: string): string | undefined {
  const [matched, whole = '', fraction = '', exponent = '0'] = NUMBER.exec(written) ?? [];
  if (matched === undefined) return undefined;
  const digits = (whole + fraction).replace(/^0+/, '');
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  return end === 0 ? '0' : `${digits.slice(0, end)}e${digits.length - fraction.length + Number(exponent)}`;
}

/** Whether parsing keeps every digit of a written number. Text that is no number loses none. */
export function isExact(written: string): boolean {
  const [wanted, value] = [canonical(written), Number(written)];
  if (wanted === undefined || Number.isNaN(value)) return true;
  if (wanted !== canonical(String(value))) return false;
  // 1290384756102938500 prints as it was written, but is held as …496.
  return Number.isSafeInteger(value) || !/^[+-]?\d+$/.test(written) || BigInt(written) === BigInt(value);
}

const isInexactToken = (token: string): boolean => /^[-\d]/.test(token) && !isExact(token);

const spellPath = (steps: (string | number)[]): string =>
  steps
    .map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`))
    .join('')
    .replace(/^\./, '');

/** The first number in valid JSON text that parsing would change. */
export function findInexactNumber(json: string): InexactNumber | undefined {
  const steps: (string | number)[] = [];
  let previous = '';
  for (const [token] of json.matchAll(TOKEN)) {
    const last = steps.at(-1);
    if (token === '{' || token === '[') steps.push(token === '[' ? 0 : '');
    else if (token === '}' || token === ']') steps.pop();
    else if (token === ',' && typeof last === 'number') steps[steps.length - 1] = last + 1;
    else if (typeof last === 'string' && (previous === '{' || previous === ','))
      steps[steps.length - 1] = JSON.parse(token);
    else if (isInexactToken(token)) return { path: spellPath(steps), written: token };
    previous = token;
  }
  return undefined;
}

/** Puts each number that parsing would change in quotes, which keeps its digits. */
export const quoteInexactNumbers = (json: string): string =>
  json.replace(TOKEN, (token) => (isInexactToken(token) ? `"${token}"` : token));

const holdsOthers = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;

/** The first number in `value` for which `test` holds. The test also gets what `other` has in the same place. */
function findNumber(value: unknown, other: unknown, test: (found: number, other: unknown) => boolean) {
  const places = [{ value, other, path: '' }];
  const seen = new Set<unknown>();
  for (const place of places) {
    if (typeof place.value === 'number' && test(place.value, place.other))
      return { path: place.path.replace(/^\./, '') };
    if (!holdsOthers(place.value) || seen.has(place.value)) continue;
    seen.add(place.value);
    for (const [key, inner] of Object.entries(place.value)) {
      const path = Array.isArray(place.value) ? `${place.path}[${key}]` : `${place.path}.${key}`;
      places.push({ value: inner, other: holdsOthers(place.other) ? place.other[key] : undefined, path });
    }
  }
  return undefined;
}

/** For a value whose text is gone: the first number that may have been rounded, unless `trusted` has it there too. */
export const findUnsafeNumber = (value: unknown, trusted?: unknown): InexactNumber | undefined =>
  findNumber(value, trusted, (found, known) => !(Math.abs(found) <= Number.MAX_SAFE_INTEGER) && found !== known);

/** The first number that JSON cannot spell. `NaN` and `Infinity` would be sent as `null`. */
export const findUnsendableNumber = (value: unknown): InexactNumber | undefined =>
  findNumber(value, undefined, (found) => !Number.isFinite(found));

/** The first number that a schema made from text, as `z.coerce.number()` does, and rounded on the way. */
export const findRoundedText = (parsed: unknown, given: unknown): InexactNumber | undefined =>
  findNumber(
    parsed,
    given,
    (found, text) => typeof text === 'string' && Number(text) === found && !isExact(text.trim()),
  );

/** For a person. The digits are left out, because the argument may be secret. */
export const describeInexact = ({ path }: InexactNumber): string =>
  `${path.slice(0, 200) || 'The value'} is a number that cannot be held exactly. Write it as text, in quotes, or with at most 15 digits.`;
