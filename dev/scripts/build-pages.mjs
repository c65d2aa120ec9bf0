// Bundles the browser code into dist, so that the published package needs neither its libraries nor a bundler.
import { appendFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('../..', import.meta.url));

const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: ['server/pages/app.tsx', 'server/pages/app.css', 'server/pages/icon.svg'],
  outdir: 'dist/server/pages',
  bundle: true,
  minify: true,
  format: 'esm',
  target: ['chrome111', 'firefox121', 'safari16.4'],
  loader: { '.svg': 'copy' },
  metafile: true,
  logLevel: 'warning',
});

function noticeOf(folder) {
  const file = readdirSync(join(root, folder)).find((name) => /^licen[cs]e/i.test(name));
  if (!file) throw new Error(`${folder} is in the pages' bundle, but has no licence file to go with it.`);
  const licence = readFileSync(join(root, folder, file), 'utf8').replaceAll('*/', '* /');
  return `/*! Includes ${folder.split('node_modules/').at(-1)}.\n\n${licence}*/\n`;
}

const folders = Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
appendFileSync(join(root, 'dist/server/pages/app.js'), [...new Set(folders)].sort().map(noticeOf).join(''));
