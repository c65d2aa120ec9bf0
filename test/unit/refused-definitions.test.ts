import { agentTool } from 'steadyhand';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { agent, tool } from '../support/agents.ts';

test('an output schema that is not an object is refused with the fix', () => {
  expect(() => agent([], { output: z.array(z.string()) })).toThrow(/output whose top level is not a plain object/);
});

test('a record, which the API would only let be empty, is refused in an output and in a strict tool', () => {
  const schema = z.object({ rows: z.array(z.object({ totals: z.record(z.string(), z.int()).nullable() })) });
  expect(() => agent([], { output: schema })).toThrow(/"rows.totals" .* always be empty/);
  expect(() => tool('sum', { strict: true, inputSchema: schema })).toThrow(/"rows.totals" .* always be empty/);
  const open = { type: 'object', properties: { filter: { type: 'object' } } };
  expect(() => tool('sum', { strict: true, inputSchema: open })).toThrow('"filter"');
  for (const inputSchema of [z.object({}), { type: 'object' }]) tool('ping', { strict: true, inputSchema });
});

test('a sub-agent cannot run in the background', () => {
  expect(() =>
    agentTool({ agent: agent(), description: 'Helps.', approval: { by: 'user', background: true } }),
  ).toThrow(/Remove approval.background/);
});
