import { isRecord } from '../contract/content.ts';
import { Checks } from '../definitions/checks.ts';
import type { JsonSchema } from '../definitions/schema.ts';
import { defineTool, type Tool } from '../definitions/tool.ts';
import { callTool, type Target } from './call.ts';
import { modelName } from './options.ts';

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

/** An ordinary tool, made from the pinned text alone. */
export function pinnedTool(target: Omit<Target, 'timeoutMs'>): Tool {
  const { server, remote, options, pin } = target;
  const { bind = {}, notApplied: _notApplied, ...rest } = options;
  const checks = new Checks(`Tool "${remote}" of MCP server "${server.name}"`);
  const hidden = Object.keys(bind);
  const narrowed = hidden.length > 0 ? withoutArguments(pin.inputSchema, hidden, checks) : undefined;
  const tool: Tool = defineTool({
    ...rest,
    name: modelName(remote, options),
    description: options.description ?? (pin.description.trim() || `The ${remote} tool of ${server.name}.`),
    inputSchema: narrowed ?? pin.inputSchema,
    run: (input, context) => callTool({ ...target, timeoutMs: tool.timeoutMs }, input, context),
  });
  if (!narrowed) return tool;
  // A bound argument that the model sends anyway, in any spelling, reaches neither an approver nor the server.
  const isOffered = (name: string) => Object.hasOwn(narrowed.properties, name);
  const parse = (input: unknown) => tool.schema.parse(isRecord(input) ? pickKeys(input, isOffered) : input);
  return { ...tool, schema: { ...tool.schema, parse } };
}
