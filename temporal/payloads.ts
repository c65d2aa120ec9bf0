import type { Client } from '@temporalio/client';
import type { Payload, SerializationContext } from '@temporalio/common';

/** The first value of payloads that came from one of Temporal's raw responses. */
export async function decodeFirst<T>(
  client: Client,
  encoded: Payload[] | null | undefined,
  context: SerializationContext,
): Promise<T | undefined> {
  let payloads = encoded ?? [];
  if (payloads.length === 0) return undefined;
  const { payloadCodecs, payloadConverter } = client.options.loadedDataConverter;
  for (const codec of payloadCodecs.toReversed()) payloads = await codec.decode(payloads, context);
  return payloads[0] && payloadConverter.fromPayload<T | undefined>(payloads[0], context);
}

/** A value as one payload, for one of Temporal's raw requests. */
export async function encodeOne(client: Client, value: unknown, context: SerializationContext): Promise<Payload> {
  const { payloadCodecs, payloadConverter } = client.options.loadedDataConverter;
  let payloads = [payloadConverter.toPayload(value, context)];
  for (const codec of payloadCodecs) payloads = await codec.encode(payloads, context);
  return payloads[0] ?? {};
}
