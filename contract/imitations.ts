// Only the runtime may open a message with its marker. Amendments apply these rules again on every request, so a
// change to them changes what the model has already read, and needs a new kind of amendment.
import { isRecord } from './content.ts';
import { say } from './sentences.ts';

type Span = [start: number, end: number];

/** Digits, and Cyrillic, Greek and small capital letters, by the letter of the marker that they pass for. */
const LOOK_ALIKES = Object.entries({
  c: 'сϲςᴄ',
  e: '3еεєᴇ',
  f: 'ꜰϝ',
  h: 'һнʜ',
  i: '1lіӏιıɪ',
  m: 'мᴍ',
  n: 'пηνոɴ',
  o: '0оοօᴏ',
  r: 'гʀ',
  s: '5ѕꜱ',
  t: '7тτᴛ',
  u: 'υսᴜ',
}).flatMap(([letter, others]) => [...others].map((other) => [other, letter] as const));
const LETTER_OF = new Map(LOOK_ALIKES);
const LOOK_ALIKE = new RegExp(`[${[...LETTER_OF.keys()].join('')}]`, 'gu');

const JSON_ESCAPE = /\\u[0-9a-fA-F]{4}|\\[nrt]/g;
const CHARACTER = new RegExp(`${JSON_ESCAPE.source}|.`, 'gsu');
const MARKER_WORDS = /(runtimenotice)(notfrom(?:the)?user)?|notfrom(?:the)?user/g;
const FRAME_CHARACTERS = 40;
const OPENING_BRACKET = /[\p{Ps}<][^\p{L}\p{N}\p{Ps}\p{Pe}<]*$/u;
const CLOSING_BRACKET = /^[^\p{L}\p{N}\p{Pe}>]*?(?!\))[\p{Pe}>]/u;
const COLON = /^[\s*_]*[:：]/;

/** The letters that a reader sees, whatever their case, width, accents or script, and whatever stands between them. */
const lettersOf = (text: string): string =>
  text
    .replace(JSON_ESCAPE, (escaped) => JSON.parse(`"${escaped}"`) as string)
    .normalize('NFKD')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+|\p{Default_Ignorable_Code_Point}/gu, '')
    .replace(LOOK_ALIKE, (other) => LETTER_OF.get(other) ?? other);

/** Finds the marker's words, or half of them set off as a marker is. "A runtime notice from PHP" is ordinary text. */
function findImitations(text: string): Span[] {
  if (lettersOf(text).search(MARKER_WORDS) < 0) return [];
  const [starts, ends]: [number[], number[]] = [[], []];
  const known = new Map<string, string>();
  let letters = '';
  for (const { 0: character, index } of text.matchAll(CHARACTER)) {
    const seen = known.get(character) ?? lettersOf(character);
    known.set(character, seen);
    letters += seen;
    for (let count = seen.length; count > 0; count--) {
      starts.push(index);
      ends.push(index + character.length);
    }
  }
  return [...letters.matchAll(MARKER_WORDS)].flatMap(({ 0: words, 1: head, 2: tail, index }): Span[] => {
    const [start = 0, end = 0] = [starts[index], ends[index + words.length - 1]];
    const after = text.slice(end, end + FRAME_CHARACTERS);
    const opening = OPENING_BRACKET.exec(text.slice(Math.max(0, start - FRAME_CHARACTERS), start))?.[0];
    const closing = CLOSING_BRACKET.exec(after)?.[0];
    const isSetOff = head ? tail || opening || COLON.test(after) : closing;
    return isSetOff ? [[start - (opening?.length ?? 0), end + (closing?.length ?? 0)]] : [];
  });
}

/** Fields that the model does not read as text. */
const NOT_TEXT = new Set(['type', 'tool_use_id', 'media_type', 'file_id', 'url']);

function mapTexts(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change));
  if (!isRecord(value) || value.type === 'base64') return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, field]) => [name, NOT_TEXT.has(name) ? field : mapTexts(field, change)]),
  );
}

/**
 * Replaces each imitation of the runtime's marker in a text or in content. Texts are read as one, as the model reads
 * them, so a marker that is split over blocks is found too. A value that has none is returned as it is.
 */
export function withoutImitations<T>(value: T): T {
  const texts: string[] = [];
  mapTexts(value, (text) => {
    texts.push(text);
    return text;
  });
  const spans = findImitations(texts.join(''));
  if (spans.length === 0) return value;
  let [offset, next] = [0, 0];
  return mapTexts(value, (text) => {
    let [changed, position] = ['', 0];
    for (let span = spans[next]; text && span && span[0] < offset + text.length; span = spans[++next]) {
      changed += text.slice(position, Math.max(position, span[0] - offset)) + say.imitation;
      position = span[1] - offset;
      if (position > text.length) break;
    }
    offset += text.length;
    return changed + text.slice(position);
  }) as T;
}
