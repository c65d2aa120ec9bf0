import Anthropic from '@anthropic-ai/sdk';
import { fault, reply } from 'steadyhand/testing';
import { describe, expect, test } from 'vitest';
import { agent } from '../support/agents.ts';
import { asksForSummary, modelRounds } from '../support/model-rounds.ts';

const [OPUS, HAIKU] = ['claude-opus-5-6', 'claude-haiku-4-5'];
const as = (tenant) => ({ user: { id: 'u', tenant } });
const byTenant = async ({ tenant }) => ({ gold: OPUS, free: ` ${HAIKU}\n`, own: 'our-deployment' })[tenant];
const ofFixedSize = () =>
  reply({ content: 'Hi.', usage: { input_tokens: 1e5, output_tokens: 0, cache_creation_input_tokens: 0 } });

describe('a model for each user', () => {
  test('is asked with the nearest settings that it takes, and priced as itself', async () => {
    const options = { model: byTenant, thinking: { type: 'adaptive' }, effort: 'max', maxTokens: 100_000 };
    const rounds = await modelRounds(ofFixedSize, options);
    const results = [await rounds.say('Hi', as('gold')), await rounds.say('Hi', as('free'))];
    expect(results.map(({ usage }) => usage.dollars)).toEqual([0.4, 0.1]);
    const [gold, free] = rounds.requests;
    expect(gold).toMatchObject({ model: OPUS, thinking: options.thinking, output_config: { effort: 'max' } });
    expect([free.model, free.thinking, free.output_config, free.max_tokens]).toEqual([
      HAIKU,
      undefined,
      undefined,
      64_000,
    ]);
  });

  test('leaves the fallback the settings that were written', async () => {
    const options = { model: byTenant, fallbackModel: OPUS, effort: 'max' };
    const rounds = await modelRounds([fault.status(529), 'Hi.'], options);
    await rounds.say('Hi', as('free'), { attempt: 3 });
    expect(rounds.requests.map(({ model, output_config }) => [model, output_config?.effort])).toEqual([
      [HAIKU, undefined],
      [OPUS, 'max'],
    ]);
  });

  test.each([undefined, 700_000])(
    'is summarized by its own window, and by itself (compactAt %s)',
    async (compactAt) => {
      const long = reply({ content: 'Hi.', usage: { input_tokens: 160_000 } });
      const rounds = await modelRounds((request) => (asksForSummary(request) ? 'So far.' : long), {
        model: byTenant,
        compactAt,
      });
      await rounds.say('Hi', as('gold'));
      expect(await rounds.say('More', as('gold'))).toMatchObject({ kind: 'reply' });
      expect(await rounds.say('More', as('free'))).toMatchObject({ kind: 'context_full' });
      expect(await rounds.compact(as('free'))).toMatchObject({ kind: 'compacted', summary: 'So far.' });
      expect(rounds.requests.at(-1).model).toBe(HAIKU);
    },
  );

  test('is not asked if a dollar cap could not count it, or if there is none', async () => {
    const rounds = await modelRounds(['Hi.'], { model: byTenant });
    const capped = await rounds.say('Hi', { ...as('own'), budget: { dollars: 1 } });
    expect(capped).toMatchObject({
      kind: 'failed',
      reason: 'unpriced_model',
      detail: expect.stringContaining('Add prices'),
    });
    expect(await rounds.ask(as('unknown'))).toMatchObject({ kind: 'failed', reason: 'no_model' });
    expect(rounds.requests).toEqual([]);
    expect(await rounds.ask(as('own'))).toMatchObject({ kind: 'reply', usage: { dollars: null } });
  });

  test('must be an id or a function, and a context a function', () => {
    expect(() => agent([], { model: { gold: OPUS } })).toThrow('has no model');
    expect(() => agent([], { context: 'Today' })).toThrow('has an invalid context. Give a function.');
    const capped = { model: byTenant, limits: { dollars: 1 } };
    expect(() => agent([], { ...capped, fallbackModel: 'ours' })).toThrow('"ours" has no known price');
  });
});

describe('a client for each user', () => {
  test('outlasts a lookup that fails once, and is never replaced by another', async () => {
    let lookups = 0;
    const client = (claude) => (user) => {
      if (lookups++ === 0) throw new Error('The vault is busy.');
      return { acme: claude.client, odd: 'sk-ant-a-key-in-the-place-of-a-client' }[user.tenant];
    };
    const rounds = await modelRounds(['Hi.'], { client });
    expect(await rounds.say('Hi', as('acme'))).toMatchObject({ kind: 'reply' });
    for (const tenant of ['other', 'odd']) {
      const result = await rounds.say('Hi', as(tenant));
      expect(result).toMatchObject({ kind: 'failed', reason: 'no_model_client' });
      expect(JSON.stringify(result)).not.toContain('sk-ant');
    }
    expect(await rounds.compact(as('other'))).toMatchObject({
      kind: 'failed',
      detail: expect.stringContaining('gave no client'),
    });
  });

  test.each([
    ['a refusal that echoes it', fault.status(401, { message: 'Bad key tenant-key-123.' })],
    ['an outage that echoes it', fault.status(502, { message: 'For tenant-key-123.' })],
  ])('keeps its key out of the history after %s', async (_, step) => {
    const rounds = await modelRounds(() => step, {
      client:
        ({ url }) =>
        () =>
          new Anthropic({ apiKey: 'tenant-key-123', baseURL: url }),
    });
    const { detail, message = detail } = await rounds.say('Hi').catch((error) => error);
    expect(message).toContain('[secret]');
    expect(message).not.toContain('tenant-key');
  });
});
