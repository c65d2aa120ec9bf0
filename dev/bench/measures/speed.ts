import { type Options, openArena, type Pacing } from '../arena.ts';
import { figure, type Row, times } from '../row.ts';
import { inParallel, interleaved, median, timed } from '../sampling.ts';
import { CONTENDERS, type Contender, type WorkerProcess } from '../workers.ts';

const EXCHANGE = { rounds: 1, calls: 3 };

/** The default server's own pacing evens its times out. The tuned one's vary with the machine. */
const RUNS = { tuned: 11, default: 3 };

const forEachPacing = (measure: (options: Options, pacing: Pacing) => Promise<Row[]>) => async (options: Options) => {
  const rows: Row[] = [];
  for (const pacing of options.pacings) rows.push(...(await measure(options, pacing)));
  return rows;
};

const mediansOf = (samples: Partial<Record<string, number[]>>, ours = 'steadyhand') =>
  [ours, 'floor', 'peer'].map((name) => median(samples[name] ?? [])) as [number, number, number];

export const roundTime = forEachPacing(async (options, pacing) => {
  const [rounds, runs] = options.quick ? [10, 1] : [50, RUNS[pacing]];
  await using arena = await openArena(options, pacing);
  for (const contender of CONTENDERS) {
    await arena.worker(contender);
    await arena.ask(contender, { rounds: pacing === 'tuned' ? rounds : 3 });
  }
  const sample = async (contender: Contender) => (await timed(() => arena.ask(contender, { rounds }))) / rounds;
  const samples = await interleaved(CONTENDERS, runs, sample);
  const [ours, floor, peer] = mediansOf(samples);
  return [
    {
      measure: `Time per round, ${rounds} rounds, ${pacing} server`,
      steadyhand: `${figure(ours, 'ms', 1)} (${times(ours / floor)} floor)`,
      floor: figure(floor, 'ms', 1),
      peer: figure(peer, 'ms', 1),
      target: 'at most 1.1 × floor, under peer',
      met: samples.peer && ours <= 1.1 * floor && ours < peer,
      samples,
    },
  ];
});

export const throughput = forEachPacing(async (options, pacing) => {
  const [count, runs] = options.quick ? [50, 1] : [100, RUNS[pacing]];
  await using arena = await openArena(options, pacing);
  const workers = new Map<Contender, WorkerProcess>();
  for (const contender of CONTENDERS) {
    workers.set(contender, await arena.worker(contender));
    await inParallel(count, 50, () => arena.ask(contender, EXCHANGE));
  }
  const cpu: Record<string, number[]> = {};
  const forms = pacing === 'tuned' ? [...CONTENDERS, 'chat' as const, 'local' as const] : CONTENDERS;
  const samples = await interleaved(forms, runs, async (name) => {
    const worker = workers.get(name === 'chat' || name === 'local' ? 'steadyhand' : name) as WorkerProcess;
    const converse = () => {
      if (name === 'chat') return arena.chat(EXCHANGE);
      return name === 'local' ? arena.askLocally(EXCHANGE) : arena.ask(name, EXCHANGE);
    };
    const before = await worker.usage();
    const ms = await timed(() => inParallel(count, 50, converse));
    cpu[name] = [...(cpu[name] ?? []), ((await worker.usage()).cpuMs - before.cpuMs) / count];
    return (count / ms) * 1000;
  });

  const rate = (name: string, calls: string, least: number): Row => {
    const [ours, floor, peer] = mediansOf(samples, name);
    return {
      measure: `Conversations a second, ${calls}, ${pacing} server`,
      steadyhand: `${figure(ours, '', 1)} (${times(ours / floor)} floor${samples.peer ? `, ${times(ours / peer)} peer` : ''})`,
      floor: figure(floor, '', 1),
      peer: figure(peer, '', 1),
      target: `at least ${least} × floor`,
      met: ours >= least * floor,
    };
  };
  const judged = { ...rate('steadyhand', '`ask`', 0.9), samples };
  if (pacing === 'default') return [judged];
  const rows = [
    judged,
    rate('chat', '`start` + `send` + `result`', 0.8),
    rate('local', '`ask` with `local` reads', 1.1),
  ];
  const [asking, floor, peer] = mediansOf(cpu).map((ms) => figure(ms, 'ms', 1));
  const steadyhand = `${asking}; ${figure(median(cpu.chat ?? []), 'ms', 1)} in three calls; ${figure(median(cpu.local ?? []), 'ms', 1)} with \`local\``;
  return [...rows, { measure: 'Worker CPU for one such conversation', steadyhand, floor, peer, samples: cpu }];
});

export const parallel = forEachPacing(async (options, pacing) => {
  await using arena = await openArena(options, pacing);
  await arena.worker('steadyhand');
  await arena.ask('steadyhand', { rounds: 1, calls: 8 });
  const samples = await interleaved(['1', '8'], options.quick ? 1 : 3, (calls) =>
    timed(() => arena.ask('steadyhand', { rounds: 1, calls: Number(calls), ms: 1000 })),
  );
  const [one, eight] = [median(samples[1] ?? []), median(samples[8] ?? [])];
  return [
    {
      measure: `Eight parallel tools of 1 s, ${pacing} server`,
      steadyhand: `${figure(eight, 'ms')} (${times(eight / one)} one)`,
      target: 'at most 1.3 × one',
      met: eight <= 1.3 * one,
      samples,
    },
  ];
});

export async function ready(options: Options): Promise<Row[]> {
  await using arena = await openArena(options);
  const sample = async (contender: Contender) => {
    const { readyMs, stop } = await arena.worker(contender);
    await stop();
    return readyMs;
  };
  // The first start fills the file cache and registers the search attributes.
  await interleaved(CONTENDERS, 1, sample);
  const samples = await interleaved(CONTENDERS, options.quick ? 1 : RUNS.tuned, sample);
  const [ours, floor, peer] = mediansOf(samples);
  return [
    {
      measure: 'Worker ready, bundle already built',
      steadyhand: `${figure(ours, 'ms')} (${times(ours / floor)} floor)`,
      floor: figure(floor, 'ms'),
      peer: figure(peer, 'ms'),
      target: 'at most 1.3 × floor',
      met: ours <= 1.3 * floor,
      samples,
    },
  ];
}

/** What one such conversation costs the server. */
export async function footprint(options: Options): Promise<Row[]> {
  await using arena = await openArena(options);
  const cost = async (id: string) => {
    const { historyLength, historySize = 0, raw } = await arena.client.temporal.workflow.getHandle(id).describe();
    const transitions = raw.workflowExecutionInfo?.stateTransitionCount;
    return `${transitions} / ${historyLength} / ${figure(historySize / 1000, 'KB')}`;
  };
  const row: Row = { measure: 'State transitions / events / history of one such conversation' };
  for (const contender of CONTENDERS) {
    await arena.worker(contender);
    await arena.ask(contender, EXCHANGE, contender);
    row[contender] = await cost(contender);
  }
  await arena.chat(EXCHANGE, 'chat');
  return [{ ...row, steadyhand: `${row.steadyhand}; ${await cost('chat')} in three calls` }];
}
