export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

/** Samples each name `runs` times. They take turns, and another goes first in each pass, so that drift favours none. */
export async function interleaved<Name extends string>(
  names: readonly Name[],
  runs: number,
  sample: (name: Name) => Promise<number>,
): Promise<Partial<Record<Name, number[]>>> {
  const samples: Partial<Record<Name, number[]>> = {};
  for (let run = 0; run < runs; run++) {
    const first = run % names.length;
    for (const name of [...names.slice(first), ...names.slice(0, first)]) {
      samples[name] = [...(samples[name] ?? []), await sample(name)];
    }
  }
  return samples;
}

/** Does `work` `count` times, `atOnce` at a time. */
export async function inParallel(count: number, atOnce: number, work: (n: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  const lane = async () => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: atOnce }, lane));
}
