import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { ExternalStorage, StorageDriverClaim } from '@temporalio/common';
import { describe, test } from 'vitest';
import { agent, resultsOf, tool } from '../support/agents.ts';
import { pages, pageText, runsOf, say, segmentsOf, stage, system } from '../support/long-conversations.ts';

const config = { agents: [agent([tool('page', { run: pageText })], { system })], eventsPerRun: 20 };
const payloadConverterPath = fileURLToPath(new URL('../support/marking-converter.cjs', import.meta.url));

/** Holds a conversation with an attachment and sealed runs. Gives the payloads that start its runs and segments. */
async function startingPayloads(expect, dataConverter, options = {}) {
  await using env = await stage(config, { temporal: { dataConverter }, ...options });
  const { chat, requests } = await env.open('helper', pages(4, 50_000));
  const message = pageText({ n: -1, size: 100_000 });
  expect(await say(chat, message)).toMatchObject({ text: 'Done.' });
  const transcript = await chat.transcript();
  expect(transcript[0].content).toBe(message);
  expect(resultsOf(transcript).map(({ content }) => content)).toEqual(
    [0, 1, 2, 3].map((n) => pageText({ n, size: 50_000 })),
  );
  expect(requests.at(-1).messages).toEqual(transcript.slice(0, -1));

  const [segment] = await segmentsOf(env, chat.id);
  const { workflowService } = env.client.temporal;
  const firstPayload = async (workflowId) => {
    const { history } = await workflowService.getWorkflowExecutionHistory({
      namespace: 'default',
      execution: { workflowId },
    });
    return history.events[0].workflowExecutionStartedEventAttributes.input.payloads[0];
  };
  expect((await runsOf(env, chat.id)).length).toBeGreaterThan(1);
  return await Promise.all([chat.id, segment].map(firstPayload));
}

const encodings = (payloads) => payloads.map(({ metadata }) => Buffer.from(metadata.encoding).toString());

describe.concurrent("an application's data converter covers runs, segments and attachments", () => {
  test('with a codec', async ({ expect }) => {
    const codec = {
      encode: async (payloads) =>
        payloads.map(({ metadata, data }) => ({
          metadata: { encoding: Buffer.from('reversed'), was: metadata.encoding },
          data: Buffer.from(data ?? []).reverse(),
        })),
      decode: async (payloads) =>
        payloads.map(({ metadata, data }) =>
          metadata.was
            ? { metadata: { encoding: metadata.was }, data: Buffer.from(data ?? []).reverse() }
            : { metadata, data },
        ),
    };
    expect(encodings(await startingPayloads(expect, { payloadCodecs: [codec] }))).toEqual(['reversed', 'reversed']);
  });

  test('with a payload converter', async ({ expect }) => {
    const payloads = await startingPayloads(expect, { payloadConverterPath }, { workflowBundle: '' });
    expect(encodings(payloads)).toEqual(['marked', 'marked']);
  });

  test('with external storage', async ({ expect }) => {
    const stored = new Map();
    const driver = {
      name: 'memory',
      type: 'memory',
      store: async (_context, payloads) =>
        payloads.map((payload) => {
          const key = randomUUID();
          stored.set(key, payload);
          return new StorageDriverClaim({ key });
        }),
      retrieve: async (_context, claims) => claims.map(({ claimData }) => stored.get(claimData.key)),
    };
    const externalStorage = new ExternalStorage({ drivers: [driver], payloadSizeThreshold: 1_000 });
    const payloads = await startingPayloads(expect, { externalStorage });
    expect(Math.max(...payloads.map(({ data }) => data.length))).toBeLessThan(1_000);
  });

  test('and a bundle that was built without it is refused', async ({ expect }) => {
    await expect(stage(config, { temporal: { dataConverter: { payloadConverterPath } } })).rejects.toThrow(
      /data converters.*steadyhand bundle/,
    );
  });
});
