import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import Anthropic from '@anthropic-ai/sdk';
import { defineAgent, defineTool } from 'steadyhand';
import { type Client, connect } from 'steadyhand/client';
import { sqlRecord } from 'steadyhand/record';
import { call, reply, type Step, scriptedClaude, startDevServer } from 'steadyhand/testing';
import { createWorker } from 'steadyhand/worker';
import { z } from 'zod';
import { Cleanup } from '../cleanup.ts';
import { AGENT, TOOL } from '../contenders/task.ts';
import { startPostgres } from '../postgres.ts';
import type { Row } from '../row.ts';

const TARGET = 25;
const BLOCKS = Array.from({ length: 50 }, () => ({ type: 'text' as const, text: 'A ledger, true.'.repeat(4) }));
const STORY = BLOCKS.map(({ text }) => text).join('');
/** The scripted model sends each block in four pieces, so this takes 10 s. */
const STREAMED = [reply({ content: BLOCKS, chunkDelayMs: 50 })];
const WITH_TOOLS = [[1, 2, 3].map((page) => call(TOOL.name, { page })), 'Done.'];

const CASES = [
  { name: 'a turn whose reply streams for 10 s', steps: STREAMED, streams: true },
  { name: 'the same with `partialText: false`', steps: STREAMED, partialText: false, target: TARGET },
  { name: 'the same with a record in Postgres', steps: STREAMED, streams: true, hasRecord: true, target: TARGET },
  { name: 'a turn of two instant replies and three tools', steps: WITH_TOOLS },
];

const KINDS = { heartbeats: /Heartbeat/, queries: /Query/ };

async function freePort(): Promise<number> {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** The server's `action` counter by type, once it has stopped moving. It is published about once a second. */
async function countActions(port: number): Promise<Map<string, number>> {
  for (let before: string | undefined; ; await sleep(2_000)) {
    const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    const lines = metrics.split('\n').filter((line) => /^action\{.*namespace="default"/.test(line));
    if (lines.join() === before) {
      const counts = new Map<string, number>();
      for (const line of lines) {
        const [, type = '', count] = /action_type="([^"]*)".* (\S+)$/.exec(line) ?? [];
        counts.set(type, (counts.get(type) ?? 0) + Number(count));
      }
      return counts;
    }
    before = lines.join();
  }
}

/** Starts a conversation and watches its turn to the end. Gives the pieces of text that came. */
async function watchTurn(client: Client): Promise<string[]> {
  const turn = await (await client.conversations.start({ agent: 'writer', user: { id: 'bench' } })).send('Go.');
  const deltas: string[] = [];
  for await (const event of turn.events()) {
    if (event.type === 'text') deltas.push(event.delta);
    if (event.type === 'turn_finished' && event.result.status !== 'answered') throw new Error('The turn failed.');
  }
  return deltas;
}

/** What Temporal Cloud would bill for a conversation's start and first turn, with one viewer. */
export async function actions(): Promise<Row[]> {
  await using stack = new Cleanup();
  const metricsPort = await freePort();
  const { address, stop } = await startDevServer({ metricsPort });
  stack.defer(stop);
  const postgres = await startPostgres();
  stack.defer(postgres.close);
  const tools = [
    defineTool({ ...TOOL, inputSchema: z.object({ page: z.number() }), effect: 'read', run: () => 'Text' }),
  ];
  const rows: Row[] = [];
  for (const [index, { name, steps, partialText, hasRecord, streams = false, target }] of CASES.entries()) {
    await using parts = new Cleanup();
    const claude = await scriptedClaude([...steps] as Step[], { record: false, strict: false });
    parts.defer(() => claude.close());
    const temporal = { address, namespace: 'default', taskQueue: `actions-${index}`, tls: false };
    const record = hasRecord ? sqlRecord({ url: postgres.url }) : false;
    parts.defer(() => (record ? record.close() : undefined));
    const agents = [defineAgent({ ...AGENT, name: 'writer', tools, partialText })];
    const anthropic = new Anthropic({ baseURL: claude.url, apiKey: 'scripted' });
    const worker = await createWorker({ agents, anthropic, temporal, record });
    void worker.run();
    parts.defer(() => worker.shutdown());
    const client = await connect({ temporal, record });
    parts.defer(() => client.close());

    const before = await countActions(metricsPort);
    const deltas = await watchTurn(client);
    const spent = [...(await countActions(metricsPort))].map(
      ([type, n]) => [type, n - (before.get(type) ?? 0)] as const,
    );
    if (steps === STREAMED && (deltas.join('') !== STORY || deltas.length > 10 !== streams))
      throw new Error(`In ${name}, the viewer got ${deltas.join('').length} characters in ${deltas.length} pieces.`);
    const sum = (kind: RegExp) => spent.reduce((total, [type, n]) => total + (kind.test(type) ? n : 0), 0);
    const total = sum(/./);
    if (total === 0) throw new Error('The server published no `action` metric.');
    const shares = Object.entries(KINDS).map(([kind, pattern]) => `${sum(pattern)} ${kind}`);
    rows.push({
      measure: `Actions, ${name}`,
      steadyhand: `${total}, with ${shares.join(' and ')}`,
      ...(target && { target: `at most ${target}`, met: total <= target }),
      samples: Object.fromEntries(spent.filter(([, n]) => n > 0).map(([type, n]) => [type, [n]])),
    });
  }
  return rows;
}
