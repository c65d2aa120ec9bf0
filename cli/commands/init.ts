import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Command } from 'commander';
import { CommandError } from '../failure.ts';
import { type GlobalOptions, word } from '../options.ts';
import { print, printJson, table } from '../output.ts';
import { PACKAGE_ROOT, projectManifest } from '../project-manifest.ts';

export function addInit(program: Command): void {
  program
    .command('init')
    .description('write a small working project with a test and an eval suite; files that exist are kept')
    .argument('[folder]', 'where to write it', word, '.')
    .action((folder: string, _options, command: Command) => init(resolve(folder), command.optsWithGlobals()));
}

const CONFIG = 'steadyhand.config.ts';
const TEST = 'test/support.test.ts';
const SUITE = 'evals/support.eval.ts';
/** Each file of the project, and its template. npm leaves a file named .gitignore out of a package. */
const TEMPLATES = {
  [CONFIG]: CONFIG,
  [TEST]: TEST,
  [SUITE]: SUITE,
  'test/index.ts': 'test/index.ts',
  'tsconfig.json': 'tsconfig.json',
  '.env.example': 'env.example',
  '.gitignore': 'gitignore',
  'README.md': 'README.md',
};

function create(file: string, text: string): 'created' | 'kept' {
  mkdirSync(dirname(file), { recursive: true });
  try {
    writeFileSync(file, text, { flag: 'wx' });
    return 'created';
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return 'kept';
    throw error;
  }
}

/** Returns what became of each file. */
function writeProject(folder: string): Record<string, string> {
  if (statSync(folder, { throwIfNoEntry: false })?.isDirectory() === false) {
    throw new CommandError('invalid_argument', `${folder} is a file. Name a folder for the project.`);
  }
  // Read first, so that a package.json which cannot be used stops the command before it writes anything.
  const manifest = projectManifest(folder);
  mkdirSync(folder, { recursive: true });
  const ownConfig = readdirSync(folder).find((name) => /^steadyhand\.config\.[cm]?[jt]s$/.test(name));

  const files: Record<string, string> = { 'package.json': manifest.change };
  if (manifest.change !== 'kept') writeFileSync(join(folder, 'package.json'), manifest.text);
  if (ownConfig) files[ownConfig] = 'kept';
  for (const [name, template] of Object.entries(TEMPLATES)) {
    // The sample test and suite are for the sample agent, and a second config would make every command ask which is meant.
    if (ownConfig && (name === CONFIG || ([TEST, SUITE].includes(name) && !existsSync(join(folder, name))))) continue;
    files[name] = create(join(folder, name), readFileSync(join(PACKAGE_ROOT, 'templates', template), 'utf8'));
  }
  return files;
}

function init(folder: string, { json }: GlobalOptions): void {
  const files = writeProject(folder);
  if (json) {
    printJson({ folder, files });
    return;
  }
  print(table(Object.entries(files).map(([name, change]) => [change, name])));
  if (files['.gitignore'] === 'kept') print('\nMake sure that your .gitignore lists .env and .steadyhand.');
  print(
    `\nNext${folder === process.cwd() ? '' : `, in ${folder}`}:\n  npm install\n  npm test\n  npx steadyhand check`,
  );
}
