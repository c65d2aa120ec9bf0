// Bundles the browser code into dist, so that the published package needs neither Preact nor a bundler.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const licence = readFileSync(new URL('../../node_modules/preact/LICENSE', import.meta.url), 'utf8');

await build({
  absWorkingDir: fileURLToPath(new URL('../..', import.meta.url)),
  entryPoints: ['server/pages/app.tsx', 'server/pages/app.css', 'server/pages/icon.svg'],
  outdir: 'dist/server/pages',
  bundle: true,
  minify: true,
  format: 'esm',
  target: ['chrome111', 'firefox121', 'safari16.4'],
  loader: { '.svg': 'copy' },
  footer: { js: `/*! Includes Preact.\n\n${licence}*/` },
  logLevel: 'warning',
});
