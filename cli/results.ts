import { CommandError, EXIT } from './failure.ts';
import type { GlobalOptions } from './options.ts';
import { print, printJson } from './output.ts';

/** Prints a JSON array, or a paragraph for each item. */
export async function printAll<T>(
  found: AsyncIterable<T> | Iterable<T>,
  { json, describe, none }: GlobalOptions & { describe(item: T): string; none: string },
): Promise<void> {
  const items: T[] = [];
  for await (const item of found) items.push(item);
  if (json) printJson(items);
  else print(items.map(describe).join('\n\n') || none);
}

/** Prints what became of a request. Anything but `recorded` is also a failure. */
export function printReceipt(
  receipt: { status: string; detail?: string },
  { json, recorded, fix = '' }: GlobalOptions & { recorded: string; fix?: string },
): void {
  const { status, detail = status === 'unconfirmed' ? 'Temporal has it, and no worker has judged it yet.' : status } =
    receipt;
  if (json) printJson(receipt);
  if (status === 'unconfirmed') {
    throw new CommandError(status, `${detail} It counts once one runs: \`steadyhand worker\`.`, EXIT.unconfirmed);
  }
  if (status !== 'recorded') throw new CommandError(status, `${detail} ${fix}`.trim());
  if (!json) print(recorded);
}
