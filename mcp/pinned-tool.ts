import { isRecord } from '../contract/content.ts';
import type { Rule } from '../definitions/approval-rule.ts';
import { Checks, warnOnce } from '../definitions/checks.ts';
import { defaultsFor } from '../definitions/schema/compile.ts';
import type { JsonSchema } from '../definitions/schema/json-schema.ts';
import { type ToolSchema, toolSchema } from '../definitions/schema/tool-schema.ts';
import { createTool, defineTool, type Tool, type ToolOptions } from '../definitions/tool.ts';
import { callTool, type Target } from './call.ts';
import { escapeInvisible } from './escape-invisible.ts';
import { ANY_ARGUMENTS, modelName } from './options.ts';

const pickKeys = (record: Record<string, unknown>, keep: (name: string) => boolean) =>
  Object.fromEntries(Object.entries(record).filter(([name]) => keep(name)));

function withoutArguments(schema: JsonSchema, hidden: string[], checks: Checks) {
  const declared = isRecord(schema.properties) ? schema.properties : {};
  const missing = hidden.find((name) => !Object.hasOwn(declared, name));
  if (missing !== undefined) {
    checks.fail(`has no argument "${missing}" to bind. Use one of: ${JSON.stringify(Object.keys(declared))}.`);
  }
  const isShown = (name: string) => !hidden.includes(name);
  const required = Array.isArray(schema.required) && { required: schema.required.filter(isShown) };
  return { ...schema, properties: pickKeys(declared, isShown), ...required };
}

/** A bound argument that the model sends anyway, in any spelling, reaches neither an approver nor the server. */
function withOnlyDeclared({ schema, offeredSchema }: ToolSchema): ToolSchema {
  const isOffered = (name: string) => Object.hasOwn(schema.json.properties as object, name);
  const parse = (input: unknown) => schema.parse(isRecord(input) ? pickKeys(input, isOffered) : input);
  return { schema: { ...schema, parse }, offeredSchema };
}

/** The server may apply its defaults to what the call leaves out, so a rule applies if it does with or without them. */
function coveringDefaults(rule: Rule, json: JsonSchema): Rule {
  const { when } = rule;
  if (!when) return rule;
  const withDefaults = defaultsFor(json);
  return {
    ...rule,
    when: async (input, context) =>
      (await when(input, context)) !== false || (await when(withDefaults(input).value, context)) !== false,
  };
}

/** The pinned schema without the bound arguments, or why the API would refuse it. */
export function pinnedSchema({
  server,
  remote,
  options,
  pin,
}: Pick<Target, 'server' | 'remote' | 'options' | 'pin'>): ToolSchema | { problem: string } {
  const checks = new Checks(`Tool "${remote}" of MCP server "${server.name}"`);
  const hidden = Object.keys(options.bind ?? {});
  const source = hidden.length > 0 ? withoutArguments(pin.inputSchema, hidden, checks) : pin.inputSchema;
  try {
    const compiled = toolSchema(source, { strict: options.strict, foreign: true }, checks);
    return hidden.length > 0 ? withOnlyDeclared(compiled) : compiled;
  } catch (error) {
    return { problem: escapeInvisible(`${(error as Error).message} Until then the model is not offered this tool.`) };
  }
}

/** An ordinary tool, made from the pinned text alone. One with an unusable schema is offered to nobody. */
export function pinnedTool(target: Omit<Target, 'timeoutMs'>): Tool {
  const { server, remote, options, pin } = target;
  const { bind: _bind, notApplied: _notApplied, ...rest } = options;
  const definition: ToolOptions = {
    ...rest,
    untrusted: rest.untrusted ?? server.untrusted,
    name: modelName(remote, options),
    description: options.description ?? (pin.description.trim() || `The ${remote} tool of ${server.name}.`),
    run: (input, context) => callTool({ ...target, timeoutMs: tool.timeoutMs }, input, context),
  };
  const compiled = pinnedSchema(target);
  if ('problem' in compiled) warnOnce(compiled.problem);
  // An unusable tool keeps its place, so that other tools keep their names and their `sources`.
  const tool: Tool =
    'problem' in compiled
      ? defineTool({ ...definition, inputSchema: ANY_ARGUMENTS, strict: false, availableTo: () => false })
      : createTool(definition, () => compiled);
  return { ...tool, rules: tool.rules.map((rule) => coveringDefaults(rule, tool.schema.json)) };
}
