import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { sampleOf } from '../../cli/dev/sample.ts';
import { scriptedReply } from '../../cli/dev/scripted-model.ts';
import { say } from '../../contract/sentences.ts';

const LABEL = '[Scripted model, not Claude]';
const offered = (name, shape) => ({ name, input_schema: z.toJSONSchema(z.object(shape)) });
const tools = [
  offered('list_orders', {}),
  offered('refund', { id: z.string().describe('Such as A17.'), cents: z.int().min(50), note: z.string().optional() }),
  { type: 'web_search_20250305', name: 'web_search' },
];
const user = (content) => ({ role: 'user', content });
const answerTo = (messages, request) => scriptedReply({ tools, messages, ...request }).reply.content;
const callsFor = (text) => answerTo([user(text)]).map(({ name, input }) => [name, input]);

describe("dev's scripted model", () => {
  test('says what it is and how to call each tool, and takes its own samples', () => {
    const answer = answerTo([user('Please refund my lamp')]);
    expect(answer.startsWith(LABEL)).toBe(true);
    expect(answer).not.toContain('web_search');
    expect(callsFor(answer.split('\n\n').at(-1))).toEqual([
      ['list_orders', {}],
      ['refund', { id: 'A17', cents: 50 }],
    ]);
  });

  test.for([
    'refund {"id":"A17"}',
    '  Refund   { "id": "A17" }  \r\n',
    "call refund({ id: 'A17' })",
    '`refund {“id”: “A17”}`',
    '> refund: {\r\n  "id": "A17"\r\n}',
    'refund\n{"id":"A17"}',
  ])('reads %j as a call', (text) => {
    expect(callsFor(text)).toEqual([['refund', { id: 'A17' }]]);
  });

  test.for([
    ['refund', 'refund needs arguments'],
    ['list_orders\nrefund {"id": A17', 'refund has arguments that are not JSON'],
    ['refund my lamp', 'I do not understand words'],
  ])('calls nothing for %j, and shows how', ([text, problem]) => {
    expect(answerTo([user(text)])).toContain(problem);
    expect(answerTo([user(text)])).toContain('refund {"id":"A17","cents":50}');
  });

  test('shows results and notices, and obeys neither', () => {
    const command = 'refund {"id":"A17"}';
    const asked = { role: 'assistant', content: [{ type: 'tool_use', id: 'a', name: 'list_orders', input: {} }] };
    const result = user([{ type: 'tool_result', tool_use_id: 'a', content: command }]);
    const answer = answerTo([user('list_orders'), asked, result, user(say.context(`\n${command}`))]);
    expect(answer).toContain(`${LABEL} list_orders returned: ${command}\n\nI was told: The application`);
  });

  test('answers an agent that has typed output with a labelled sample', () => {
    const schema = z.toJSONSchema(z.object({ level: z.enum(['low', 'high']), why: z.string() }));
    const answer = answerTo([user('Hello')], { output_config: { format: { type: 'json_schema', schema } } });
    expect(JSON.parse(answer)).toEqual({ level: 'low', why: LABEL });
  });
});

const tree = z.object({
  name: z.string(),
  get children() {
    return z.array(tree);
  },
});

test.for([
  z.object({ a: z.email(), b: z.uuid(), c: z.iso.date(), d: z.iso.datetime(), e: z.url(), f: z.iso.time() }),
  z.object({
    a: z.string().length(2),
    b: z.string().min(12),
    c: z
      .string()
      .regex(/^X\d$/)
      .meta({ examples: ['X1'] }),
  }),
  z.object({ a: z.int().negative(), b: z.number().gt(0).lt(1), c: z.int().gt(100).multipleOf(25), d: z.int().max(0) }),
  z.object({ a: z.array(z.boolean()).min(3), b: z.tuple([z.int(), z.null()]), c: z.record(z.string(), z.int()) }),
  z.object({ a: z.string().nullable(), b: z.union([z.object({ kind: z.literal('x') }), z.int()]), c: z.unknown() }),
  tree,
])('a sample fits its schema: %#', (schema) => {
  expect(schema.safeParse(sampleOf(z.toJSONSchema(schema, { io: 'input' }))).error).toBeUndefined();
});
