import { execFile } from 'node:child_process';
import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';

const windows = process.platform === 'win32';
const executableName = (name: string) => (windows ? `${name}.exe` : name);
const installations = new Map<string, Promise<string>>();

/** The path of the Temporal CLI, which is installed into the user's cache folder if the machine has none. */
export async function findTemporalCli(env: NodeJS.ProcessEnv = process.env): Promise<string> {
  const named = env.STEADYHAND_TEMPORAL_CLI?.trim();
  if (named) {
    const path = isExecutable(named) ? resolve(named) : onPath(named, env);
    if (path) return path;
    throw new Error(
      `STEADYHAND_TEMPORAL_CLI is "${named}", which is not an executable file. ` +
        'Set it to the path of the Temporal CLI, or unset it.',
    );
  }
  const installed = onPath('temporal', env);
  if (installed) return installed;

  const cache = join(env.XDG_CACHE_HOME || env.LOCALAPPDATA || join(homedir(), '.cache'), 'steadyhand');
  const cached = join(cache, executableName('temporal'));
  if (isExecutable(cached)) return cached;
  const installation =
    installations.get(cached) ?? install(cache, cached, env).finally(() => installations.delete(cached));
  installations.set(cached, installation);
  return installation;
}

async function install(cache: string, target: string, env: NodeJS.ProcessEnv): Promise<string> {
  const micromamba = onPath('micromamba', env);
  const sources: Record<string, (folder: string) => Promise<string>> = {
    ...(micromamba && { 'conda-forge': (folder: string) => fromCondaForge(micromamba, folder, env) }),
    "Temporal's download site": fromTemporalSdk,
  };
  const failures: string[] = [];
  for (const [source, fetchInto] of Object.entries(sources)) {
    process.stderr.write(`Installing the Temporal CLI from ${source} into ${cache}. This happens once.\n`);
    let folder: string | undefined;
    try {
      await mkdir(cache, { recursive: true });
      folder = await mkdtemp(join(cache, 'installing-'));
      // The CLI is one file and a rename is atomic, so racing processes never see half of it and need no lock.
      await rename(await fetchInto(folder), target);
      return target;
    } catch (error) {
      if (isExecutable(target)) return target;
      failures.push(`  ${source}: ${error instanceof Error ? error.message.trim() : String(error)}`);
    } finally {
      if (folder) await rm(folder, { recursive: true, force: true });
    }
  }
  throw new Error(
    `The Temporal CLI is not on PATH and could not be installed.\n${failures.join('\n')}\n` +
      'Install it (https://docs.temporal.io/cli), then put it on PATH or set STEADYHAND_TEMPORAL_CLI to its path.',
  );
}

async function fromCondaForge(micromamba: string, folder: string, env: NodeJS.ProcessEnv): Promise<string> {
  const prefix = join(folder, 'env');
  await promisify(execFile)(
    micromamba,
    ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '-c', 'conda-forge', 'temporalio-cli'],
    // A package cache of its own, or racing processes would unpack over each other.
    { env: { ...env, CONDA_PKGS_DIRS: join(folder, 'packages') }, timeout: 600_000 },
  );
  const binary = join(prefix, 'bin', executableName('temporal'));
  return existsSync(binary) ? binary : join(prefix, 'Library', 'bin', executableName('temporal'));
}

/** The SDK downloads the CLI only on the way to starting a server, so start one and keep the file. */
async function fromTemporalSdk(folder: string): Promise<string> {
  const { TestWorkflowEnvironment } = await import('@temporalio/testing');
  const environment = await TestWorkflowEnvironment.createLocal({
    server: { executable: { type: 'cached-download', downloadDir: folder }, startupTimeout: '60s' },
  });
  await environment.teardown();
  const binary = (await readdir(folder)).map((name) => join(folder, name)).find(isExecutable);
  if (!binary) throw new Error('the download left no executable file');
  return binary;
}

function onPath(name: string, env: NodeJS.ProcessEnv): string | undefined {
  return (env.PATH ?? '')
    .split(delimiter)
    .filter(Boolean)
    .map((folder) => resolve(folder, executableName(name)))
    .find(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
