import { type Block, isRecord } from '../../contract/content.ts';
import { MASK, mask } from '../../contract/paths.ts';
import type { Origin } from '../../contract/policy.ts';
import { cut } from '../../contract/sizes.ts';
import type { LoadedAgent } from '../../definitions/catalog.ts';
import { untrustedServerTools, whichAreCalled } from '../policy/untrusted.ts';
import { stringsIn } from '../scrubbing.ts';
import type { Past, Reading } from './past.ts';
import { lowerCase, typedAs } from './words.ts';

/** Only so many values are looked for, as each is a search of the whole log. */
const MAX_ORIGINS = 50;

type Place = Omit<Origin, 'path'>;
type Value = { path: string; value: string; depth: number };

/** Each string and number with its path. A boolean has no origin worth naming. */
function* valuesIn(value: unknown, path = '', depth = 0): Generator<Value> {
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) yield* valuesIn(item, `${path}[${index}]`, depth + 1 + index);
  } else if (isRecord(value)) {
    for (const [key, item] of Object.entries(value)) yield* valuesIn(item, path ? `${path}.${key}` : key, depth);
  } else if ((typeof value === 'string' && value !== MASK) || typeof value === 'number') {
    yield { path, value: String(value), depth };
  }
}

/** The later items of lists give way first, so that a long list cannot crowd out the arguments after it. */
function valuesToTrace(input: unknown): Value[] {
  const values = [...valuesIn(input)];
  const kept = new Set(values.toSorted((one, other) => one.depth - other.depth).slice(0, MAX_ORIGINS));
  return values.filter((value) => kept.has(value));
}

/** The parts of a reading, by who wrote them. */
function partsOf(reading: Reading, blocks: Block[], agent: LoadedAgent): [Place, Block[]][] {
  if (reading.kind === 'result') {
    const { tool } = reading;
    const isUntrusted = reading.untrusted || agent.tools.some(({ name, untrusted }) => name === tool && untrusted);
    return [[{ from: isUntrusted ? 'untrusted' : 'tool', tool }, blocks]];
  }
  if (reading.kind === 'message') {
    // A document that the user attached may be anyone's.
    return [
      [{ from: 'user' }, blocks.filter(({ type }) => type === 'text')],
      [{ from: 'untrusted' }, blocks.filter(({ type }) => type !== 'text')],
    ];
  }
  return blocks
    .filter(({ type }) => type.endsWith('_tool_result'))
    .map((result) => {
      const name = result.type.replace('_tool_result', '');
      // The call is in an earlier reply if the turn was paused in between.
      const call = blocks.find(({ id }) => id === result.tool_use_id) ?? { type: 'server_tool_use', name };
      const [tool] = whichAreCalled(untrustedServerTools(agent), [call]);
      return [tool ? { from: 'untrusted', tool } : { from: 'tool', tool: name }, [result]];
    });
}

/** Results are mostly JSON, in which a line break is a backslash and a letter that would join the word after it. */
const withoutEscapes = (text: string): string =>
  text.replace(/\\(?:u([\da-f]{4})|([nrt])|(["\\/]))/gi, (_escape, code?: string, blank?: string, mark?: string) =>
    code ? String.fromCharCode(Number.parseInt(code, 16)) : blank ? ' ' : (mark ?? ''),
  );

function textsIn(blocks: Block[]): string[] {
  const texts = stringsIn(blocks.map(({ type: _type, ...rest }) => rest));
  return texts.flatMap((text) => (text.includes('\\') ? [text, withoutEscapes(text)] : [text])).map(lowerCase);
}

/**
 * Where each argument's value was first seen. Unlike `sources`, this finds a value anywhere, a memo included: approvers
 * should learn that it came from there. Secret arguments are left out.
 */
export async function originsOf(input: unknown, secret: string[], agent: LoadedAgent, past: Past): Promise<Origin[]> {
  const traced = valuesToTrace(mask(input, secret)).map(({ path, value }) => ({ path, isIn: typedAs(value) }));
  const places = new Map<object, Place>();
  for (const reading of traced.length > 0 ? await past.readings() : []) {
    for (const [place, blocks] of partsOf(reading, await past.textsOf(reading), agent)) {
      const texts = textsIn(blocks);
      for (const one of traced) if (!places.has(one) && texts.some(one.isIn)) places.set(one, place);
    }
    if (places.size === traced.length) break;
  }
  return traced.map((one) => ({ path: cut(one.path, 200), ...(places.get(one) ?? { from: 'nowhere' }) }));
}
