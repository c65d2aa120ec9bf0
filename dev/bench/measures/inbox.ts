import { setTimeout as sleep } from 'node:timers/promises';
import Anthropic from '@anthropic-ai/sdk';
import { defineAgent, defineTool } from 'steadyhand';
import { type Client, connect } from 'steadyhand/client';
import { createServer } from 'steadyhand/server';
import { call, scriptedClaude, startDevServer } from 'steadyhand/testing';
import { createWorker } from 'steadyhand/worker';
import { z } from 'zod';
import type { Options } from '../arena.ts';
import { Cleanup } from '../cleanup.ts';
import { figure, type Row } from '../row.ts';
import { inParallel, timed } from '../sampling.ts';

const PAUSE_MS = 3_000;
const VISIBILITY_PER_SECOND = 10;

const pay = defineTool({
  name: 'pay',
  description: 'Pays.',
  inputSchema: z.object({}),
  effect: 'write',
  approval: { by: { role: 'finance', count: 2 } },
  run: () => 'Paid.',
});
const agents = [defineAgent({ name: 'payer', model: 'claude-sonnet-5-6', system: 'You pay.', tools: [pay] })];
const approver = (id: string) => ({ id, roles: ['finance', 'operator'] });

function countCalls(
  { temporal }: Client,
  method: 'queryWorkflow' | 'listWorkflowExecutions' | 'describeWorkflowExecution',
) {
  const service = temporal.workflowService;
  const send = service[method].bind(service) as (request: object) => unknown;
  const counter = { count: 0 };
  Object.assign(service, {
    [method](request: object) {
      counter.count++;
      return send(request);
    },
  });
  return counter;
}

/** Inbox tabs of different people poll both lists as the page does, with no record. Someone votes every second. */
export async function inbox({ quick }: Options): Promise<Row[]> {
  const [tabs, waiting, seconds] = quick ? [10, 10, 6] : [80, 50, 30];
  // The option is left out of the published types.
  const limited = { tuned: true, dynamicConfig: { 'frontend.namespaceRPS.visibility': VISIBILITY_PER_SECOND } };
  await using stack = new Cleanup();
  const { address, stop } = await startDevServer(limited);
  stack.defer(stop);
  const claude = await scriptedClaude(() => call('pay'), { record: false, strict: false });
  stack.defer(() => claude.close());
  const temporal = { address, namespace: 'default', taskQueue: 'inbox', tls: false };
  const [backend, client] = [await connect({ temporal }), await connect({ temporal })];
  stack.defer(() => Promise.all([backend.close(), client.close()]));
  const anthropic = new Anthropic({ baseURL: claude.url, apiKey: 'scripted' });
  const worker = await createWorker({ agents, anthropic, temporal });
  void worker.run();
  stack.defer(() => worker.shutdown());

  await inParallel(waiting, 10, async (n) => {
    await (await backend.conversations.start({ agent: 'payer', user: { id: `customer-${n}` } })).send('Pay.');
  });
  const authenticate = ({ headers }: Request) => approver(headers.get('user') ?? '');
  const server = createServer({ client, agents, authenticate });
  async function list(user: string, path: string) {
    const response = await server.request(`/v1/${path}`, { headers: { user } });
    if (!response.ok) throw new Error(`A list was answered with ${await response.text()}`);
    return (await response.json()) as { approvals: { id: string; votes: unknown[] }[] };
  }
  const approvals = async (user: string) => (await list(user, 'approvals')).approvals;
  while ((await approvals('scout')).length < waiting) await sleep(500);
  const toVoteOn = (await approvals('scout')).slice(0, seconds);

  const queries = countCalls(client, 'queryWorkflow');
  const searches = countCalls(client, 'listWorkflowExecutions');
  const descriptions = countCalls(client, 'describeWorkflowExecution');
  const [waits, end] = [[] as number[], Date.now() + seconds * 1000];
  async function tab(n: number): Promise<void> {
    await sleep((n / tabs) * PAUSE_MS);
    while (Date.now() < end) {
      waits.push(await timed(() => Promise.all([approvals(`e-${n}`), list(`e-${n}`, 'unknown-writes')])));
      await sleep(PAUSE_MS);
    }
  }
  async function vote(): Promise<void> {
    for (const { id } of toVoteOn) {
      await Promise.all([backend.approvals.decide(id, { verdict: 'approve', approver: approver('v') }), sleep(1000)]);
    }
  }
  await Promise.all([vote(), inParallel(tabs, tabs, tab)]);
  const shown = (await approvals('scout')).filter(({ votes }) => votes.length === 1).length;
  if (shown !== toVoteOn.length) throw new Error(`The inbox showed ${shown} of ${toVoteOn.length} votes.`);

  const p95 = waits.toSorted((a, b) => a - b)[Math.ceil(waits.length * 0.95) - 1] ?? Number.NaN;
  const rates = [searches, descriptions, queries].map(({ count }) => figure(count / seconds, '', 1));
  return [
    { measure: `Inbox without a record, ${tabs} tabs, ${waiting} waiting: wait, p95`, steadyhand: figure(p95, 'ms') },
    { measure: 'The same: searches, descriptions and queries a second', steadyhand: rates.join(', ') },
  ];
}
