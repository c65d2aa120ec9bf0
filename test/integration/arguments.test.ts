import { call, fault } from 'steadyhand/testing';
import { vi } from 'vitest';
import { z } from 'zod';
import { replyMessage } from '../../dist/testing/api/reply-message.js';
import { streamEvents } from '../../dist/testing/api/stream-events.js';
import { finance, textOf, tool } from '../support/agents.ts';
import { stage } from '../support/stage.ts';

const scenario = stage();

/** A call whose arguments are streamed as this text, which no JavaScript value would serialize to. */
const writtenCall = (name, json) => (request) => {
  const events = [...streamEvents(replyMessage({ content: call(name) }, request, 10))];
  events.find(({ delta }) => delta?.type === 'input_json_delta').delta.partial_json = json;
  const body = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
  return fault.raw({ contentType: 'text/event-stream', body });
};

const open = vi.fn(() => 'Opened.');
scenario(
  'a number that parsing would change is not run, and the same digits as text are',
  {
    tools: [tool('open', { inputSchema: z.object({ messageId: z.number().or(z.string()) }), run: open })],
    script: [
      writtenCall('open', '{"messageId": 1290384756102938475}'),
      writtenCall('open', '{"messageId": 0.12345678901234567891}'),
      call('open', { messageId: '1290384756102938475' }),
      'Done.',
    ],
  },
  async ({ expect, ask, results }) => {
    await ask();
    expect((await results()).map(({ content }) => textOf(content))).toEqual([
      expect.stringMatching(/not run: messageId 1290384756102938475 .*Send it as text/),
      expect.stringContaining('not run: messageId 0.12345678901234567891'),
      'Opened.',
    ]);
    expect(open.mock.calls.map(([input]) => input)).toEqual([{ messageId: '1290384756102938475' }]);
  },
);

scenario(
  'a typed answer with such a number is asked for again',
  {
    output: z.object({ id: z.number().or(z.string()) }),
    script: ['{"id":9007199254740993}', '{"id":"9007199254740993"}'],
  },
  async ({ expect, ask }) => expect((await ask()).output).toEqual({ id: '9007199254740993' }),
);

const pay = vi.fn(() => 'Paid.');
scenario(
  'an edit with an unknown key or a rounded number is invalid, from the client and as a raw signal',
  {
    tools: [
      tool('pay', {
        effect: 'write',
        inputSchema: z.object({ amountCents: z.number() }),
        approval: { by: { role: 'finance' } },
        run: pay,
      }),
    ],
    script: [call('pay', { amountCents: 90_000 }), 'Done.'],
  },
  async ({ expect, chat, approvals, decide, handle, audit }) => {
    const turn = await chat.send('Pay');
    const [approval] = await approvals(1);
    const edits = [{ amountCents: 90_000, amountcents: 5_000 }, JSON.parse('{"amountCents":1290384756102938475}')];
    const refusals = [/ignore "amountcents"/, /^amountCents is a number that cannot/].map((detail) => ({
      status: 'invalid',
      detail: expect.stringMatching(detail),
    }));
    for (const input of edits) {
      await handle.signal('decision', { approvalId: approval.id, verdict: 'approve', approver: finance(), input });
    }
    for (const [index, input] of edits.entries()) {
      expect(await decide(approval, 'approve', finance(), { input })).toMatchObject(refusals[index]);
    }
    expect((await audit('decision')).slice(0, 2).map(({ result }) => result)).toMatchObject(refusals);
    await decide(approval, 'approve', finance(), { input: { amountCents: 5_000 } });
    await turn.result();
    expect(pay.mock.calls.map(([input]) => input)).toEqual([{ amountCents: 5_000 }]);
  },
);

scenario(
  'an edit whose digits are lost in decoding or encoding is invalid',
  {
    tools: [
      tool('rate', { inputSchema: z.object({ rate: z.number().nullable() }), approval: { by: { role: 'finance' } } }),
    ],
    script: [call('rate', { rate: 1 }), 'Denied.'],
  },
  async ({ expect, env, chat, approvals, decide, handle, audit }) => {
    const turn = await chat.send('Set it');
    const [approval] = await approvals(1);
    const decision = JSON.stringify({ approvalId: approval.id, verdict: 'approve', approver: finance() });
    const json = decision.replace(/}$/, ',"input":{"rate":0.12345678901234567891}}');
    await env.client.temporal.workflowService.signalWorkflowExecution({
      namespace: env.client.temporal.options.namespace,
      workflowExecution: { workflowId: chat.id },
      signalName: 'decision',
      input: { payloads: [{ metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from(json) }] },
    });
    await handle.signal('decision', json);
    const refusal = { status: 'invalid', detail: expect.stringMatching(/^rate is a number that cannot/) };
    for (const rate of [Number.POSITIVE_INFINITY, Number.NaN]) {
      expect(await decide(approval, 'approve', finance(), { input: { rate } })).toMatchObject(refusal);
    }
    await decide(approval, 'deny', finance());
    await turn.result();
    const results = (await audit('decision')).map(({ result }) => result);
    expect(results).toMatchObject([refusal, refusal, { outcome: 'denied' }]);
  },
);

const found = { type: 'search_result', source: 'kb-7', title: 'Returns', content: [{ type: 'text', text: '30 days' }] };
const upload = { type: 'container_upload', file_id: 'file_1' };
scenario(
  'search results and uploads reach the API from messages and from results',
  {
    tools: [tool('search', { run: () => [found] }), tool('export', { run: () => [upload] })],
    script: [[call('search'), call('export')], 'Done.'],
  },
  async ({ expect, ask, requests }) => {
    expect((await ask([found, upload])).status).toBe('answered');
    const [message, , results] = requests[1].messages;
    expect(message.content).toMatchObject([found, upload]);
    expect(results.content).toMatchObject([{ content: [found] }, { type: 'tool_result' }, upload]);
  },
);

async function* steps() {}
scenario(
  'a run that returns a generator is no success',
  { tools: [tool('work', { run: () => steps() })], script: [call('work'), 'Sorry.'] },
  async ({ expect, ask, results }) => {
    await ask();
    expect(await results()).toMatchObject([{ is_error: true }]);
  },
);

scenario(
  "a tool's callers, examples and streaming reach the API",
  {
    tools: [
      tool('find', {
        allowedCallers: ['direct', 'code_execution_20260120'],
        inputExamples: [{ city: 'Oslo' }],
        eagerInputStreaming: true,
      }),
    ],
    serverTools: [{ type: 'code_execution_20260120', name: 'code_execution' }],
    script: ['Hello.'],
  },
  async ({ expect, ask, requests }) => {
    await ask();
    expect(requests[0].tools[0]).toMatchObject({
      allowed_callers: ['direct', 'code_execution_20260120'],
      input_examples: [{ city: 'Oslo' }],
      eager_input_streaming: true,
    });
  },
);
