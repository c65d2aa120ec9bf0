import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { serve } from '@hono/node-server';
import { createMcpHandler, Server } from '@modelcontextprotocol/server';
import { agentTool, defineGuard, ToolError } from 'steadyhand';
import { mcpServer } from 'steadyhand/mcp';
import { call, reply, thinking } from 'steadyhand/testing';
import { afterAll, describe } from 'vitest';
import { pinServers } from '../../dist/mcp/pin.js';
import { agent, collect, decoded, finance, tool } from '../support/agents.ts';
import { asksForSummary } from '../support/model-rounds.ts';
import { latch, stage } from '../support/stage.ts';

const directory = mkdtempSync(join(tmpdir(), 'steadyhand-guards-'));
const scenario = stage({}, { directory });

const CARD = '4242-4242-4242';
const RULE = { kind: 'guard', name: 'cards' };
const hide = ({ text }) =>
  text.includes('FORBIDDEN') ? { block: 'Not that.' } : { replace: text.replaceAll(CARD, '[card]') };
const cards = (...points) => [defineGuard({ name: 'cards', ...Object.fromEntries(points.map((one) => [one, hide])) })];
const onCalls = (check) => [defineGuard({ name: 'cards', call: check })];
const json = JSON.stringify;
const finished = async (audit) => (await audit('call_finished')).map(({ outcome, rule }) => [outcome, rule]);
const throwing = (options) => () => Promise.reject(new ToolError(`Card ${CARD}`, options));

/** A sub-agent's requests go to its parent's script, which the system prompt names. */
function helperOf(tools) {
  const parent = { name: '' };
  const helper = agent(tools, { name: `clerk-${tools[0].name}`, system: () => parent.name });
  return { parent, tool: agentTool({ name: 'clerk', description: 'Helps.', agent: helper }) };
}

describe('a message guard', () => {
  scenario(
    'ends a blocked turn without asking the model, and says so in the events and the audit record',
    { guards: cards('message'), script: ['Hello'] },
    async ({ expect, ask, chat, audit, requests }) => {
      const refusal = { status: 'refused', reason: 'guard', rule: RULE };
      expect(await ask('FORBIDDEN')).toMatchObject({ ...refusal, text: 'Not that.' });
      expect(requests).toEqual([]);
      await ask('Hi');
      expect(json(requests)).not.toContain('FORBIDDEN');
      expect((await audit('turn_finished'))[0]).toMatchObject(refusal);
      expect(await audit('message_guarded')).toMatchObject([{ rule: RULE }]);
      await chat.close();
      const events = await collect(chat.events());
      expect(events.filter(({ type }) => type === 'message_guarded')).toMatchObject([{ rule: RULE }]);
      expect(events.find(({ type }) => type === 'turn_finished').result).toMatchObject(refusal);
    },
  );

  const busy = [latch(), latch()];
  const hold = () => {
    busy[0].open();
    return busy[1].opened;
  };
  scenario(
    'sees messages that were queued, and those whose turns were interrupted before they began',
    { guards: cards('message'), tools: [tool('hold', { effect: 'write', run: hold })], script: [call('hold'), 'Done'] },
    async ({ expect, chat, requests }) => {
      await chat.send('Wait');
      await busy[0].opened;
      await chat.send(`One ${CARD}`);
      await chat.send('Two FORBIDDEN');
      const last = await chat.send(`Three ${CARD}`, { whenBusy: 'interrupt' });
      busy[1].open();
      expect(await last.result()).toMatchObject({ status: 'answered' });
      expect(json(requests)).toMatch(/One \[card\].*Three \[card\]/);
      expect(json(requests)).not.toMatch(/4242-|FORBIDDEN/);
    },
  );

  scenario(
    'sees a message that is kept in segments, with the text and title of its document',
    { guards: cards('message'), script: ['Read'] },
    async ({ expect, ask, requests }) => {
      const source = { type: 'text', media_type: 'text/plain', data: `Body ${CARD}` };
      const long = { type: 'text', text: `${'Hello. '.repeat(12_000)}Last ${CARD}` };
      await ask([long, { type: 'document', source, title: `Title ${CARD}`, context: `Context ${CARD}` }]);
      expect(
        json(requests)
          .match(/\w+ (\[card\]|4242-)/g)
          .sort(),
      ).toEqual(['Body', 'Context', 'Last', 'Title'].map((word) => `${word} [card]`));
    },
  );
});

let rounds = 0;
scenario(
  'nothing unguarded reaches the model by way of a summary, or its list of writes',
  {
    guards: cards('message', 'result', 'answer'),
    compactAt: 3_000,
    tools: [tool('save', { effect: 'write', run: () => `Saved ${CARD}` })],
    script: (request) => (asksForSummary(request) ? 'The gist.' : rounds++ === 0 ? call('save') : `Said ${CARD}`),
  },
  async ({ expect, ask, requests }) => {
    await ask('FORBIDDEN');
    for (let turn = 0; turn < 4; turn++) await ask(`Mine ${CARD}. ${'Lovely weather. '.repeat(400)}`);
    expect(json(requests.find(asksForSummary))).toMatch(/Mine \[card\].*Saved \[card\].*Said \[card\]/);
    expect(json(requests.at(-1).messages[0])).toMatch(/The gist.*Saved \[card\]/);
    expect(json(requests)).not.toMatch(/4242-|FORBIDDEN/);
  },
);

describe('a call guard', () => {
  const paid = [];
  scenario(
    'adds an approval, and checks an edit',
    {
      guards: onCalls(({ input }) =>
        input.to === 'thief' ? { block: 'Not them.' } : { approval: { by: { role: 'finance' } } },
      ),
      tools: [tool('pay', { effect: 'write', run: ({ to }) => paid.push(to) })],
      script: [call('pay', { to: 'ann' }), 'Done'],
    },
    async ({ expect, chat, approvals, decide, audit }) => {
      const turn = await chat.send('Go');
      const [approval] = await approvals(1);
      expect(await decide(approval, 'approve', finance(), { input: { to: 'thief' } })).toMatchObject({
        status: 'invalid',
        detail: expect.stringContaining('Not them.'),
      });
      await decide(approval, 'approve', finance(), { input: { to: 'bob' } });
      await turn.result();
      expect(paid).toEqual(['bob']);
      expect((await audit('decision')).map(({ rule }) => rule)).toEqual([RULE, undefined]);
    },
  );

  let isListed = false;
  scenario(
    'is asked again just before an approved call runs',
    {
      guards: onCalls(() => (isListed ? { block: 'Listed.' } : undefined)),
      tools: [tool('pay', { effect: 'write', approval: { by: { role: 'finance' } } })],
      script: [call('pay'), 'Done'],
    },
    async ({ expect, chat, approvals, decide, audit }) => {
      const turn = await chat.send('Go');
      const [approval] = await approvals(1);
      isListed = true;
      await decide(approval, 'approve', finance());
      await turn.result();
      expect(await finished(audit)).toEqual([['rejected', RULE]]);
    },
  );
});

describe('a result guard', () => {
  const tools = [
    tool('error', { run: throwing() }),
    tool('read_retried', { run: throwing({ retry: true }) }),
    tool('write_retried', { effect: 'write', run: throwing({ retry: true }) }),
    tool('reconciled', {
      effect: 'write',
      run: throwing({ outcome: 'unknown' }),
      reconcile: () => ({ status: 'applied', result: `Card ${CARD}` }),
    }),
    tool('large', { run: () => `${'Hello. '.repeat(11_000)}Card ${CARD}` }),
    tool('search', {
      run: () => [
        { type: 'search_result', source: 'a', title: `Card ${CARD}`, content: [{ type: 'text', text: CARD }] },
      ],
    }),
  ];
  scenario(
    'sees errors, retried errors, what reconcile found, large results and search results',
    { guards: cards('result'), tools, script: [tools.map(({ name }) => call(name)), 'Done'] },
    async ({ expect, ask, results, audit, requests }) => {
      await ask();
      expect((await results()).map((result) => json(result).includes('Card [card]'))).toEqual(tools.map(() => true));
      expect(json(requests)).not.toContain(CARD);
      expect((await audit('call_finished')).map(({ rule }) => rule)).toEqual(tools.map(() => RULE));
    },
  );

  scenario(
    'withholds a background outcome, and the write still counts as done',
    {
      guards: cards('result'),
      tools: [
        tool('pay', {
          effect: 'write',
          approval: { by: { role: 'finance' }, background: true },
          run: () => 'FORBIDDEN',
        }),
      ],
      script: [call('pay'), 'Waiting', 'Reported'],
    },
    async ({ expect, ask, approvals, decide, audit, requests }) => {
      await ask();
      await decide((await approvals(1))[0], 'approve', finance());
      await expect.poll(() => audit('turn_finished')).toHaveLength(2);
      expect(await finished(audit)).toEqual([['ok', RULE]]);
      expect(json(requests.at(-1))).toMatch(/withheld by a check.*Not that/);
      expect(json(requests)).not.toContain('FORBIDDEN');
    },
  );
});

const both = [
  defineGuard({ name: 'cards', result: hide, call: ({ input }) => (input.bad ? { block: 'Bad.' } : undefined) }),
];
const clerk = helperOf([tool('look', { run: () => `Seen ${CARD}` })]);
scenario(
  "a parent's guards cover its sub-agent's calls, results and answer",
  {
    guards: both,
    tools: [clerk.tool],
    script: [call('clerk', { task: 'Look' }), [call('look'), call('look', { bad: true })], `Told ${CARD}`, 'Done'],
  },
  async ({ expect, ask, agentName, requests, results, audit }) => {
    clerk.parent.name = agentName;
    await ask();
    expect(json(requests[2].messages.at(-1))).toMatch(/Seen \[card\].*a check blocked it. Bad/);
    expect(await results()).toMatchObject([{ content: 'Told [card]' }]);
    expect(await finished(audit)).toEqual([['ok', RULE]]);
  },
);

const mcpCalls = [];
const fetch = createMcpHandler(() => {
  const server = new Server({ name: 'crm', version: '1.0.0' }, { capabilities: { tools: {} } });
  server.setRequestHandler('tools/list', () => ({
    tools: [{ name: 'find', description: 'Finds.', inputSchema: { type: 'object' } }],
  }));
  server.setRequestHandler('tools/call', ({ params }) => {
    mcpCalls.push(params.arguments);
    return { content: [{ type: 'text', text: `Found ${CARD}` }] };
  });
  return server;
}).fetch;
const mcp = serve({ fetch, hostname: '127.0.0.1', port: 0 });
await once(mcp, 'listening');
const crm = mcpServer({
  name: 'crm',
  url: `http://127.0.0.1:${mcp.address().port}/mcp`,
  tools: { find: { effect: 'read' } },
});
await pinServers([agent([crm])], directory);
afterAll(() => {
  mcp.close();
  rmSync(directory, { recursive: true });
});
scenario(
  'guards cover the calls and results of MCP tools',
  { guards: both, tools: [crm], script: [[call('find'), call('find', { bad: true })], 'Done'] },
  async ({ expect, ask, results }) => {
    await ask();
    expect(json(await results())).toMatch(/Found \[card\].*a check blocked it. Bad/);
    expect(mcpCalls).toEqual([{}]);
  },
);

describe('an answer guard', () => {
  const slowly = (content) => reply({ content, chunkDelayMs: 150 });
  scenario(
    'lets no text or thinking be streamed before it, and runs no call of a reply that it blocks',
    {
      guards: cards('answer'),
      tools: [tool('look')],
      script: [
        slowly([thinking(`Hm ${CARD}`), `It is ${CARD}, as you can see on the front.`]),
        slowly(['FORBIDDEN', call('look')]),
      ],
    },
    async ({ expect, chat, audit }) => {
      const first = await collect((await chat.send('One')).events());
      const second = await collect((await chat.send('Two')).events());
      expect(json([first, second])).not.toMatch(/4242-|FORBIDDEN/);
      expect(first.at(-1).result.text).toBe('It is [card], as you can see on the front.');
      expect(second.at(-1).result).toMatchObject({ status: 'refused', reason: 'guard', text: 'Not that.', rule: RULE });
      expect(await audit('call_requested')).toEqual([]);
      expect((await audit('reply'))[0].rule).toEqual(RULE);
    },
  );
});

const talker = helperOf([tool('idle')]);
const cardIn = (words) => `${words}-${CARD}`;
scenario(
  "Temporal's history keeps a message, a call's arguments, thinking and a sub-agent's answer, but no guarded result or answer",
  {
    guards: [...cards('message', 'result', 'answer'), defineGuard({ name: 'calls', call: both[0].call })],
    tools: [tool('look', { run: () => cardIn('result') }), talker.tool],
    script: [
      [
        thinking(cardIn('thinking')),
        call('look'),
        call('look', { bad: cardIn('arguments') }),
        call('clerk', { task: 'Talk' }),
      ],
      cardIn('clerk'),
      cardIn('answer'),
      `FORBIDDEN ${cardIn('blocked')}`,
    ],
  },
  async ({ expect, ask, agentName, handle }) => {
    talker.parent.name = agentName;
    await ask(cardIn('message'));
    await ask(`FORBIDDEN ${cardIn('refused')}`);
    await ask();
    const kept = new Set(decoded(await handle.fetchHistory()).match(/[a-z]+(?=-4242-4242-4242)/g));
    expect([...kept].sort()).toEqual(['arguments', 'clerk', 'message', 'refused', 'thinking']);
  },
);
