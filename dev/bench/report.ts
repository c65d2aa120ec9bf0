import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { cpus, totalmem } from 'node:os';
import { chart } from './chart.ts';
import type { Row } from './row.ts';

type Results = Record<string, { date: string; machine: string; rows: Row[] }>;

const RESULTS = new URL('../results.json', import.meta.url);
const PAGE = new URL('../../../docs/performance.md', import.meta.url);
const CHART = new URL('../../../docs/history.svg', import.meta.url);

export function table(rows: Row[]): string {
  const lines = rows.map(({ measure, steadyhand, floor, peer, target, met }) => [
    ...[measure, steadyhand, floor, peer, target],
    met === undefined ? '' : met ? 'yes' : '**no**',
  ]);
  const head = ['Measure', 'Steadyhand', 'Floor', 'Peer', 'Target', 'Met'];
  return [head, head.map(() => '---'), ...lines].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

/** Replaces one measure's rows in the results, and writes the page's table and the chart from them. */
export async function save(name: string, rows: Row[], order: string[]): Promise<void> {
  const results: Results = existsSync(RESULTS) ? JSON.parse(await readFile(RESULTS, 'utf8')) : {};
  const hardware = `${cpus().length} cores (${cpus()[0]?.model.trim()}), ${Math.round(totalmem() / 2 ** 30)} GB`;
  results[name] = {
    date: new Date().toISOString().slice(0, 10),
    machine: `${hardware}, Node ${process.versions.node}`,
    rows,
  };
  await writeFile(RESULTS, `${JSON.stringify(results, null, 2)}\n`);

  const all = order.flatMap((one) => (results[one] ? { name: one, ...results[one] } : []));
  const names = new Map<string, string[]>();
  for (const { name, date, machine } of all) {
    const where = `on ${date} with ${machine}`;
    names.set(where, [...(names.get(where) ?? []), `\`${name}\``]);
  }
  const notes = [...names].map(([where, measures]) => `- Measured ${where}: ${measures.join(', ')}.`);
  const figures = `${table(all.flatMap((one) => one.rows))}\n\n${notes.join('\n')}\n`;
  const page = await readFile(PAGE, 'utf8');
  await writeFile(
    PAGE,
    page.replace(/(?<=<!-- figures -->\n).*(?=<!-- \/figures -->)/s, () => `${figures}\n`),
  );
  const curves = rows.flatMap((row) => row.curves ?? []);
  if (curves.length > 0) await writeFile(CHART, chart(curves));
}
