import { subAgentOf } from '../../definitions/agent.ts';
import type { LoadedAgent } from '../../definitions/catalog.ts';
import { argumentsOf } from './arguments.ts';
import { quoteAll, type RuleFinding } from './finding.ts';
import { READ_VERBS, WRITE_VERBS, wordSet, wordsOf } from './words.ts';

const COMPOUND_NAME = /(?<![\w./@'"-])[a-z][a-z\d]*(?:(?:[_-]+[a-z\d]+)+|(?:[A-Z][a-z\d]*)+)(?![\w@/-])/g;
/** A name that starts with one of these is a tool. Other verbs also start fields, such as `refund_total`. */
const TOOL_VERBS = wordSet('get fetch retrieve lookup list search find create update delete remove cancel send');
const FIELD_ENDING = /\b(?:ids?|at|date|time|url|price|amount|count|reason|code|cents|term|query|results?|token)$/;

/** The names that an agent's texts may use: its tools, its sub-agents' tools, arguments and listed values. */
export function knownNames({ tools, serverTools = [] }: LoadedAgent): Set<string> {
  const found = tools.flatMap(argumentsOf);
  const names = [...tools, ...serverTools, ...tools.flatMap((tool) => subAgentOf(tool)?.tools ?? [])].flatMap((tool) =>
    'name' in tool ? [String(tool.name)] : [],
  );
  return new Set([
    // A toolset may put a prefix on names that its descriptions give bare.
    ...names.flatMap((name) => [name, name.replace(/^.+?__/, '')]),
    ...found.map(({ path }) => path.slice(path.lastIndexOf('.') + 1)),
    ...found.flatMap(({ schemas }) => schemas.flatMap((schema) => [schema.enum, schema.const].flat().map(String))),
  ]);
}

function readsAsTool(name: string, before: string, after: string): boolean {
  const words = wordsOf(name);
  const [verb = ''] = words;
  const isCued = /\b(?:use|using|call|see|try|prefer|run|from|with|via|by|after|before|to|or) `?$/i.test(before);
  if (name.includes('-')) return isCued && TOOL_VERBS.has(verb);
  if (/\b(?:call|calling|invoke) `?$/i.test(before) || /^`?(?: tool\b|\(\))/.test(after)) return true;
  if (FIELD_ENDING.test(words.join(' ')) && verb !== 'get') return false;
  return (
    TOOL_VERBS.has(verb) ||
    (isCued && !/^(?:is|has|can)$/.test(verb) && (READ_VERBS.has(verb) || WRITE_VERBS.has(verb)))
  );
}

export function referenceRules(where: string, text: string, known: ReadonlySet<string>): RuleFinding[] {
  const missing = [...text.matchAll(COMPOUND_NAME)]
    .filter(({ 0: name, index }) => {
      const end = index + name.length;
      return (
        !known.has(name) && readsAsTool(name, text.slice(Math.max(0, index - 12), index), text.slice(end, end + 8))
      );
    })
    .map(([name]) => name);
  if (missing.length === 0) return [];
  return [
    {
      code: 'unknown-tool-reference',
      reason: `${where} refers to ${quoteAll(missing)}, and the agent has no such tool.`,
      fix: 'Correct the name, add the tool to the agent, or remove the mention.',
    },
  ];
}
