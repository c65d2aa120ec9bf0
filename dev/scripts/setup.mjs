// Makes a checkout ready to run: installs dependencies if they are missing or stale, then builds.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('../..', import.meta.url));
const modified = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

function npm(command) {
  // npm's output goes to stderr, so that `npm pack --json` and the like keep a clean stdout.
  const { status } = spawnSync(`npm ${command}`, { cwd: root, shell: true, stdio: ['ignore', 2, 2] });
  if (status === 0) return;
  console.error(`Set-up stopped because "npm ${command}" failed. The cause is above.`);
  process.exit(status ?? 1);
}

// `prepare` also runs at the end of every install, where starting another would pull the files from under it.
const { npm_lifecycle_event: event, npm_command: command } = process.env;
const insideInstall = event === 'prepare' && !['pack', 'publish', 'run', 'run-script'].includes(command);
// npm writes its record of node_modules last, so an install that was cut short leaves none.
const stale =
  !modified('node_modules/typescript') || modified('node_modules/.package-lock.json') < modified('package-lock.json');

// Without --ignore-scripts, `prepare` would build a first time; no dependency needs its install script.
// The other flags undo settings that would be inherited: NODE_ENV=production and `npm pack --dry-run --json`.
if (stale && !insideInstall) npm('ci --ignore-scripts --include=dev --dry-run=false --json=false --no-audit --no-fund');
npm('run build');
