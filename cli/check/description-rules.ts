import type { Tool } from '../../definitions/tool.ts';
import type { RuleFinding } from './finding.ts';
import { READ_VERBS, sentencesOf, WRITE_VERBS, wordSet, wordsOf } from './words.ts';

const SAYS_WHEN =
  /\b(?:use[ds]?|useful|call|ask)(?: (?:this|it|the|tool|only|first|once))*,? (?:when|whenever|for|to|if|before|after|first|once|at|as|instead)\b|\bwhen(?:ever)? (?:the|a|an|you|they|someone|asked)\b|\bonly (?:\w+ )?(?:if|when|after|for)\b|\bif (?:the (?:user|customer|patient)|you need)\b|\bwhen to use\b/i;
const SAYS_RESULT =
  /\b(?:returns|returning|will return|gives|yields|outputs|(?:answers|responds|replies) with|(?:result|response|output) (?:is|has|holds|lists|says|contains|includes))\b|(?:^|[.,] |and )return\b/i;
/** "List all airports and their cities" needs no second sentence on its result. */
const NAMES_RESULT = /^(?:lists? .+ (?:and|with) (?:their|its|each)\b|(?:calculate|compute|count)s? the\b)/i;

const FILLER = wordSet('tool func function fn helper util utils handler wrapper misc stuff thing temp tmp foo');
const GENERIC = wordSet(`
  do run execute exec handle process perform manage call invoke get set fetch update data info action api request
  task item it my the new test main query`);
const STOP_WORDS = wordSet('a an the of for to in on by and or with from its their this that s');
const SYNONYMS = new Map(
  [
    'get fetch read show view retrieve lookup',
    'search find query list',
    'create add make',
    'delete remove',
    'update edit change modify set',
  ]
    .map((group) => group.split(' '))
    .flatMap((group) => group.map((word) => [word, group[0]] as const)),
);
const MIN_SIMILARITY = 0.75;

function isVague(name: string): boolean {
  const words = wordsOf(name);
  const [first = ''] = words;
  const isNumbered = /(?:[a-z]{4}[_-]?|[_-]v)\d$/i.test(name) || /[a-z]V\d$/.test(name);
  const isPadded = words.some((word) => FILLER.has(word)) && !READ_VERBS.has(first) && !WRITE_VERBS.has(first);
  return (
    isNumbered ||
    isPadded ||
    words.every((word) => name.length < 3 || /^\d/.test(word) || GENERIC.has(word) || FILLER.has(word))
  );
}

export function descriptionRules({ name, description }: Tool): RuleFinding[] {
  const findings: RuleFinding[] = [];
  const text = description.replace(/\s+/g, ' ').trim();
  if (isVague(name)) {
    findings.push({
      code: 'vague-name',
      reason: 'The name does not say what the tool does.',
      fix: 'Use a verb and what it acts on, such as refund_order.',
    });
  }
  const saysWhen = SAYS_WHEN.test(text.replace(/\b(?:do not|don['’]t|never) (?:use|call)\b/gi, ''));
  const saysResult = SAYS_RESULT.test(text) || NAMES_RESULT.test(text);
  const gaps = [
    ...(saysWhen ? [] : [{ topic: 'when to use the tool', opening: 'Use when …' }]),
    ...(saysResult ? [] : [{ topic: 'what it returns', opening: 'Returns …' }]),
  ];
  if (gaps.length > 0) {
    findings.push({
      code: 'incomplete-description',
      reason: `The description does not say ${gaps.map(({ topic }) => topic).join(', or ')}.`,
      fix: `Add ${gaps.map(({ opening }) => `"${opening}"`).join(' and ')}.`,
    });
  }
  return findings;
}

function meaningOf(text: string): Set<string> {
  const words = wordsOf(text).map((word) => word.replace(/(?<=ch)es$|s$/, ''));
  return new Set(words.filter((word) => word && !STOP_WORDS.has(word)).map((word) => SYNONYMS.get(word) ?? word));
}

function alike(one: Set<string>, other: Set<string>, share: number): boolean {
  const shared = [...one].filter((word) => other.has(word)).length;
  return shared > 0 && shared / (one.size + other.size - shared) >= share;
}

const mentions = (tool: Tool, other: Tool): boolean => tool.description.split(/[^\w-]+/).includes(other.name);

/** For each tool that has any, the earlier tools that it could be mistaken for. */
export function overlaps(tools: readonly Tool[]): Map<Tool, Tool[]> {
  const read = tools.map((tool) => ({
    tool,
    name: meaningOf(tool.name),
    purpose: meaningOf(sentencesOf(tool.description)[0] ?? ''),
  }));
  const found = new Map<Tool, Tool[]>();
  for (const [index, { tool, name, purpose }] of read.entries()) {
    const similar = read
      .slice(0, index)
      .filter((other) => (other.tool.effect === 'read') === (tool.effect === 'read'))
      .filter((other) => alike(name, other.name, 1) || alike(purpose, other.purpose, MIN_SIMILARITY))
      .map((other) => other.tool)
      .filter((other) => !mentions(tool, other) && !mentions(other, tool));
    if (similar.length > 0) found.set(tool, similar);
  }
  return found;
}
