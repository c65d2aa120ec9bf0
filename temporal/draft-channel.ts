// Partial text that travels beside Temporal. It passes through the same converter and codecs as a heartbeat would.
import { createHash } from 'node:crypto';
import type { Broadcast, DraftMessage } from '../contract/drafts.ts';
import { isEncrypted } from './encryption.ts';
import { decodeFirst, encodeOne } from './payloads.ts';
import type { TemporalAccess } from './queries.ts';

const NEWLINE = 0x0a;

/** A hash, because an id can say who the customer is, and can be longer than a topic may be. */
export const topicOf = ({ settings }: TemporalAccess, workflowId: string): string =>
  `steadyhand_${createHash('sha256')
    .update(JSON.stringify([settings.namespace, workflowId]))
    .digest('hex')
    .slice(0, 40)}`;

const contextOf = ({ settings }: TemporalAccess, workflowId: string) =>
  ({ type: 'workflow', namespace: settings.namespace, workflowId }) as const;

export async function sendDraft(
  broadcast: Broadcast,
  temporal: TemporalAccess,
  workflowId: string,
  message: DraftMessage,
): Promise<void> {
  const { metadata, data } = await encodeOne(temporal.client, message, contextOf(temporal, workflowId));
  const fields = Object.entries(metadata ?? {}).map(([name, value]) => [name, Buffer.from(value).toString('base64')]);
  const bytes = Buffer.concat([Buffer.from(`${JSON.stringify(fields)}\n`), data ?? new Uint8Array()]);
  await broadcast.send(topicOf(temporal, workflowId), bytes);
}

async function decode(temporal: TemporalAccess, workflowId: string, message: Uint8Array) {
  const end = message.indexOf(NEWLINE);
  const fields = JSON.parse(Buffer.from(message.subarray(0, end)).toString()) as [string, string][];
  const metadata = Object.fromEntries(fields.map(([name, value]) => [name, Buffer.from(value, 'base64')]));
  const payload = { metadata, data: message.subarray(end + 1) };
  // Whoever can connect to the database can send, so with keys only what was sealed with one is believed.
  if (temporal.settings.encryptionKeys.ids.length > 0 && !isEncrypted(payload)) return undefined;
  return decodeFirst<DraftMessage>(temporal.client, [payload], contextOf(temporal, workflowId));
}

function isDraftMessage(message: DraftMessage | undefined): message is DraftMessage {
  const { id, seq, text, thinking, from } = message?.piece ?? {};
  return (
    [message?.sender, id, text, thinking].every((field) => typeof field === 'string') &&
    [seq, from?.[0], from?.[1]].every((count) => Number.isSafeInteger(count) && (count as number) >= 0)
  );
}

/** Passes on one conversation's messages, in order. One that cannot be read counts as lost. */
export function listenForDrafts(
  broadcast: Broadcast,
  temporal: TemporalAccess,
  workflowId: string,
  { receive, until }: { receive(message: DraftMessage): void; until: AbortSignal },
): void {
  let decoded: Promise<unknown> = Promise.resolve();
  const take = (bytes: Uint8Array) => {
    const decoding = decode(temporal, workflowId, bytes).catch(() => undefined);
    decoded = decoded.then(() => decoding).then((message) => isDraftMessage(message) && receive(message));
  };
  broadcast.listen(topicOf(temporal, workflowId), take, until);
}
