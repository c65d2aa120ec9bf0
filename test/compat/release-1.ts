import { execFile } from 'node:child_process';
import { mkdtemp, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

/** The path of a file that release 1 produced. */
export const fixture = (name) => fileURLToPath(new URL(`release-1/${name}`, import.meta.url));

/**
 * Unpacks release 1 into a new temporary folder, which the caller removes, and gives its path. A script in that folder
 * gets release 1 when it imports 'steadyhand', and this checkout's copy of any other package.
 */
export async function unpackRelease1() {
  const folder = await mkdtemp(join(tmpdir(), 'steadyhand-release-1-'));
  await promisify(execFile)('tar', ['-xzf', fixture('steadyhand-0.1.0.tgz'), '-C', folder, '--strip-components=1']);
  await symlink(resolve('node_modules'), join(folder, 'node_modules'), 'junction');
  return folder;
}
