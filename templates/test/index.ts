import { readdirSync } from 'node:fs';

// `npm test` runs this file, which loads every *.test.ts in this folder and below it.
for (const file of readdirSync(new URL('.', import.meta.url), { recursive: true, encoding: 'utf8' })) {
  if (file.endsWith('.test.ts')) await import(`./${file}`);
}
