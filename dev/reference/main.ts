import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { loadDeclarations } from './declarations.ts';
import { collectItems, undocumented } from './items.ts';
import { FOLDER, renderPages } from './pages.ts';

const { entryPoints } = loadDeclarations();
const items = collectItems(entryPoints);
const pages = renderPages(entryPoints, items);
rmSync(FOLDER, { recursive: true, force: true });
mkdirSync(FOLDER);
for (const [path, text] of pages) writeFileSync(path, text);

for (const name of undocumented(items)) {
  console.error(`${name} has no doc comment. Write one, and run \`npm run reference\` again.`);
  process.exitCode = 1;
}
