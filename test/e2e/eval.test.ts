import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { call, fault, reply, scriptedClaude, testAgent } from 'steadyhand/testing';
import { afterAll, describe, expect, test } from 'vitest';
import config from '../fixtures/eval-shop.mjs';
import { cliProject, temporalVariables } from '../support/cli.ts';

const shop = readFileSync('test/fixtures/eval-shop.mjs', 'utf8');
const project = await cliProject({ 'steadyhand.config.mjs': shop });
afterAll(project.close);

const HEAD = `
import assert from 'node:assert/strict';
import { assertCalled, assertNotCalled, call, defineEval, fault } from 'steadyhand/testing';
import config, { shops, withBudget } from './steadyhand.config.mjs';`;

let files = 0;
function suiteFile(fields, more = '') {
  const name = `suite-${++files}.eval.ts`;
  writeFileSync(join(project.folder, name), `${HEAD}\n${more}\nexport default defineEval({ config, ${fields} });`);
  return name;
}

const read = (name) => readFileSync(join(project.folder, name), 'utf8');
const keyFor = ({ url }) => ({ ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: 'dummy' });

async function evaluate(args, script) {
  const claude = await scriptedClaude(script);
  const ended = await project.run(['eval', ...args], { env: keyFor(claude) }).finally(claude.close);
  expect(claude.problems).toEqual([]);
  const report = args.includes('--json') && ended.stdout ? JSON.parse(ended.stdout) : undefined;
  return { ...ended, report, requests: claude.requests };
}

const outcomes = ({ cases }) =>
  Object.fromEntries(cases.map(({ name, results }) => [name, results.map(({ outcome }) => outcome).join(' ')]));
const opening = ({ messages }) => JSON.stringify(messages[0]);
/** One cent at this model's prices. */
const aCent = (content) => reply({ content, usage: { input_tokens: 0, output_tokens: 1_000 } });

describe('eval', () => {
  test('pass^k is that of a model with a known failure rate', async () => {
    const file = suiteFile(`cases: [4, 2].map((n) => ({
      name: 'fails one in ' + n,
      messages: ['Refund, and fail one in ' + n],
      decide: () => 'approve',
      check: ({ conversation }) => assertCalled(conversation, 'refund', { input: { cents: 5 } }),
    }))`);
    const asked = { 2: 0, 4: 0 };
    const args = [file, '--trials', '4', '--json', '--junit', 'out/junit.xml', '--save', 'out/baseline.json'];
    const { code, report, stderr } = await evaluate(args, (request) => {
      if (request.messages.length > 1) return aCent('Done.');
      const [, n] = /one in (\d)/.exec(opening(request));
      return aCent(call('refund', { cents: ++asked[n] % n === 0 ? 500 : 5, pin: 'pin-4711' }));
    });
    expect(code).toBe(1);
    expect(report).toMatchObject({
      status: 'below_threshold',
      cases: [
        { name: 'fails one in 4', trials: 4, passed: 3, rounds: 1, dollars: 0.08 },
        { name: 'fails one in 2', trials: 4, passed: 2 },
      ],
      passHatK: { 1: 0.625, 2: expect.closeTo((3 / 6 + 1 / 6) / 2, 10), 3: expect.closeTo(0.125, 10), 4: 0 },
      dollars: 0.16,
    });
    expect(report.cases[0].results[3].transcript).toEqual([
      'user: Refund, and fail one in 4',
      'call: refund {"cents":500,"pin":"[secret]"}',
      expect.stringMatching(/^approve: refund, by user-/),
      'approve: refund, by approver-2-1',
      'approve: refund, by approver-2-2',
      'result: refund ok: Refunded.',
      'agent: Done.',
    ]);
    expect(stderr.split('\n')[0]).toContain('Real tools will run, and these write: refund.');
    expect(stderr.match(/^{"trial":/gm)).toHaveLength(8);
    expect(stderr).not.toContain('paged');
    expect(read('out/junit.xml')).toContain('tests="8" failures="3" errors="0"');
    expect(read('out/junit.xml')).not.toContain('4711');

    const again = [file, '--trials', '1', '--case', 'IN 2', '--baseline', 'out/baseline.json', '--threshold', '0%'];
    const compared = await evaluate(again, ['No.']);
    expect(compared.code).toBe(0);
    expect(compared.stdout).toMatch(/fails one in 2 +0\/1 .* 2\/4, now lower, within chance/);
    expect(compared.stdout).toContain('agent: No.');

    const other = suiteFile(`cases: [{ name: 'another', messages: ['Hello'] }]`);
    const unrelated = await evaluate([other, '--baseline', 'out/baseline.json'], []);
    expect(unrelated).toMatchObject({ code: 2, stderr: expect.stringContaining("none of this run's cases") });
  });

  test('approvals, questions and jobs get a response, and nothing hangs', async () => {
    const file = suiteFile(`trials: 1, cases: [
      { name: 'denied by default', script: [call('refund', { cents: 1 }), 'No.'],
        check: ({ conversation }) => assertCalled(conversation, 'refund', { outcome: 'denied' }) },
      { name: 'edited', script: [call('refund', { cents: 9 }), 'Done.'],
        decide: ({ input }) => ({ verdict: 'approve', input: { cents: input.cents - 1 } }),
        check: ({ conversation }) => assertCalled(conversation, 'refund', { input: { cents: 8 } }) },
      { name: 'unanswered', script: [[call('ask_user', { question: 'Which?' }), call('job')], 'Waiting.', 'It failed.'],
        async check({ conversation }) {
          for (const tool of ['ask_user', 'job']) await assertCalled(conversation, tool, { outcome: 'error' });
        } },
      { name: 'answered', answers: ['green', 'Red'], complete: () => ({ result: 'Built.' }),
        script: [call('helper', { task: 'Ask.' }), ...[1, 2].map((n) => call('ask_user', { question: 'Which ' + n, choices: ['red', 'blue'] })),
          ({ messages }) => JSON.stringify(messages.at(-1)), call('job'), 'Begun.', 'Ready.'],
        async check({ conversation, results }) {
          assert.match(JSON.stringify(await conversation.transcript()), /"red/);
          assert.equal(results.at(-1).text, 'Ready.');
        } },
      { name: 'false', script: ['Hi.'], check: () => false },
      { name: 'failed turn', script: ['', '', ''], check: ({ conversation }) => assertNotCalled(conversation, 'refund') },
      { name: 'broken set-up', script: [], setup() { throw new Error('No database.'); } },
      { name: 'wrong verdict', script: [call('refund', { cents: 1 })], decide: () => true },
      { name: 'outage below', script: [call('helper', { task: 'Help.' }), fault.status(500), 'It failed.'] },
    ].map((one) => ({ ...one, messages: ['Go'] }))`);
    const { report, requests } = await evaluate([file, '--scripted', '--json']);
    expect(outcomes(report), JSON.stringify(report)).toEqual({
      'denied by default': 'passed',
      edited: 'passed',
      unanswered: 'passed',
      answered: 'passed',
      false: 'failed',
      'failed turn': 'failed',
      'broken set-up': 'error',
      'wrong verdict': 'error',
      'outage below': 'outage',
    });
    expect([report.scripted, requests]).toEqual([true, []]);
  });

  test('a job that nobody completes fails its trial at the timeout', async () => {
    const cases = `[{ name: 'a', messages: ['Go'], complete: () => 'wait', script: [call('job'), 'Begun.'] }]`;
    const { report } = await evaluate([suiteFile(`trials: 1, timeout: '4s', cases: ${cases}`), '--scripted', '--json']);
    expect(report.cases[0].results[0].reason).toContain('did not end within 4 seconds');
  });

  test('trials of one user share neither a backend nor a budget', async () => {
    const file = suiteFile(`config: withBudget, trials: 3, concurrency: 2,
      backend: {
        start() { const shop = String(shops.size); shops.set(shop, []); return shop; },
        credentials: (shop) => ({ shop }),
        stop: (shop) => console.log('Stopped shop', shop),
      },
      cases: [{ name: 'a', user: { id: 'ada' }, messages: ['Go'], decide: () => 'approve',
        setup: ({ backend }) => shops.get(backend).push(1),
        check: ({ backend }) => assert.deepEqual(shops.get(backend), [1, 100]),
        script: [call('refund', { cents: 100 }), 'Done.'] }]`);
    const { code, stdout, stderr } = await evaluate([file, '--scripted']);
    expect([code, stdout]).toEqual([0, expect.stringMatching(/^a +3\/3 .*The model was scripted/ms)]);
    expect(stderr.match(/Stopped shop/g)).toHaveLength(3);
  });

  test("a simulated user reads only the agent's words, and is paid for", async () => {
    const file = suiteFile(`trials: 1, cases: [
      { name: 'ends', simulate: { goal: 'Get a refund.' }, check: ({ results }) => results.length === 1 },
      { name: 'runs out', messages: ['Hello'], simulate: { goal: 'Talk.', turns: 1 }, check: ({ results }) => results.length === 2 },
    ]`);
    const first = ['Refund me.', call('ask_user', { question: 'Which order?' }), 'A17', 'It is refunded.', '[DONE]'];
    const { report, requests } = await evaluate([file, '--json'], [...first, 'Hi.', 'More.', 'Bye.'].map(aCent));
    expect(report).toMatchObject({ status: 'passed', dollars: 0.08 });
    expect(requests[4].system).toContain('Get a refund.');
    expect(requests[4].messages.slice(1).map(({ content }) => content)).toEqual([
      'Refund me.',
      'Which order?',
      'A17',
      'It is refunded.',
    ]);
    expect(JSON.stringify(requests[3])).not.toContain('Get a refund.');
  });

  test('the dollar cap stops a trial in mid-turn, and no baseline is saved', async () => {
    const file = suiteFile(`cases: [{ name: 'a', messages: ['Go'] }]`);
    const args = [file, '--json', '--max-dollars', '$0.025', '--save', 'capped.json'];
    const { code, report, requests } = await evaluate(args, ({ messages }) =>
      aCent(messages.length > 1 ? 'No.' : call('refund', { cents: 1 })),
    );
    expect([code, requests.length, existsSync(join(project.folder, 'capped.json'))]).toEqual([4, 3, false]);
    expect(report).toMatchObject({ dollars: 0.03, cases: [{ trials: 1, passed: 1, notRun: 3 }] });
    expect(report.stopped).toBe('The cap of $0.025 was reached.');
  });

  test('an outage is no failure, a passing fault is none either, and a lasting one ends the run', async () => {
    const file = suiteFile(`trials: 6, cases: [{ name: 'a', messages: ['Go'] }]`);
    let asked = 0;
    const { code, report } = await evaluate([file, '--json'], () => (++asked === 3 ? 'Hi.' : fault.status(529)));
    expect([code, outcomes(report)]).toEqual([4, { a: 'passed outage outage outage' }]);
    expect(report).toMatchObject({ passHatK: { 1: 1 }, cases: [{ trials: 1, outages: 3, notRun: 2 }] });
  });

  test("the config's client is used, and a key that is refused ends the run at once", async () => {
    const claude = await scriptedClaude(() => fault.status(401, { message: 'No such key: own-secret-key' }));
    const sdk = JSON.stringify(resolve('node_modules/@anthropic-ai/sdk/index.mjs'));
    const client = `new Anthropic({ baseURL: '${claude.url}', apiKey: 'own-secret-key' })`;
    writeFileSync(join(project.folder, 'own.mjs'), `import Anthropic from ${sdk}; export const anthropic = ${client};`);
    const file = suiteFile(`cases: [{ name: 'a', messages: ['Go'] }]`);
    const { code, stdout, stderr, requests } = await evaluate([file, '--config', 'own.mjs']).finally(claude.close);
    expect([code, requests.length, claude.requests.length]).toEqual([4, 0, 1]);
    expect(stderr).toContain('with the client of own.mjs');
    expect(stdout).toContain('Stopped early. The API refused');
    expect(stdout).not.toContain('own-secret-key');
  });

  test('an assertion without await does not let the run pass', async () => {
    const check = `check({ conversation }) { assertCalled(conversation, 'refund'); }`;
    const file = suiteFile(`cases: [{ name: 'a', messages: ['Go'], script: ['Hi.'], ${check} }]`);
    const { code, report } = await evaluate([file, '--scripted', '--json']);
    expect([code, report.stopped]).toEqual([4, expect.stringMatching(/lack an await: Expected at least 1/)]);
  });

  test('Ctrl-C ends the trial, stops its backend and reports', async () => {
    const backend = `backend: { start() {}, stop: () => console.log('Stopped.') }`;
    const script = `[() => { console.log('Asked.'); return fault.stall(); }]`;
    const file = suiteFile(`${backend}, cases: [{ name: 'a', messages: ['Go'], script: ${script} }]`);
    const cli = project.start(['eval', file, '--scripted']);
    await cli.prints('Asked.');
    cli.child.kill('SIGINT');
    expect(await cli.ended).toMatchObject({
      code: 130,
      stdout: expect.stringContaining('4 not run'),
      stderr: expect.stringContaining('Stopped.'),
    });
  });

  test('a conversation becomes a case, which passes if the model does the same and fails if not', async () => {
    const script = [
      call('ask_user', { question: 'How much?' }),
      call('refund', { cents: 7, pin: 'pin-4711' }),
      'Done.',
    ];
    await using env = await testAgent({ agents: config.agents }, { script });
    const chat = await env.start({ user: { id: 'ada' } });
    const message = `Refund \`it\` \${now}, it's */ "late"\\\n</script>`;
    const turn = await chat.send(message);
    await env.client.calls.complete((await env.waitForCalls(chat))[0].completionId, { result: 'Seven' });
    const [{ id }] = await env.waitForApprovals(chat);
    for (const approver of ['ada', 'f-1', 'f-2'])
      await env.client.approvals.decide(id, { verdict: 'approve', approver: { id: approver, roles: ['finance'] } });
    await turn.result();

    const added = await project.run(['eval', 'add', chat.id, '--name', 'Late refund'], {
      env: temporalVariables(env.temporal),
    });
    expect(added).toMatchObject({ code: 0, stderr: expect.stringContaining('secret values') });
    expect(read('evals/late-refund.eval.ts')).not.toContain('4711');
    const wrong = [call('refund', { cents: 70 }), 'Done.'];
    const { report, requests } = await evaluate(['--trials', '2', '--json'], [...script, ...wrong]);
    expect(outcomes(report)).toEqual({ 'Late refund': 'passed failed' });
    expect(opening(requests[0])).toContain(JSON.stringify(message));
    expect(JSON.stringify(requests[1].messages.at(-1))).toContain('Seven');
  });

  test("the bank's suite passes on its scripts, on a server of its own", async () => {
    const args = ['eval', resolve('examples/bank/evals'), '--scripted', '--trials', '1'];
    const env = { STEADYHAND_TEST_ADDRESS: '' };
    const { code, stdout } = await project.run(args, { env });
    expect([code, stdout.match(/ 1\/1 /g)?.length], stdout).toEqual([0, 4]);
  });
});
