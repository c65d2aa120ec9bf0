import type { Duration } from '@temporalio/common';
import type { z } from 'zod';
import { Checks } from '../checks.ts';
import { valueSchema } from '../schema/compile.ts';
import type { JsonSchema } from '../schema/json-schema.ts';
import { toolSchema } from '../schema/tool-schema.ts';
import { createTool, type Tool, type ToolOptions } from '../tool.ts';
import { waitFor, waitMs } from '../wait-for.ts';

const AS_ANY_TOOL = [
  'name',
  'description',
  'approval',
  'afterUntrusted',
  'availableTo',
  'resultLimit',
  'waive',
] as const;

type AnySchema = z.ZodType | JsonSchema;

export interface ClientToolOptions<Name extends string = string, InputSchema = AnySchema, ResultSchema = AnySchema>
  extends Pick<ToolOptions, (typeof AS_ANY_TOOL)[number]> {
  name: Name;
  inputSchema: InputSchema;
  /** A result that does not fit is refused, and the call goes on waiting. */
  resultSchema: ResultSchema;
  /** Default: 10 minutes, as the page may have been closed. */
  expiresIn?: Duration;
}

/** A tool that runs in the user's browser. Any script there can write its result, so that is untrusted. */
export function clientTool<const Name extends string, InputSchema extends AnySchema, ResultSchema extends AnySchema>(
  options: ClientToolOptions<Name, InputSchema, ResultSchema>,
): Tool<Name, z.input<InputSchema>, z.output<ResultSchema>>;
export function clientTool(options: ClientToolOptions): Tool {
  const checks = new Checks(`Tool ${JSON.stringify(options?.name ?? '')}`);
  checks.keys(options, [...AS_ANY_TOOL, 'inputSchema', 'resultSchema', 'expiresIn']);
  const { inputSchema, resultSchema, expiresIn: given = '10 minutes', ...rest } = options;
  const expiresIn = waitMs(checks, 'expiresIn', given);
  const result = valueSchema(resultSchema, 'resultSchema', checks);
  const tool = createTool({ ...rest, effect: 'read', untrusted: true, run: () => waitFor({ expiresIn }) }, (own) =>
    toolSchema(inputSchema, {}, own),
  );
  return { ...tool, answering: { kind: 'client_tool', check: (value) => result.parse(value) } };
}
