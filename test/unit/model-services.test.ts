import { fault, reply, scriptedClaude } from 'steadyhand/testing';
import { describe, expect, test } from 'vitest';
import { agent } from '../support/agents.ts';
import { modelRounds } from '../support/model-rounds.ts';

const ARN = 'arn:aws:bedrock:eu-west-1:1:application-inference-profile/abc';

describe("the context's size", () => {
  test.for([
    ['claude-fable-5-2', 750_000],
    ['claude-opus-5', 750_000],
    ['claude-sonnet-5-5', 750_000],
    ['claude-haiku-5-5', 750_000],
    ['us.anthropic.claude-opus-4-6-v1', 750_000],
    ['claude-haiku-4-5@20251001', 150_000],
    ['claude-sonnet-4-20250514', 150_000],
    [ARN, 150_000],
  ])('%s is compacted at %i tokens', ([model, tokens]) => {
    expect(agent([], { model }).compactAt).toBe(tokens);
  });

  const searches = [1, 2, 3, 4].flatMap((n) => [
    { type: 'server_tool_use', id: `s${n}`, name: 'web_search', input: {} },
    { type: 'web_search_tool_result', tool_use_id: `s${n}`, content: [] },
  ]);
  const last = { type: 'message', input_tokens: 10_500, output_tokens: 20 };

  test.for([
    ['readings that are added up', { content: [...searches, 'Found.'] }],
    [
      'a count of searches alone',
      { content: 'Found.', usage: { input_tokens: 50_000, server_tool_use: { web_search_requests: 4 } } },
    ],
    [
      'iterations',
      { content: 'Found.', usage: { input_tokens: 50_000, iterations: [{ ...last, input_tokens: 39_500 }, last] } },
    ],
  ])('is not the sum that server tools leave in the usage: %s', async ([, answer]) => {
    const chat = await modelRounds([reply(answer), 'Next.'], { compactAt: 20_000 });
    const { contextTokens, usage } = await chat.say('x'.repeat(40_000));
    expect(usage.inputTokens).toBeGreaterThanOrEqual(50_000);
    expect(Math.round(contextTokens / 2_000)).toBe(5);
    expect(await chat.say('More')).toMatchObject({ stop: 'answer' });
  });

  test("a context near Bedrock's 20 MB is full", async () => {
    const data = `JVBERi0x${'A'.repeat(16 * 1024 * 1024)}`;
    const chat = await modelRounds([], { model: ARN });
    const pdf = { type: 'document', source: { type: 'base64', media_type: 'application/pdf', data } };
    expect(await chat.say([pdf])).toMatchObject({ kind: 'context_full', certain: false });
  });
});

describe('the fallback model', () => {
  const manual = { type: 'enabled', budget_tokens: 2_000 };
  const opus = { model: 'claude-opus-5-5', thinking: { type: 'adaptive' }, effort: 'xhigh', maxTokens: 100_000 };

  test.for([
    [{ ...opus, request: { speed: 'fast' }, fallbackModel: 'claude-haiku-4-5' }, { max_tokens: 64_000 }],
    [
      { ...opus, fallbackModel: 'claude-sonnet-4-6' },
      { thinking: opus.thinking, effort: 'high', max_tokens: 64_000 },
    ],
    [{ request: { output_config: { effort: 'low' } }, fallbackModel: 'claude-haiku-4-5' }, {}],
    [{ model: 'claude-haiku-4-5', thinking: manual, fallbackModel: 'claude-opus-5-6' }, { thinking: opus.thinking }],
    [{ model: 'claude-opus-5', thinking: { type: 'disabled' }, fallbackModel: 'claude-fable-5-2' }, {}],
    [
      { ...opus, fallbackModel: 'claude-haiku-4-5', fallbackSettings: { thinking: manual, maxTokens: 8_000 } },
      { thinking: manual, max_tokens: 8_000 },
    ],
  ])('gets settings that it takes: %j', async ([options, expected]) => {
    const chat = await modelRounds([fault.status(529), 'Instead.'], options);
    expect(await chat.say('Go', {}, { attempt: 3 })).toMatchObject({ model: options.fallbackModel });
    const { thinking, output_config: { effort } = {}, max_tokens, speed } = chat.requests[1];
    expect({ thinking, effort, max_tokens, speed }).toEqual({ max_tokens: 16_000, ...expected });
  });

  test('must be named if it has settings, and they must be known', () => {
    expect(() => agent([], { fallbackSettings: {} })).toThrow('no fallbackModel');
    expect(() => agent([], { fallbackModel: 'claude-opus-5', fallbackSettings: { efort: 'low' } })).toThrow('efort');
  });
});

describe("the clouds' errors", () => {
  const http = (status, body) => fault.raw({ status, contentType: 'application/json', body: JSON.stringify(body) });
  const inStream = (error) =>
    fault.raw({
      contentType: 'text/event-stream',
      body: `event: error\ndata: ${JSON.stringify({ type: 'error', error })}\n\n`,
    });
  const google = (message) => ({ code: 400, status: 'INVALID_ARGUMENT', message });
  const full = { kind: 'context_full', certain: true };
  const invalid = { kind: 'failed', blameContent: true };

  test.for([
    [http(400, { message: 'Input is too long for requested model.' }), full],
    [http(400, { message: 'too many total text bytes: 9437184 > 9000000' }), full],
    [
      http(400, {
        message: "Value at 'body' failed to satisfy constraint: Member must have length less than or equal to 25000000",
      }),
      full,
    ],
    [http(400, { message: 'Malformed input request' }), invalid],
    [inStream({ type: 'validationException', message: 'Input is too long for requested model.' }), full],
    [inStream({ type: 'ValidationException', message: 'Malformed input request' }), invalid],
    [inStream({ type: 'accessDeniedException', message: 'No.' }), { kind: 'failed', blameContent: false }],
    [http(400, [{ error: google('Prompt is too long') }]), full],
    [http(400, { error: google('Request payload size exceeds the limit: 31457280 bytes.') }), full],
    [inStream(google('Request contains an invalid argument.')), invalid],
  ])('%j is not retried', async ([error, outcome]) => {
    expect(await (await modelRounds([error])).say('Go')).toMatchObject(outcome);
  });

  test.for([
    inStream({ type: 'throttlingException', message: 'Too many tokens, please wait.' }),
    inStream({ type: 'modelStreamErrorException', message: 'Try again.' }),
    http(424, { message: 'The model failed.' }),
  ])('%j is retried', async (error) => {
    await expect((await modelRounds([error])).say('Go')).rejects.toMatchObject({ nonRetryable: false });
  });

  test("Bedrock's overload leads to the fallback, and an ARN gets its breakpoint on the last block", async () => {
    const overload = inStream({ type: 'serviceUnavailableException', message: 'Busy.' });
    const chat = await modelRounds([overload, 'Instead.'], { model: ARN, fallbackModel: `${ARN}2` });
    expect(await chat.say('Go', {}, { attempt: 3 })).toMatchObject({ model: `${ARN}2` });
    expect(chat.requests[0].messages[0].content[0].cache_control).toEqual({ type: 'ephemeral' });
  });
});

describe('a 401', () => {
  async function withTokens(script) {
    const seen = [];
    let issued = 0;
    const credentials = async () => ({ token: `token-${++issued}`, expiresAt: null });
    const chat = await modelRounds(script, {
      client: (claude) => claude.client.withOptions({ credentials }),
      claude: { onRequest: (_request, _body, headers) => seen.push(headers.authorization) },
    });
    return { result: await chat.say('Go'), seen };
  }

  test('is sent again with a fresh token', async () => {
    expect(await withTokens([fault.status(401), 'Hello.'])).toMatchObject({
      result: { stop: 'answer' },
      seen: ['Bearer token-1', 'Bearer token-2'],
    });
  });

  test('fails the turn if the fresh token gets one too', async () => {
    const { result, seen } = await withTokens(() => fault.status(401));
    expect([result.reason, seen.length]).toEqual(['authentication_error', 2]);
  });
});

test.for([
  [{ model: 'claude-haiku-4-5', output_config: { effort: 'low' } }, 'effort parameter'],
  [{ model: 'claude-opus-4-6', output_config: { effort: 'xhigh' } }, "effort level 'xhigh'"],
  [{ model: 'claude-sonnet-5-6', speed: 'fast' }, '`speed`'],
  [{ model: 'claude-haiku-4-5', inference_geo: 'us' }, '`inference_geo`'],
  [{ model: 'claude-haiku-4-5', max_tokens: 64_001 }, 'maximum allowed'],
  [{ model: ARN, cache_control: { type: 'ephemeral' } }, 'cache_control'],
  [{ model: ARN, system: 21 }, '413'],
])('the scripted API refuses %j', async ([{ system: megabytes = 0, ...fields }, words]) => {
  const claude = await scriptedClaude(['Accepted.']);
  const messages = [{ role: 'user', content: 'x'.repeat(1 + megabytes * 1024 * 1024) }];
  await expect(claude.client.messages.create({ max_tokens: 9, stream: true, messages, ...fields })).rejects.toThrow(
    words,
  );
  await claude.close();
});
