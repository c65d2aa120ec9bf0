import { terminalLine, terminalText } from './terminal-text.ts';

/** The command's result. Everything printed from here is made safe for a terminal. */
export function print(text: string): void {
  process.stdout.write(`${terminalText(text)}\n`);
}

/** Progress and remarks, which stay out of a pipe. */
export function remark(text: string): void {
  process.stderr.write(`${terminalText(text)}\n`);
}

export const warn = (code: string, message: string, { json }: { json?: boolean }): void =>
  remark(json ? JSON.stringify({ warning: { code, message } }) : `Warning: ${message}`);

export const printJson = (value: unknown): void => print(JSON.stringify(value, null, 2));

export const printJsonLine = (value: unknown): void => print(JSON.stringify(value));

/** Aligned columns. A row whose last cell is undefined is left out. */
export function table(given: (string | undefined)[][]): string {
  const rows = given.filter((row) => row.at(-1) !== undefined).map((row) => row.map((cell = '') => terminalLine(cell)));
  const widths: number[] = [];
  for (const row of rows) for (const [n, cell] of row.entries()) widths[n] = Math.max(widths[n] ?? 0, cell.length);
  const padded = (row: string[]) => row.map((cell, n) => (n < row.length - 1 ? cell.padEnd(widths[n] ?? 0) : cell));
  return rows.map((row) => padded(row).join('  ')).join('\n');
}
