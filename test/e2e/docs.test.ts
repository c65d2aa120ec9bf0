import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

const PAGES = ['README.md', ...readdirSync('docs').map((name) => join('docs', name))]
  .filter((path) => path.endsWith('.md'))
  .map((path) => ({ path, text: readFileSync(path, 'utf8') }));

async function typeErrors(folder, samples) {
  mkdirSync(folder, { recursive: true });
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
      code,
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

test('every link leads to a file and a heading, and the README lists every page', () => {
  const anchors = (path) =>
    [...readFileSync(path, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .trim()
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = PAGES.flatMap(({ path, text }) =>
    [...text.replace(/^```.*?^```/gms, '').matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(
      ([link, file, anchor]) => {
        const target = file ? join(dirname(path), file) : path;
        return existsSync(target) && (!anchor || anchors(target).includes(anchor)) ? [] : `${path} ${link}`;
      },
    ),
  );
  expect(broken).toEqual([]);
  expect(
    PAGES.slice(1)
      .filter(({ path }) => !PAGES[0].text.includes(`(${path.replace('\\', '/')})`))
      .map(({ path }) => path),
  ).toEqual([]);
});
