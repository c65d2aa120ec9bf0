import { blocksOf, isRecord } from '../../contract/content.ts';
import { MASK, mask } from '../../contract/paths.ts';
import type { Origin } from '../../contract/policy.ts';
import { cut } from '../../contract/sizes.ts';
import type { LoadedAgent } from '../../definitions/catalog.ts';
import { untrustedCallsIn } from '../policy/untrusted.ts';
import { stringsIn } from '../scrubbing.ts';
import type { Past, Reading } from './past.ts';
import { userWrote, wordsContain } from './provenance.ts';

const MAX_ORIGINS = 50;

/** Each string and number with its path. A boolean has no origin worth naming. */
function* valuesIn(value: unknown, path: string): Generator<[path: string, value: string]> {
  if (Array.isArray(value)) for (const [index, item] of value.entries()) yield* valuesIn(item, `${path}[${index}]`);
  else if (isRecord(value))
    for (const [key, item] of Object.entries(value)) yield* valuesIn(item, path ? `${path}.${key}` : key);
  else if ((typeof value === 'string' && value !== MASK) || typeof value === 'number') yield [path, String(value)];
}

/** Unlike `sources`, this finds a value anywhere, a memo included: approvers should learn that it came from there. */
function originIn(reading: Reading, value: string, agent: LoadedAgent): Omit<Origin, 'path'> | undefined {
  if (reading.kind === 'message') return userWrote(reading.content, value) ? { from: 'user' } : undefined;
  const blocks = blocksOf(reading.content).filter(
    ({ type }) => reading.kind === 'result' || type.endsWith('_tool_result'),
  );
  const escaped = JSON.stringify(value).slice(1, -1);
  // A line break in JSON is written as a backslash and a letter, which would join the word after it.
  const holds = (text: string) => wordsContain(text.replace(/\\[nrt]/g, ' '), value) || wordsContain(text, escaped);
  if (!stringsIn(blocks.map(({ type: _type, ...rest }) => rest)).some(holds)) return undefined;
  if (reading.kind === 'result') {
    const isUntrusted = reading.untrusted || agent.tools.some((tool) => tool.name === reading.tool && tool.untrusted);
    return { from: isUntrusted ? 'untrusted' : 'tool', tool: reading.tool };
  }
  const [untrusted] = untrustedCallsIn(agent, reading.content);
  return untrusted
    ? { from: 'untrusted', tool: untrusted }
    : { from: 'tool', tool: blocks[0]?.type.replace('_tool_result', '') };
}

/** Where each argument's value was first seen. Secret arguments are left out. */
export async function originsOf(input: unknown, secret: string[], agent: LoadedAgent, past: Past): Promise<Origin[]> {
  const readings = await past.readings();
  const origins: Origin[] = [];
  for (const [path, value] of valuesIn(mask(input, secret), '')) {
    if (origins.length === MAX_ORIGINS) break;
    let origin: Omit<Origin, 'path'> | undefined;
    for (const reading of readings) origin ??= originIn(reading, value, agent);
    origins.push({ path: cut(path, 200), ...(origin ?? { from: 'nowhere' }) });
  }
  return origins;
}
