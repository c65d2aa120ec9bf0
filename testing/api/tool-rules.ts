import { everyBlock, type Fields, fieldsOf, isFields, listOf } from '../../contract/api/wire.ts';
import { schemaProblems, strictLimitProblems, strictSchemaProblems } from './schema-rules.ts';

const TOOL_NAME = /^[a-zA-Z0-9_-]{1,128}$/;
const MAX_STRICT_TOOLS = 20;
const PROPERTY_NAME = /^[a-zA-Z0-9_.-]{1,64}$/;

/** What is wrong with a request's tools and schemas. */
export function* toolProblems(request: Fields): Generator<string> {
  const tools = listOf(request.tools);
  const names = new Set<unknown>();
  for (const [index, tool] of tools.entries()) {
    if (tool.name !== undefined && names.has(tool.name)) yield 'tools: Tool names must be unique.';
    names.add(tool.name);
    if ((tool.type ?? 'custom') === 'custom') yield* customToolProblems(tool, `tools.${index}.custom`);
  }
  if (tools.filter((tool) => tool.strict).length > MAX_STRICT_TOOLS) {
    yield `tools: Too many strict tools. The maximum is ${MAX_STRICT_TOOLS}.`;
  }
  const output = fieldsOf(fieldsOf(request.output_config).format).schema;
  yield* strictSchemaProblems(output, 'output_config.format.schema');
  const enforced = tools.filter((tool) => tool.strict && !tool.defer_loading).map((tool) => tool.input_schema);
  yield* strictLimitProblems([...enforced, output]);

  const choice = fieldsOf(request.tool_choice);
  if (choice.type === 'tool' && !names.has(choice.name)) yield `Tool '${choice.name}' not found in provided tools`;

  const canWait = tools.some((tool) => tool.type === 'wait_20261101');
  for (const { block, path } of everyBlock(request.messages)) {
    if (block.type !== 'tool_result') continue;
    if (tools.length === 0) yield 'Requests which include `tool_use` or `tool_result` blocks must define `tools`.';
    if (block.status === 'running' && !canWait) yield `${path}: \`status: "running"\` needs the \`wait_20261101\` tool`;
  }
}

function* customToolProblems(tool: Fields, at: string): Generator<string> {
  const { name, input_schema: schema, strict } = tool;
  if (typeof name !== 'string' || !TOOL_NAME.test(name)) {
    yield `${at}.name: String should match pattern '${TOOL_NAME.source}'`;
  }
  if (!isFields(schema)) yield `${at}.input_schema: Field required`;
  else if (schema.type === undefined) yield `${at}.input_schema.type: Field required`;
  else if (schema.type !== 'object') yield `${at}.input_schema.type: Input should be 'object'`;
  else if (schema.oneOf || schema.allOf || schema.anyOf) {
    yield `${at}.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level`;
  }
  if (Object.keys(fieldsOf(fieldsOf(schema).properties)).some((key) => !PROPERTY_NAME.test(key))) {
    yield `${at}.input_schema.properties: Property keys should match pattern '${PROPERTY_NAME.source}'`;
  }
  if (isFields(schema)) yield* schemaProblems(schema, listOf(tool.input_examples), at);
  if (strict) yield* strictSchemaProblems(schema, at);
}
