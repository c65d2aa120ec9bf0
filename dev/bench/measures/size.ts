import { isDeepStrictEqual } from 'node:util';
import { type Options, openArena } from '../arena.ts';
import { pageText } from '../contenders/task.ts';
import { nextReply, roundsDone } from '../model.ts';
import { type Curve, megabytes, type Row } from '../row.ts';
import { inParallel, timed } from '../sampling.ts';
import { CONTENDERS } from '../workers.ts';

async function historyRow(options: Options, bytes: number, most: number): Promise<Row> {
  const rounds = options.quick ? 10 : 100;
  const row: Row = { measure: `History, ${rounds} rounds of ${bytes / 1000} KB`, target: `at most ${most / 1e6} MB` };
  await using arena = await openArena(options);
  for (const contender of CONTENDERS) {
    const worker = await arena.worker(contender);
    const handle = arena.client.temporal.workflow.getHandle(contender);
    const curve: Curve = { contender, resultBytes: bytes, points: [], terminated: false };
    arena.model.script = async (request) => {
      curve.points.push([roundsDone(request), (await handle.describe()).historySize ?? 0]);
      return nextReply(request);
    };
    await arena.ask(contender, { rounds, bytes }, contender).catch(async (error: unknown) => {
      curve.terminated = (await handle.describe()).status.name === 'TERMINATED';
      if (!curve.terminated) throw error;
    });
    const total = (await arena.recorded(contender)).bytes;
    row[contender] = curve.terminated ? `terminated after ${curve.points.at(-1)?.[0]} rounds` : megabytes(total);
    row.curves = [...(row.curves ?? []), curve];
    if (contender === 'steadyhand') row.met = !curve.terminated && total <= most;
    await worker.stop();
  }
  return row;
}

async function localHistoryRow(options: Options): Promise<Row> {
  const rounds = options.quick ? 10 : 100;
  await using arena = await openArena(options);
  await arena.worker('steadyhand');
  await arena.askLocally({ rounds, bytes: 2_000 });
  const { bytes } = await arena.recorded('steadyhand');
  const measure = `History, ${rounds} rounds of 2 KB, \`local\` reads`;
  return { measure, steadyhand: megabytes(bytes), target: 'at most 0.5 MB', met: bytes <= 0.5e6 };
}

export const history = async (options: Options): Promise<Row[]> => [
  await historyRow(options, 2_000, 1e6),
  await localHistoryRow(options),
  await historyRow(options, 20_000, 5e6),
];

export async function longTurn(options: Options): Promise<Row[]> {
  const rounds = options.quick ? 30 : 1000;
  await using arena = await openArena(options);
  await arena.worker('steadyhand');
  await arena.ask('steadyhand', { rounds, bytes: 2_000 });
  const { bytes, workflows } = await arena.recorded('steadyhand');
  return [
    {
      measure: `${rounds} rounds of 2 KB in one turn`,
      steadyhand: `${megabytes(bytes)} in ${workflows} runs and segments`,
      target: 'completes, at most 15 MB',
      met: bytes <= 15e6,
    },
  ];
}

export async function survival(options: Options): Promise<Row[]> {
  const [rounds, bytes] = [options.quick ? 12 : 300, 20_000];
  await using arena = await openArena(options);
  const first = await arena.worker('steadyhand');
  arena.model.script = async (request) => {
    // The first worker is alone at the start, so that it is the one that holds the conversation.
    if (roundsDone(request) === 0) await arena.worker('steadyhand');
    if (roundsDone(request) === (rounds * 2) / 3) await first.stop('SIGKILL');
    return nextReply(request);
  };
  await arena.ask('steadyhand', { rounds, bytes }, 'survivor');
  const results = (await arena.client.conversations.get('survivor').transcript())
    .flatMap(({ content }) => (Array.isArray(content) ? content : []))
    .flatMap((block) => (block.type === 'tool_result' ? [block.content] : []));
  const expected = Array.from({ length: rounds }, (_, round) => pageText({ round, part: 0, bytes }));
  const met = isDeepStrictEqual(results, expected);
  return [
    {
      measure: `${rounds} rounds of 20 KB, two workers, one killed`,
      steadyhand: `${met ? 'intact' : 'damaged'}, ${megabytes((await arena.recorded('steadyhand')).bytes)}`,
      target: 'transcript intact',
      met,
    },
  ];
}

export async function idle(options: Options): Promise<Row[]> {
  const [count, asked] = options.quick ? [100, 5] : [5000, 50];
  await using arena = await openArena(options);
  const worker = await arena.worker('steadyhand');
  // The query returns once the worker has opened the conversation.
  await inParallel(count, 25, async (n) => (await arena.start(`idle-${n}`)).state());
  let slowestMs = 0;
  for (let n = 0; n < count; n += count / asked) {
    slowestMs = Math.max(slowestMs, await timed(() => arena.chat({}, `idle-${n}`)));
  }
  const { peakBytes } = await worker.usage();
  return [
    {
      measure: `${count} open idle conversations`,
      steadyhand: `${megabytes(peakBytes)} at peak; ${asked} asked, all answered within ${slowestMs.toFixed(0)} ms`,
      target: 'under 700 MB, any answers',
      met: peakBytes < 700e6,
    },
  ];
}
