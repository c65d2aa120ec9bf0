// The model of `steadyhand dev` when there is no key. It makes the calls that the user types, and shows their results.
import { type Block, blocksOf, type Content, isRecord, textOf } from '../../contract/content.ts';
import { RUNTIME } from '../../contract/sentences.ts';
import { cut } from '../../contract/sizes.ts';
import type { JsonSchema } from '../../definitions/schema/json-schema.ts';
import { call, type Outcome, reply, type ScriptedRequest } from '../../testing/script.ts';
import { sampleOf } from './sample.ts';

interface Offered {
  name: string;
  input_schema: JsonSchema;
}

type Typed = { tool: Offered; input: object } | { tool: Offered; problem: string };

const LABEL = '[Scripted model, not Claude]';
const SHOWN_CHARACTERS = 2_000;
/** A name, with whatever people put around it, and then perhaps the start of its arguments. */
const COMMAND = /^[\s`>*]*(?:(?:call|run) +)?\/?([\w-]+)[\s`:(]*(\{.*|[\s`).]*)$/i;

const usage = ({ name, input_schema }: Offered): string => `${name} ${JSON.stringify(sampleOf(input_schema))}`;

function help(tools: Offered[]): string {
  if (tools.length === 0) return 'This agent has no tools that I can call.';
  return `To call a tool, send its name and its arguments as JSON, one call a line:\n\n${tools.map(usage).join('\n')}`;
}

function parseArguments(text: string): object | undefined {
  const json = text.slice(0, text.lastIndexOf('}') + 1);
  // A phone's keyboard curls the quotes, and programmers type JavaScript.
  const repaired = json.replace(/[“”‘’']/g, '"').replace(/([{,]\s*)(\w+)\s*:/g, '$1"$2":');
  for (const candidate of [json, repaired]) {
    try {
      return JSON.parse(candidate);
    } catch {}
  }
  return undefined;
}

/** The calls in a message. Each begins a line, and its arguments can go on over the next ones. */
function typedCalls(message: string, tools: Offered[]): Typed[] {
  const found: { tool: Offered; text: string }[] = [];
  for (const line of message.split(/\r\n?|\n/)) {
    const [, name = '', text = ''] = COMMAND.exec(line) ?? [];
    const tool =
      tools.find((one) => one.name === name) ?? tools.find((one) => one.name.toLowerCase() === name.toLowerCase());
    const last = found.at(-1);
    if (tool) found.push({ tool, text: text.startsWith('{') ? text : '' });
    else if (last && (last.text || line.trimStart().startsWith('{'))) last.text += `\n${line}`;
  }
  return found.map(({ tool, text }) => {
    const { required } = tool.input_schema;
    if (!text)
      return Array.isArray(required) && required.length > 0
        ? { tool, problem: 'needs arguments' }
        : { tool, input: {} };
    const input = parseArguments(text);
    return input ? { tool, input } : { tool, problem: 'has arguments that are not JSON' };
  });
}

function resultLine({ tool_use_id, is_error, content = '' }: Block, calls: Block[]): string {
  const name = calls.find(({ id }) => id === tool_use_id)?.name;
  const text = textOf(content as Content) || '(no text)';
  return `${name} ${is_error ? 'failed' : 'returned'}: ${cut(text, SHOWN_CHARACTERS)}${text.length > SHOWN_CHARACTERS ? '…' : ''}`;
}

function contentFor(request: ScriptedRequest): string | Block[] {
  const tools = (request.tools ?? []).filter((tool) => 'input_schema' in tool) as Offered[];
  const messages = request.messages.map(({ role, content }) => ({ role, blocks: blocksOf(content as Content) }));
  const lastReply = messages.findLastIndex(({ role }) => role === 'assistant');
  const unread = messages.slice(lastReply + 1).flatMap(({ blocks }) => blocks);
  const texts = unread.flatMap((block) => (block.type === 'text' ? [String(block.text)] : []));
  const said = texts.filter((text) => !text.startsWith(RUNTIME));

  const typed = request.tool_choice?.type === 'none' ? [] : said.flatMap((text) => typedCalls(text, tools));
  const problems = typed.flatMap((one) =>
    'problem' in one ? `${one.tool.name} ${one.problem}. Try:\n\n${usage(one.tool)}` : [],
  );
  if (problems.length > 0) return ['I called nothing.', ...problems].join('\n\n');
  if (typed.length > 0)
    return typed.flatMap((one) => ('input' in one ? (call(one.tool.name, one.input) as Block) : []));

  const results = unread.filter(({ type }) => type === 'tool_result');
  const notices = texts.filter((text) => text.startsWith(RUNTIME));
  const news = [
    ...results.map((result) => resultLine(result, messages[lastReply]?.blocks ?? [])),
    ...notices.map((text) => `I was told:${cut(text.slice(RUNTIME.length), SHOWN_CHARACTERS)}`),
  ];
  if (said.length === 0 && news.length > 0) return news.join('\n\n');
  const intro = 'I do not understand words. For Claude, put ANTHROPIC_API_KEY in .env, and do not give --scripted.';
  return [intro, ...news, help(tools)].join('\n\n');
}

export function scriptedReply(request: ScriptedRequest): Outcome {
  const content = contentFor(request);
  // No tokens, so that no made-up cost reaches a budget or the record.
  const free = { usage: { input_tokens: 0, output_tokens: 0 } };
  if (typeof content !== 'string') return reply({ content, ...free });
  const format = request.output_config?.format?.schema;
  const text = isRecord(format) ? JSON.stringify(sampleOf(format, LABEL)) : `${LABEL} ${content}`;
  return reply({ content: text, ...free });
}
