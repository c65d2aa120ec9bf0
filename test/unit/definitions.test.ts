import { defineAgent, defineConfig, defineTool, SteadyhandError, ToolError, webhookNotifier } from 'steadyhand';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { agent, tool } from '../support/agents.ts';

const union = z.discriminatedUnion('kind', [z.object({ kind: z.literal('a') }), z.object({ kind: z.literal('b') })]);

test('a tool without an effect is told the three to choose from', () => {
  expect(() =>
    defineTool({ name: 'refund_order', description: 'Refund.', inputSchema: z.object({}), run() {} }),
  ).toThrow('Tool "refund_order" has no effect. Set effect to "read", "idempotent-write" or "write".');
});

test.each([
  [{ inputSchema: union }, /top level is not a plain object/],
  [{ inputSchema: z.object({ on: z.date() }) }, /cannot be sent to the model.*z\.iso\.datetime/],
  [{ inputSchema: z.string() }, /top level/],
  [{ inputSchema: { type: 'object', properties: { a: { type: 'nonsense' } } } }, /cannot be sent/],
  [{ inputSchema: undefined }, /no usable inputSchema/],
  [{ description: ' ' }, /no description/],
  [{ effect: 'Write' }, /unknown effect "Write"/],
  [{ run: undefined }, /no run function/],
  [{ timeout: 'soon' }, /invalid timeout/],
  [{ timeout: 0 }, /invalid timeout/],
  [{ retry: { maximumAttempts: 0 } }, /invalid retry\.maximumAttempts/],
  [{ retry: { maximumAttempts: Number.POSITIVE_INFINITY } }, /invalid retry\.maximumAttempts/],
  [{ aproval: { by: 'user' } }, /unknown option "aproval"/],
  [{ approval: {} }, /does not say who approves/],
  [{ approval: { by: 'finance' } }, /does not say who approves/],
  [{ approval: { by: { role: 'finance', count: 0 } } }, /approval\.by\.count/],
  [{ approval: { by: 'user', expires: '1h' } }, /unknown option "approval\.expires"/],
  [{ approval: { by: 'user', when: true } }, /invalid approval\.when/],
  [{ reconcile: () => ({ status: 'unknown' }) }, /is a read, but has reconcile/],
  [{ inputSchema: z.object({ pin: z.string() }), secret: ['pim'] }, /no argument "pim"/],
  [{ inputSchema: z.object({ id: z.string() }), sources: { id: [] } }, /names no source/],
])('a bad tool definition names the tool and the fix: %#', (options, message) => {
  expect(() => tool('pay', options)).toThrow(message);
  expect(() => tool('pay', options)).toThrow(
    expect.objectContaining({ code: 'invalid_definition', message: expect.stringContaining('Tool "pay"') }),
  );
});

test.each([
  [[tool('a'), tool('a')], {}, /two tools named "a"/],
  [[{ name: 'a' }], {}, /not a tool/],
  [[tool('a', { inputSchema: z.object({ id: z.string() }), sources: { id: ['b'] } })], {}, /no tool "b"/],
  [[], { model: 'house-model', limits: { dollars: 1 } }, /"house-model" has no known price/],
  [[], { fallbackModel: 'house-model', limits: { conversation: { dollars: 1 } } }, /no known price/],
  [[], { limits: { round: 3 } }, /unknown option "limits\.round"/],
  [[], { limits: { rounds: 0 } }, /invalid limits\.rounds/],
  [[], { request: { temperature: 0 } }, /no longer accepts/],
  [[], { request: { tool_choice: { type: 'any' } } }, /Steadyhand manages/],
])('a bad agent definition names the agent and the fix: %#', (tools, options, message) => {
  expect(() => agent(tools, options)).toThrow(message);
  expect(() => agent(tools, options)).toThrow('Agent "helper"');
});

test('a dollar cap works with a price of your own, and with any spelling of a listed model', () => {
  const limits = { dollars: 1 };
  expect(agent([], { model: 'house', limits, prices: { house: { input: 1, output: 2 } } }).name).toBe('helper');
  for (const model of ['global.anthropic.claude-opus-5-6', 'claude-haiku-4-5-20251001', 'claude-opus-5@20260801']) {
    expect(defineAgent({ name: 'a', model, limits }).model).toBe(model);
  }
});

test('a config needs agents with distinct names, and a webhook needs a URL and a secret', () => {
  expect(() => defineConfig({ agents: [] })).toThrow(SteadyhandError);
  expect(() => defineConfig({ agents: [agent(), agent()] })).toThrow(/two agents named "helper"/);
  expect(() => webhookNotifier({ url: 'mailto:a@b', secret: 'x'.repeat(20) })).toThrow(/invalid url/);
  expect(() => webhookNotifier({ url: 'http://127.0.0.1/', secret: undefined })).toThrow(/needs a secret/);
});

test('a ToolError promises "not applied" only when it says exactly that', () => {
  class NotFound extends ToolError {}
  expect(new ToolError('No.').outcome).toBe('not_applied');
  expect(new ToolError('Hm.', { outcome: 'unkown' }).outcome).toBe('unknown');
  expect([new NotFound('x') instanceof ToolError, new ToolError('x') instanceof NotFound]).toEqual([true, false]);
});
