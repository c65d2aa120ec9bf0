import { readdirSync, readFileSync } from 'node:fs';
import { Project } from 'ts-morph';
import { expect, test } from 'vitest';
import { loadDeclarations } from '../../dev/reference/declarations.ts';
import { collectItems, undocumented } from '../../dev/reference/items.ts';
import { FOLDER, renderPages } from '../../dev/reference/pages.ts';

test('every export has a doc comment, and the reference is current', () => {
  const { entryPoints } = loadDeclarations();
  const items = collectItems(entryPoints);
  expect(undocumented(items), 'Give each of these a doc comment, and run `npm run reference`').toEqual([]);
  const saved = readdirSync(FOLDER)
    .map((name) => `${FOLDER}/${name}`)
    .map((path) => [path, readFileSync(path, 'utf8').replaceAll('\r\n', '\n')]);
  expect(Object.fromEntries(saved), `${FOLDER} is stale. Run \`npm run reference\``).toEqual(
    Object.fromEntries(renderPages(entryPoints, items)),
  );
});

test('a page has each export, its fields and the types that they name, and a missing comment is found', () => {
  const file = new Project({ useInMemoryFileSystem: true, skipLoadingLibFiles: true }).createSourceFile(
    '/dist/shop.d.ts',
    `interface Terms {
       /** In cents. */
       price: number;
     }
     interface Inside { secret: string }
     /** A handle. @opaque */
     export interface Order { inside: Inside }
     /** Buys it. */
     export declare function order(terms: Terms): Order;
     export declare const bare: 1;
     export {};`,
  );
  const entryPoints = [{ name: 'steadyhand/shop', file }];
  const items = collectItems(entryPoints);
  expect(undocumented(items)).toEqual(['bare in shop.ts']);
  const page = renderPages(entryPoints, items).get('docs/reference/shop.md');
  expect(page).toContain('Buys it.\n\n```typescript\nfunction order(terms: Terms): Order;\n```');
  expect(page).toContain('Uses [Order](#order-1), [Terms](#terms).');
  expect(page).toContain('### Terms\n\n- `price: number`: In cents.');
  expect(page).not.toMatch(/inside/i);
});
