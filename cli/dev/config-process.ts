import { type ChildProcess, fork } from 'node:child_process';
import { extname } from 'node:path';
import { envWithoutFile } from '../env-file.ts';
import { CommandError } from '../failure.ts';
import type { Assignment, Fingerprints, Loaded, Order, Report } from './messages.ts';

const MAIN = new URL(`./config-main${extname(import.meta.url)}`, import.meta.url);

/** A handle on the process that runs one version of the config. */
export class ConfigProcess {
  /** Resolves once the process is gone, with the reason to give if that was not asked for. */
  readonly ended: Promise<CommandError>;
  readonly #child: ChildProcess;
  readonly #waiting: Promise<unknown>;

  constructor() {
    const child = fork(MAIN, { env: envWithoutFile() });
    this.#child = child;
    const kill = () => this.kill();
    process.on('exit', kill);
    this.ended = new Promise<CommandError>((resolve) => {
      let failure: CommandError | undefined;
      this.#on('failed', ({ code, message }) => {
        failure = new CommandError(code, message);
      });
      child.on('error', (error) => resolve(new CommandError('failed', error.message)));
      child.on('close', (code, signal) => {
        const how = signal ? `was ended by ${signal}` : `exited with code ${code}`;
        resolve(failure ?? new CommandError('failed', `The process that runs the config ${how}.`));
      });
    }).finally(() => process.off('exit', kill));
    this.#waiting = this.#next('waiting');
  }

  /** Resolves once the config is ready to run, and throws if it cannot be. It takes no work yet. */
  async load(assignment: Assignment, onFiles: (files: string[]) => void): Promise<Loaded> {
    this.#on('files', ({ files }) => onFiles(files));
    await this.#waiting;
    this.#send({ type: 'load', ...assignment });
    const loaded = await this.#next('loaded');
    if (loaded) return loaded;
    throw await this.ended;
  }

  run(): void {
    this.#send({ type: 'run' });
  }

  refresh(known: Fingerprints) {
    this.#send({ type: 'refresh', known });
    return this.#next('refreshed');
  }

  /** Resolves once it takes no more work. What is in flight goes on until `ended`. */
  async stop(): Promise<void> {
    this.#send({ type: 'stop' });
    await this.#next('stopping');
  }

  kill(): void {
    this.#child.kill('SIGKILL');
  }

  #send(order: Order): void {
    // Sending fails only if the process is gone, which `ended` tells.
    this.#child.send(order, () => undefined);
  }

  #on<Type extends Report['type']>(type: Type, listener: (report: Extract<Report, { type: Type }>) => void): void {
    this.#child.on('message', (report: Extract<Report, { type: Type }>) => report?.type === type && listener(report));
  }

  /** Undefined if the process ends first. */
  #next<Type extends Report['type']>(type: Type): Promise<Extract<Report, { type: Type }> | undefined> {
    return new Promise((resolve) => {
      this.#on(type, resolve);
      void this.ended.then(() => resolve(undefined));
    });
  }
}
