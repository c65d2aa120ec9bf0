import { describeTenant } from '../../contract/approvals.ts';
import type { Rule } from '../../definitions/approval-rule.ts';
import type { LoadedAgent } from '../../definitions/catalog.ts';
import type { Tool } from '../../definitions/tool.ts';
import { sentencesOf } from './words.ts';

export interface ToolRow {
  name: string;
  does: string;
  effect: string;
  approvers: string;
  leftOut: string;
}

export interface ToolTable {
  agent: string;
  tools: ToolRow[];
}

const EXCLUDES =
  /^(?:(?:do not|don['’]t|never) (?:use|call)|not for|(?:(?:it|this tool) )?(?:does not|doesn['’]t|never|(?:cannot|can['’]t)(?! be )))\b/i;

function approverOf({ need, when }: Rule): string {
  const who =
    need === 'user'
      ? 'the user'
      : `${need.count > 1 ? `${need.count} people with ` : ''}role ${need.role}${describeTenant(need)}`;
  return when ? `${who} (some calls)` : who;
}

function rowOf({ name, description, effect, rules, subAgent, availableTo }: Tool): ToolRow {
  const sentences = sentencesOf(description).map((sentence) => sentence.replace(/\s+/g, ' '));
  const approvers = rules.map(approverOf);
  if (subAgent && effect !== 'read') approvers.push(`as agent ${subAgent.name} requires`);
  const leftOut = sentences.filter((sentence) => EXCLUDES.test(sentence));
  return {
    name,
    does: sentences.filter((sentence) => !EXCLUDES.test(sentence)).join(' '),
    effect,
    approvers: approvers.join(' and ') || 'nobody',
    leftOut: [...leftOut, ...(availableTo ? ['Not offered to every user.'] : [])].join(' '),
  };
}

export function toolTable({ name, tools, serverTools = [] }: LoadedAgent): ToolTable {
  const runByApi = serverTools.map((tool) => ({
    name: String('name' in tool ? tool.name : tool.type),
    does: `Run by the Claude API itself (${tool.type}).`,
    effect: 'server tool',
    approvers: 'nobody',
    leftOut: '',
  }));
  return { agent: name, tools: [...tools.map(rowOf), ...runByApi] };
}

/** Markup, HTML, entities, bare links and the table's own bar all stay text. An underscore within a word is no markup. */
const escapeMarkdown = (text: string): string =>
  text.replace(/\s+/g, ' ').replace(/[\\`*[\]<>|~&$#@]|(?<![a-z\d])_|_(?![a-z\d])|:(?=\/\/)|(?<=www)\./gi, '\\$&');

export function toMarkdown({ agent, tools }: ToolTable): string {
  const line = (cells: string[]) => `| ${cells.map(escapeMarkdown).join(' | ')} |`;
  const table = [
    line(['Tool', 'What it does', 'Effect', 'Who approves', 'Left out']),
    '|---|---|---|---|---|',
    ...tools.map(({ name, does, effect, approvers, leftOut }) => line([name, does, effect, approvers, leftOut])),
  ];
  return `## ${escapeMarkdown(agent)}\n\n${tools.length > 0 ? table.join('\n') : 'This agent has no tools.'}`;
}
