import type Anthropic from '@anthropic-ai/sdk';
import { isRecord } from '../contract/content.ts';
import type { Checks } from './checks.ts';
import { validatorFor } from './schema/compile.ts';
import type { JsonSchema } from './schema/json-schema.ts';

/** Options of a tool that go to the API with its definition. */
export interface ApiToolOptions {
  /**
   * Have the API hold the model to the schema. Rules that it cannot enforce, such as a maximum, are checked before
   * `run`.
   */
  strict?: boolean;
  /**
   * Keep the tool out of the prompt until the model searches for it. The API's search tool is added, unless
   * `serverTools` has one.
   */
  deferLoading?: boolean;
  /** Who may call it: the model (`direct`), or code that the model runs in one of the agent's `serverTools`. */
  allowedCallers?: Readonly<Anthropic.Beta.BetaTool['allowed_callers']>;
  /** Sample arguments for the model to read. Each must fit the schema. */
  inputExamples?: readonly Record<string, unknown>[];
  /** Have the API stream the arguments without buffering them. The tool still runs only once they are whole. */
  eagerInputStreaming?: boolean;
}

export const API_TOOL_OPTIONS = ['strict', 'deferLoading', 'allowedCallers', 'inputExamples', 'eagerInputStreaming'];

/** Tools whose schema the API knows, but whose calls it leaves to its client. */
const RUN_BY_CLIENT = /^(?:bash|memory|text_editor|computer|browser|wait|custom)(?:_|$)/;

/** The fields of a tool's definition in a request, besides its name, description and schema. */
export const apiFieldsOf = (tool: ApiToolOptions) => ({
  ...(tool.strict && { strict: true }),
  ...(tool.deferLoading && { defer_loading: true }),
  ...(tool.allowedCallers && { allowed_callers: tool.allowedCallers }),
  ...(tool.inputExamples?.length && { input_examples: tool.inputExamples }),
  ...(tool.eagerInputStreaming !== undefined && { eager_input_streaming: tool.eagerInputStreaming }),
});

export function checkApiOptions(options: ApiToolOptions, schema: JsonSchema, checks: Checks): void {
  const { allowedCallers = ['direct'], inputExamples = [], eagerInputStreaming = false } = options;
  const isCaller = (caller: unknown) => /^(?:direct|code_execution_\d{8})$/.test(String(caller));
  if (!Array.isArray(allowedCallers) || allowedCallers.length === 0 || !allowedCallers.every(isCaller)) {
    checks.fail('has invalid allowedCallers. List "direct", a type such as "code_execution_20260120", or both.');
  }
  if (typeof eagerInputStreaming !== 'boolean') checks.fail('has an invalid eagerInputStreaming. Use true or false.');
  if (!Array.isArray(inputExamples)) checks.fail('has invalid inputExamples. Give a list of sample arguments.');
  for (const [index, example] of inputExamples.entries()) {
    const problem = validatorFor(schema)(example);
    if (problem) checks.fail(`has inputExamples[${index}], which does not fit its schema: ${problem}. Correct it.`);
  }
}

export function checkServerTools(serverTools: unknown, checks: Checks): void {
  if (!Array.isArray(serverTools) || !serverTools.every(isRecord)) {
    checks.fail('has invalid serverTools. Give a list such as [{ type: "web_search_20250305", name: "web_search" }].');
  }
  if (serverTools.some(({ untrusted = false }) => typeof untrusted !== 'boolean')) {
    checks.fail('has an invalid untrusted in serverTools. Use true or false.');
  }
  const found = serverTools.find(({ type }) => RUN_BY_CLIENT.test(String(type ?? 'custom')));
  if (!found) return;
  checks.fail(
    `has ${JSON.stringify(found.type ?? found.name)} in serverTools, but the API does not run that tool: it asks your side to. Write it with defineTool, and put it in tools.`,
  );
}

/** A tool that only code may call is out of the model's reach unless the agent can run code. */
export function checkCallers(
  tools: readonly (ApiToolOptions & { name: string })[],
  serverTools: readonly { type?: string | null }[],
  checks: Checks,
): void {
  if (serverTools.some(({ type }) => type?.startsWith('code_execution'))) return;
  for (const { name, allowedCallers = [] } of tools) {
    const type = allowedCallers.find((caller) => caller !== 'direct');
    if (!type) continue;
    checks.fail(
      `lets code call "${name}", but runs no code. Add { type: "${type}", name: "code_execution" } to serverTools.`,
    );
  }
}
