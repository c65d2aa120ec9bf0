import { defineAgent, defineTool } from 'steadyhand';
import { z } from 'zod';

export const tool = (name, options = {}) =>
  defineTool({
    name,
    description: `The ${name} tool.`,
    inputSchema: z.looseObject({}),
    effect: 'read',
    retry: { maximumAttempts: 3, initialInterval: 10 },
    run: () => `${name} done`,
    ...options,
  });

export const agent = (tools = [], options = {}) =>
  defineAgent({
    name: 'helper',
    model: 'claude-sonnet-5-6',
    system: 'You help.',
    tools,
    retry: { initialInterval: 10, maximumInterval: 50 },
    ...options,
  });

/** Every tool result in a list of messages, in order. */
export const resultsOf = (messages) =>
  messages
    .flatMap(({ content }) => (Array.isArray(content) ? content : []))
    .filter(({ type }) => type === 'tool_result');

export const finance = (id = 'e-1') => ({ id, roles: ['finance'] });

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

/** Every string and payload in a history or description, as text. */
export const decoded = (value) =>
  value instanceof Uint8Array
    ? Buffer.from(value).toString()
    : typeof value === 'object' && value
      ? Object.values(value).map(decoded).join(' ')
      : String(value);

export const textOf = (content) => (typeof content === 'string' ? content : content.map(({ text }) => text).join(''));
