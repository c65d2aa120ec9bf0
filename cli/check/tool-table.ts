import type { LoadedAgent } from '../../definitions/catalog.ts';
import type { Tool } from '../../definitions/tool.ts';
import { approverOf, rulesOfAgent, rulesOfTool, UNTRUSTED_RESULTS } from './policy-words.ts';
import { untrustedReaching } from './untrusted-flow.ts';
import { sentencesOf } from './words.ts';

export interface ToolRow {
  name: string;
  does: string;
  effect: string;
  approvers: string;
  leftOut: string;
  rules?: string;
}

export interface ToolTable {
  agent: string;
  tools: ToolRow[];
  /** Given, here and in each row, if the agent has any rule that holds across calls. */
  rules?: string[];
}

const EXCLUDES =
  /^(?:(?:do not|don['’]t|never) (?:use|call)|not for|(?:(?:it|this tool) )?(?:does not|doesn['’]t|never|(?:cannot|can['’]t)(?! be )))\b/i;

/** The runtime's own tools count as reads, which would tell a reader nothing. */
function effectOf({ effect, answering, builtIn }: Tool): string {
  if (answering) return answering.kind === 'question' ? 'question to the user' : 'client tool';
  return builtIn ? 'built in' : effect;
}

function rowOf(tool: Tool): ToolRow {
  const { name, description, effect, rules, subAgent, availableTo } = tool;
  const sentences = sentencesOf(description).map((sentence) => sentence.replace(/\s+/g, ' '));
  const approvers = rules.map(approverOf);
  if (subAgent && effect !== 'read') approvers.push(`as agent ${subAgent.name} requires`);
  const leftOut = sentences.filter((sentence) => EXCLUDES.test(sentence));
  return {
    name,
    does: sentences.filter((sentence) => !EXCLUDES.test(sentence)).join(' '),
    effect: effectOf(tool),
    approvers: approvers.join(' and ') || 'nobody',
    leftOut: [...leftOut, ...(availableTo ? ['Not offered to every user.'] : [])].join(' '),
  };
}

const hasPolicy = ({ spends, terms, sources }: Tool): boolean =>
  spends.length > 0 ||
  terms !== undefined ||
  Object.values(sources).some((list) => list.some((source) => typeof source !== 'string'));

function toolTable(agent: LoadedAgent, isExposed: boolean): ToolTable {
  const { name, tools, serverTools = [] } = agent;
  const rules = rulesOfAgent(agent);
  const hasRules = isExposed || rules.length > 0 || tools.some(hasPolicy);
  const own = tools.map((tool) => ({ ...rowOf(tool), ...(hasRules && { rules: rulesOfTool(tool, { isExposed }) }) }));
  const runByApi = serverTools.map((tool) => ({
    name: String('name' in tool ? tool.name : tool.type),
    does: `Run by the Claude API itself (${tool.type}).`,
    effect: 'server tool',
    approvers: 'nobody',
    leftOut: '',
    ...(hasRules && { rules: tool.untrusted ? UNTRUSTED_RESULTS : '' }),
  }));
  return { agent: name, tools: [...own, ...runByApi], ...(hasRules && { rules }) };
}

export function toolTables(agents: readonly LoadedAgent[]): ToolTable[] {
  const reaching = untrustedReaching(agents, (tool) => tool.afterUntrusted !== 'refuse');
  return agents.map((agent) => toolTable(agent, !!reaching.get(agent)?.length));
}

/** Markup, HTML, entities, bare links and the table's own bar all stay text. An underscore within a word is no markup. */
const escapeMarkdown = (text: string): string =>
  text.replace(/\s+/g, ' ').replace(/[\\`*[\]<>|~&$#@]|(?<![a-z\d])_|_(?![a-z\d])|:(?=\/\/)|(?<=www)\./gi, '\\$&');

export function toMarkdown({ agent, tools, rules }: ToolTable): string {
  const line = (cells: string[]) => `| ${cells.map(escapeMarkdown).join(' | ')} |`;
  const headings = ['Tool', 'What it does', 'Effect', 'Who approves', 'Left out', ...(rules ? ['Other rules'] : [])];
  const cellsOf = (row: ToolRow) => [row.name, row.does, row.effect, row.approvers, row.leftOut, row.rules ?? ''];
  const table = [
    line(headings),
    `|${'---|'.repeat(headings.length)}`,
    ...tools.map((row) => line(cellsOf(row).slice(0, headings.length))),
  ];
  const paragraphs = [
    `## ${escapeMarkdown(agent)}`,
    tools.length > 0 ? table.join('\n') : 'This agent has no tools.',
    (rules ?? []).map((rule) => `- ${escapeMarkdown(rule)}`).join('\n'),
  ];
  return paragraphs.filter(Boolean).join('\n\n');
}
