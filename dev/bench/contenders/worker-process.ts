import { writeFile } from 'node:fs/promises';

export interface WorkerSettings {
  address: string;
  taskQueue: string;
  modelUrl: string;
  bundlePath: string;
  recordUrl?: string;
}

export interface WorkerUsage {
  cpuMs: number;
  peakBytes: number;
}

interface Program {
  bundle(): Promise<string>;
  create(settings: WorkerSettings): Promise<{ run(): Promise<void> }>;
}

/** The main function of a contender's process: `bundle FILE` or `work SETTINGS`. Any message asks for its usage. */
export async function workerProcess({ bundle, create }: Program): Promise<never> {
  const [command, argument = ''] = process.argv.slice(2);
  process.on('disconnect', () => process.exit(1));
  if (command === 'bundle') {
    await writeFile(argument, await bundle());
  } else {
    const running = (await create(JSON.parse(argument) as WorkerSettings)).run();
    process.on('message', () => {
      const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
      process.send?.({ cpuMs: (userCPUTime + systemCPUTime) / 1000, peakBytes: maxRSS * 1024 } satisfies WorkerUsage);
    });
    process.send?.('ready');
    await running;
  }
  process.exit(0);
}
