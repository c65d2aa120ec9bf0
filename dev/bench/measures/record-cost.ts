import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, connect } from 'steadyhand/client';
import { sqlRecord } from 'steadyhand/record';
import { type Arena, type Options, openArena } from '../arena.ts';
import { Cleanup } from '../cleanup.ts';
import { ANSWER, messageFor } from '../model.ts';
import { startPostgres } from '../postgres.ts';
import { figure, type Row, times } from '../row.ts';
import { inParallel, interleaved, median, timed } from '../sampling.ts';
import { SCRATCH, startWorker } from '../workers.ts';

const WHO = { agent: 'reader', user: { id: 'bench' } };
const MESSAGE = messageFor({ rounds: 1, calls: 3 });
const LEAST = 0.85;

const FORMS = {
  '`ask`': (client: Client) => client.conversations.ask({ ...WHO, message: MESSAGE }),
  '`start` + `send` + `result`': async (client: Client) =>
    (await (await client.conversations.start(WHO)).send(MESSAGE)).result(),
};

/** A worker and a client on a task queue of their own. */
async function deploy(stack: Cleanup, arena: Arena, { profile }: Options, taskQueue: string, recordUrl?: string) {
  const { address, modelUrl } = arena;
  const worker = await startWorker('steadyhand', { address, taskQueue, modelUrl, recordUrl }, profile);
  stack.defer(() => worker.stop());
  const record = recordUrl !== undefined && sqlRecord({ url: recordUrl });
  const client = await connect({ temporal: { address, namespace: 'default', taskQueue, tls: false }, record });
  stack.defer(async () => {
    await client.close();
    if (record) await record.close();
  });
  return client;
}

async function turnsRecorded(client: Client, from: number): Promise<number> {
  let turns = 0;
  for await (const conversation of client.record.conversations({ from })) turns += conversation.turns;
  return turns;
}

/** Throughput with and without a record. The clock runs until the record has every turn. */
export async function recordCost(options: Options): Promise<Row[]> {
  const [count, runs] = options.quick ? [50, 1] : [100, 11];
  await using arena = await openArena(options);
  await using stack = new Cleanup();
  const postgres = await startPostgres();
  stack.defer(postgres.close);
  const clients = {
    none: await deploy(stack, arena, options, 'none'),
    Postgres: await deploy(stack, arena, options, 'postgres', postgres.url),
    SQLite: await deploy(stack, arena, options, 'sqlite', `file:${SCRATCH}/record.db`),
  };
  const names = Object.keys(clients) as (keyof typeof clients)[];
  const rows: Row[] = [];
  for (const [form, converse] of Object.entries(FORMS)) {
    const rate = async (name: (typeof names)[number]) => {
      const [client, from] = [clients[name], Date.now()];
      const ms = await timed(async () => {
        await inParallel(count, 50, async () => {
          if ((await converse(client)).text !== ANSWER) throw new Error('A conversation ended without its answer.');
        });
        while (name !== 'none' && (await turnsRecorded(client, from)) < count) await sleep(25);
      });
      return (count / ms) * 1000;
    };
    await interleaved(names, 1, rate);
    const samples = await interleaved(names, runs, rate);
    const without = median(samples.none ?? []);
    for (const name of ['Postgres', 'SQLite'] as const) {
      const ours = median(samples[name] ?? []);
      rows.push({
        measure: `Conversations a second with a record in ${name}, ${form}`,
        steadyhand: `${figure(ours, '', 1)} (${times(ours / without)} ${figure(without, '', 1)} without)`,
        target: `at least ${times(LEAST)} without`,
        met: ours >= LEAST * without,
        samples: { none: samples.none, [name]: samples[name] },
      });
    }
  }
  return rows;
}
