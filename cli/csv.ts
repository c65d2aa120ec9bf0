import { stringify } from 'csv-stringify/sync';
import { isRecord } from '../contract/content.ts';
import { terminalLine } from './terminal-text.ts';

/** Some spreadsheets skip blanks and quotes before a sign, and some split a line at `;` whatever its quotes say. */
const FORMULA = /(^|;)(?=[\s\p{Cf}"]*[=+\-@＝＋－＠])/gu;

function cellOf(value: unknown): string | number {
  if (typeof value === 'number') return value;
  const text = typeof value === 'string' ? value : value == null ? '' : JSON.stringify(value);
  return terminalLine(text).replace(FORMULA, "$1'");
}

/** One line. Lists and objects become JSON, and an apostrophe stands before whatever could be run as a formula. */
export const csvLine = (values: unknown[]): string => stringify([values.map(cellOf)], { eof: false });

/** `columns` are paths, such as `user.id`. */
export const csvRow = (item: object, columns: string[]): string =>
  csvLine(
    columns.map((column) =>
      column.split('.').reduce<unknown>((value, step) => (isRecord(value) ? value[step] : undefined), item),
    ),
  );
