import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cp, mkdir, readdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { TEST_TIMEOUT_MS } from './patience.ts';

export const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));

// What `npm test` tells its scripts about the checkout would mislead an npm that runs elsewhere.
const ABOUT_CHECKOUT = /^(npm_(package_|lifecycle_|command|config_local_prefix)|INIT_CWD|NODE_PATH|GIT_)/;
const QUICK_NPM = { npm_config_prefer_offline: 'true', npm_config_audit: 'false', npm_config_fund: 'false' };

/** A folder in which to write files and run programs. A program that fails throws its output. */
export function project(folder) {
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => !ABOUT_CHECKOUT.test(name)));
  return {
    folder,
    async write(name, content) {
      await mkdir(dirname(join(folder, name)), { recursive: true });
      await writeFile(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content));
    },
    read: (name) => readFile(join(folder, name), 'utf8'),
    async run(command, args, env = {}) {
      const options = { cwd: folder, env: { ...inherited, ...QUICK_NPM, ...env }, timeout: TEST_TIMEOUT_MS };
      const { stdout } = await promisify(execFile)(command, args, options).catch((error) => {
        throw new Error(`${error.message}\n${error.stdout}`);
      });
      return stdout;
    },
  };
}

/** The checkout as it is now, uncommitted changes included. Building in the copy leaves the real dist/ alone. */
async function copyCheckout(folder) {
  const listed = await project(CHECKOUT).run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  const files = new Set(listed.split('\0').filter((file) => file && existsSync(join(CHECKOUT, file))));
  await Promise.all([...files].map((file) => cp(join(CHECKOUT, file), join(folder, file))));
  return project(folder);
}

/** Runs `npm pack` on a copy of the checkout, and gives the tarball's path. */
export async function packCheckout(folder) {
  const copy = await copyCheckout(folder);
  // A link for each package, not one for the folder, so that no install in the copy can empty the real one.
  await copy.write('node_modules/.package-lock.json', {});
  for (const name of await readdir(join(CHECKOUT, 'node_modules'))) {
    if (name === '.package-lock.json') continue;
    await symlink(join(CHECKOUT, 'node_modules', name), join(folder, 'node_modules', name));
  }
  const printed = await copy.run('npm', ['pack']);
  return join(folder, printed.trim().split('\n').at(-1));
}

/** Commits a copy of the checkout to a new repository, and gives its URL. */
export async function commitCheckout(folder) {
  const copy = await copyCheckout(folder);
  const settings = ['user.name=Test', 'user.email=test@example.com', 'commit.gpgsign=false'];
  await copy.run('git', ['init']);
  await copy.run('git', ['add', '.']);
  await copy.run('git', [...settings.flatMap((setting) => ['-c', setting]), 'commit', '--no-verify', '-m', 'Snapshot']);
  return `git+${pathToFileURL(folder)}`;
}

/** A new project that has installed Steadyhand from a tarball or a git URL, beside its own dependencies. */
export async function installedProject(folder, source, dependencies = {}) {
  const app = project(folder);
  await app.write('package.json', { name: 'app', private: true, type: 'module', dependencies });
  await app.run('npm', ['install', source]);
  return app;
}
