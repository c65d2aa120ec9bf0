import { isDeepStrictEqual } from 'node:util';
import { finderBy } from './groups.ts';
import { messageIdsIn, refOf } from './reading.ts';
import type { ConversationRecord, CopyRecord, LedgerRow, Message, SoakRecord } from './record.ts';

function* faultsOfFork(
  { id, before, at }: CopyRecord,
  read: Message[],
  source: ConversationRecord | undefined,
  ledger: LedgerRow[],
): Iterable<string> {
  const shared = read.slice(0, read.findLastIndex(({ role }) => role === 'assistant') + 1);
  if (source?.transcript && !isDeepStrictEqual(shared, source.transcript.slice(0, shared.length)))
    yield `${id} changed what its source's model had read`;
  if (before && messageIdsIn(read).includes(before)) yield `${id} holds ${before}, which it was to leave out`;
  const text = JSON.stringify(read);
  for (const { input } of ledger.filter((row) => row.at < at)) {
    // A sub-agent's write counts by its task.
    if (!text.includes(refOf(input).replace(/-office.*/, ''))) yield `${id} knows nothing of ${refOf(input)}`;
  }
}

function* faultsOfImport({ id }: CopyRecord, read: Message[], copies: CopyRecord[]): Iterable<string> {
  const [original = []] = copies.find((one) => one.kind === 'fork')?.requests ?? [];
  if (!isDeepStrictEqual(messageIdsIn(read), messageIdsIn(original))) yield `${id} lost or repeated a message`;
  // The agent's context for the import's own turn stands ahead of the last message.
  const imported = read.filter((one) => one !== read.at(-2) || !String(one.content).includes('gives this context'));
  if (JSON.stringify(imported).includes('[Runtime notice')) yield `imported text passed for the runtime in ${id}`;
}

/** A write that a copy made again would be a duplicate, which has a check of its own. */
export function* faultyCopies(record: SoakRecord): Iterable<string> {
  const sources = new Map(record.conversations.map((one) => [one.id, one]));
  const rowsOf = finderBy(record.ledger, ({ userId }) => userId);
  const copiesOf = finderBy(record.copies, ({ sourceId }) => sourceId);
  for (const copy of record.copies) {
    const { kind, id, sourceId, result, title, labels, requests } = copy;
    if (result?.text !== `Answer to ${id}.`) yield `${id} ended with ${JSON.stringify(result)}`;
    else if (title !== `Title of ${id}` || labels?.source !== sourceId) yield `${id} lost its title or its label`;
    const source = sources.get(sourceId);
    for (const read of requests) {
      if (kind === 'fork') yield* faultsOfFork(copy, read, source, rowsOf(source?.user.id));
      else yield* faultsOfImport(copy, read, copiesOf(sourceId));
    }
  }
}
