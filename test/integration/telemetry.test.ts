import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { defineGuard, ToolError } from 'steadyhand';
import { call, reply, testAgent } from 'steadyhand/testing';
import { expect, test } from 'vitest';
import { agent, collect, finance, tool } from '../support/agents.ts';

const listen = async (server) => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `127.0.0.1:${server.address().port}`;
};

const guard = defineGuard({
  name: 'strict',
  message: ({ text }) => (text === 'Abuse' ? { block: 'No.' } : undefined),
  call: () => ({ block: 'private reason' }),
});
const guarded = agent([tool('look')], { name: 'guarded', guards: [guard] });

test('one turn, across a restart, exports one trace without content and counts everything once', async () => {
  const spans = [];
  const collector = createServer(async (request, response) => {
    spans.push(
      ...(await json(request)).resourceSpans.flatMap((resource) => resource.scopeSpans.flatMap((scope) => scope.spans)),
    );
    response.end('{}');
  });
  const exporter = new OTLPTraceExporter({ url: `http://${await listen(collector)}/v1/traces` });
  const provider = new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(exporter)] });
  provider.register();
  const probe = createServer();
  const bindAddress = await listen(probe);
  await once(probe.close(), 'close');
  Runtime.install({
    logger: new DefaultLogger('ERROR'),
    telemetryOptions: { metrics: { prometheus: { bindAddress } } },
  });

  const tools = [
    tool('look', { run: () => 'private result' }),
    tool('pay', {
      effect: 'write',
      approval: { by: { role: 'finance' } },
      run: () => Promise.reject(new ToolError('private error', { outcome: 'unknown' })),
    }),
  ];
  const using = (content, cached) =>
    reply({ content, usage: { input_tokens: 100, output_tokens: 10, cache_read_input_tokens: cached } });
  await using env = await testAgent(agent(tools, { system: 'private prompt' }), {
    script: [
      using([call('look', { q: 'private argument' }), call('pay'), call('made_up')], 0),
      using('private answer', 1000),
    ],
  });
  // The runtime, and its counters, would otherwise end with its only worker.
  await using other = await testAgent(guarded, { script: [[call('look'), call('made_up')], 'Done'] });
  const chat = await env.start({ user: { id: 'private user' } });
  const turn = await chat.send('private message');
  const [approval] = await env.waitForApprovals(chat);
  await expect
    .poll(() => collect(chat.audit()))
    .toContainEqual(expect.objectContaining({ tool: 'look', outcome: 'ok' }));
  await env.restartWorker();
  await env.client.approvals.decide(approval.id, { verdict: 'approve', approver: finance() });
  await turn.result();

  const scrape = async () => (await fetch(`http://${bindAddress}/metrics`)).text();
  let scraped = await scrape();
  const metric = (name, labels = {}) =>
    scraped
      .split('\n')
      .filter(
        (line) =>
          line.startsWith(`steadyhand_${name}{`) &&
          Object.entries(labels).every(([label, value]) => line.includes(`${label}="${value}"`)),
      )
      .map((line) => Number(line.split(' ').at(-1)));
  expect({
    input: metric('tokens', { kind: 'input', agent: 'helper', model: 'claude-sonnet-5-6' }),
    cached: metric('tokens', { kind: 'cache_read' }),
    cost: metric('cost_microdollars'),
    hits: metric('model_replies', { cache: 'hit' }),
    ok: metric('calls', { tool: 'look', outcome: 'ok' }),
    madeUp: metric('calls', { tool: '(undeclared)', outcome: 'rejected' }),
    unknown: metric('unknown_writes', { tool: 'pay' }),
    waits: metric('approval_wait_seconds_count', { outcome: 'approved' }),
    turns: metric('turns', { status: 'answered' }),
  }).toEqual({
    input: [200],
    cached: [1000],
    cost: [700],
    hits: [1],
    ok: [1],
    madeUp: [1],
    unknown: [1],
    waits: [1],
    turns: [1],
  });
  expect(scraped).not.toMatch(/private|made_up/);

  await provider.shutdown();
  collector.close().closeAllConnections();
  const attributes = (span) =>
    Object.fromEntries(span.attributes.map(({ key, value }) => [key, Object.values(value)[0]]));
  const doing = (operation) => spans.filter((span) => attributes(span)['gen_ai.operation.name'] === operation);
  const parentOf = (span) => spans.find(({ spanId }) => spanId === span.parentSpanId)?.name;
  expect(new Set(spans.map(({ traceId }) => traceId)).size).toBe(1);
  expect(doing('invoke_agent').map((span) => [span.name, parentOf(span), attributes(span)])).toMatchObject([
    [
      'invoke_agent helper',
      'steadyhand.send',
      { 'gen_ai.conversation.id': chat.id, 'gen_ai.usage.input_tokens': 1200, 'steadyhand.turn.id': turn.id },
    ],
  ]);
  expect(doing('chat').map((span) => [parentOf(span), attributes(span)['gen_ai.usage.output_tokens']])).toEqual(
    Array(2).fill(['steadyhand.model', 10]),
  );
  expect(doing('execute_tool').map((span) => [span.name, attributes(span)['error.type']])).toEqual([
    ['execute_tool look', undefined],
    ['execute_tool pay', 'OutcomeUnknown'],
  ]);
  expect(JSON.stringify(spans)).not.toContain('private');

  expect(metric('policy_actions')).toEqual([]);
  await Promise.all([other.ask('Look'), other.ask('Abuse')]);
  scraped = await scrape();
  const byGuard = { agent: 'guarded', rule: 'guard', name: 'strict' };
  // One for the call, and one for the blocked message together with its turn.
  expect(metric('policy_actions', byGuard)).toEqual([1, 1]);
  expect(metric('policy_actions', { ...byGuard, tool: 'look' })).toEqual([1]);
  expect(scraped).not.toMatch(/private|made_up/);
});
