import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { FORMAT_VERSION } from '../../record/migrations.ts';

const PAGES = ['README.md', ...readdirSync('docs', { recursive: true }).map((name) => join('docs', name))]
  .filter((path) => path.endsWith('.md'))
  .map((path) => ({ path, text: readFileSync(path, 'utf8') }));

const CONTEXT = readFileSync('test/fixtures/sample-context.ts', 'utf8');
const CONTEXT_NAMES = [
  ...[...CONTEXT.matchAll(/^export (?:declare const|\{) (\w+)/gm)].map(([, name]) => name),
  ...(await Promise.all([...CONTEXT.matchAll(/^export \* from '(.*)'/gm)].map(([, name]) => import(name)))).flatMap(
    Object.keys,
  ),
];

/** A sample that imports nothing is a fragment, and gets the names that it uses and does not declare. */
function withContext(code) {
  if (/^import /m.test(code)) return code;
  const names = CONTEXT_NAMES.filter((name) => code.includes(name) && !code.includes(`const ${name} `));
  return `import { ${names.join(', ')} } from './context.js'; ${code}`;
}

async function typeErrors(folder, samples) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'context.ts'), CONTEXT);
  for (const { name, code } of samples) writeFileSync(join(folder, name), `${code}\nexport {};\n`);
  const compilerOptions = {
    strict: true,
    module: 'nodenext',
    target: 'es2023',
    lib: ['es2024', 'esnext.disposable', 'dom'],
    types: ['node'],
    skipLibCheck: true,
    noEmit: true,
  };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  const tsc = promisify(execFile)(process.execPath, ['node_modules/typescript/bin/tsc', '-p', folder]);
  return tsc.then(
    () => '',
    (error) => error.stdout || error.message,
  );
}

test('every TypeScript sample type-checks against the built package, and a wrong one would not', async () => {
  const samples = PAGES.flatMap(({ path, text }) =>
    [...text.matchAll(/^```ts\r?\n(.*?)^```/gms)].map(([, code], index) => ({
      name: `${path.replace(/\W/g, '-')}-${index + 1}.ts`,
      code: withContext(code),
    })),
  );
  const wrong = {
    name: 'wrong.ts',
    code: "import { defineAgent } from 'steadyhand';\n// @ts-expect-error\ndefineAgent({ name: 'a' });",
  };
  // An augmented interface would reach every other sample of its program.
  const augments = ({ code }) => code.includes('declare module');
  const programs = [
    [wrong, ...samples.filter((one) => !augments(one))],
    ...samples.filter(augments).map((one) => [one]),
  ];
  // Inside the package, so that the samples can import it by name.
  const folder = join('.steadyhand', 'samples');
  rmSync(folder, { recursive: true, force: true });
  expect(samples.length).toBeGreaterThan(10);
  for (const [index, program] of programs.entries())
    expect(await typeErrors(join(folder, String(index)), program)).toBe('');
});

test('every link leads to a file and a heading, and the index lists every page', () => {
  const anchorsIn = (path) =>
    [...readFileSync(path, 'utf8').matchAll(/^#+ (.*)/gm)]
      .map(([, title]) =>
        title
          .trim()
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      )
      .map((anchor, index, all) => {
        const earlier = all.slice(0, index).filter((one) => one === anchor).length;
        return earlier > 0 ? `${anchor}-${earlier}` : anchor;
      });
  const known = new Map();
  const anchors = (path) => known.get(path) ?? known.set(path, anchorsIn(path)).get(path);
  const broken = PAGES.flatMap(({ path, text }) =>
    [...text.replace(/^```.*?^```/gms, '').matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(
      ([link, file, anchor]) => {
        const target = file ? join(dirname(path), file) : path;
        return existsSync(target) && (!anchor || anchors(target).includes(anchor)) ? [] : `${path} ${link}`;
      },
    ),
  );
  expect(broken).toEqual([]);
  const index = readFileSync('docs/README.md', 'utf8');
  const names = PAGES.map(({ path }) => path.replaceAll('\\', '/').replace('docs/', ''));
  expect(names.filter((name) => name !== 'README.md' && !index.includes(`(${name})`))).toEqual([]);
});

test('the table of stored formats gives the versions that the code has', () => {
  const [, table] = /## Stored formats(.*?)\n## /s.exec(readFileSync('docs/upgrades.md', 'utf8'));
  const rows = [...table.matchAll(/^\|[^|]*\| (\d+) .*`(\S+\.ts)` *\|/gm)];
  expect(rows).toHaveLength(11);
  for (const [, listed, file] of rows) {
    // A format that has never needed a number in its source is at version 1.
    const [, version = '1'] = /(?:VERSION = '?v?|encrypted-v)(\d+)/.exec(readFileSync(file, 'utf8')) ?? [];
    expect(`${file} ${listed}`).toBe(`${file} ${file.startsWith('record/') ? FORMAT_VERSION : version}`);
  }
});
