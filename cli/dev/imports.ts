import { createRequire, register } from 'node:module';
import { dirname, extname, join, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { MessageChannel, receiveMessageOnPort } from 'node:worker_threads';
import { messageOf } from '../failure.ts';
import { PACKAGE_ROOT } from '../project-manifest.ts';

const REPORT_EVERY_MS = 1_000;
const EXTENSIONS = ['.ts', '.mts', '.cts', '.tsx', '.js', '.mjs', '.cjs', '.json'];
const STACK_FRAME = /^\s+at (?:.*? \()?(?:async )?(file:.+?|(?:\/|[A-Za-z]:).+?):(\d+):\d+\)?$/gm;
const MISSING_MODULE = /Cannot find module '(\.[^']*)'\nRequire stack:\n- (.+)/;
const BAD_JSON = /^(.+\.json): /;

/** Installed packages change with package.json. One that is linked from elsewhere counts as the developer's own. */
const isOwn = (file: string): boolean =>
  !file.split(sep).includes('node_modules') && !file.startsWith(join(PACKAGE_ROOT, 'dist', sep));

/** Reports each of the developer's files that this process loads from now on. The result reports those so far at once. */
export function trackImports(onFiles: (files: string[]) => void): () => void {
  const { port1, port2 } = new MessageChannel();
  register(`./import-hooks${extname(import.meta.url)}`, import.meta.url, { data: port2, transferList: [port2] });
  // Whatever is not loaded as ESM is here: CommonJS, JSON, and the TypeScript that jiti compiles.
  const { cache } = createRequire(import.meta.url);
  const seen = new Set<string>();
  const report = () => {
    const loaded = Object.keys(cache);
    for (let got = receiveMessageOnPort(port1); got; got = receiveMessageOnPort(port1))
      loaded.push(fileURLToPath(got.message));
    const fresh = loaded.filter((file) => !seen.has(file));
    for (const file of fresh) seen.add(file);
    const own = fresh.map((file) => resolve(file)).filter(isOwn);
    if (own.length > 0) onFiles(own);
  };
  setInterval(report, REPORT_EVERY_MS).unref();
  return report;
}

const rootOf = (error: unknown): unknown => (error instanceof Error && error.cause ? rootOf(error.cause) : error);

function ownFrames(error: unknown): { file: string; line: string }[] {
  const { stack = '' } = Object(rootOf(error)) as Partial<Error>;
  return [...stack.matchAll(STACK_FRAME)]
    .map(([, place = '', line = '']) => ({
      file: place.startsWith('file:') ? fileURLToPath(place) : resolve(place),
      line,
    }))
    .filter(({ file }) => isOwn(file));
}

/** The line of the developer's code that threw, unless the message names a place itself. */
export function placeOf(error: unknown): string | undefined {
  const [frame] = ownFrames(error);
  return frame && !/:\d+:\d+/.test(messageOf(rootOf(error))) ? `${frame.file}:${frame.line}` : undefined;
}

/** Files that never finished loading, and whose next version may cure the error. A missing one has several names. */
export function filesBehind(error: unknown): string[] {
  const message = messageOf(rootOf(error));
  const files = [...ownFrames(error).map(({ file }) => file), ...(BAD_JSON.exec(message)?.slice(1) ?? [])];
  const [, specifier, importer] = MISSING_MODULE.exec(message) ?? [];
  if (!specifier || !importer) return files;
  const path = resolve(dirname(importer), specifier);
  const stems = [path.replace(/\.[cm]?js$/, ''), join(path, 'index')];
  return [...files, path, ...stems.flatMap((stem) => EXTENSIONS.map((extension) => stem + extension))];
}
