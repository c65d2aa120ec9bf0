import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { agentTool, defineConfig } from 'steadyhand';
import { call, fault, reply, testAgent } from 'steadyhand/testing';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { agent, collect, tool } from '../support/agents.ts';
import { cliProject, temporalVariables } from '../support/cli.ts';
import { poll } from '../support/poll.ts';

const HOSTILE = 'a\u001b[2J\u009b\u202eb\rc';
const SHOWN = 'a\\u001b[2J\\u009b\\u202eb\\u000dc';

const ran = [];
const gated = (name, approval) =>
  tool(name, { effect: 'write', approval, run: (input) => ran.push({ name, ...input }) && `${name} done` });
const confirm = gated('confirm', { by: 'user' });
const tools = [
  confirm,
  gated('pay', { by: { role: 'finance' }, describe: () => `Pay ${HOSTILE}\nTool  forged` }),
  gated('later', { by: 'user', background: true }),
  tool('lose', { effect: 'write', run: () => Promise.reject(new Error('The line went dead')) }),
  agentTool({ agent: agent([confirm], { name: 'deputy' }), description: 'Hands a task to the deputy.' }),
];

/** "use NAME JSON" calls a tool, "stall" and "fail" do that, and anything else is echoed. */
function script({ messages }) {
  const { content } = messages.at(-1);
  const last = typeof content === 'string' ? { text: content } : content.at(-1);
  if (last.type === 'tool_result') return `Result: ${JSON.stringify(last.content)}`;
  const [, name, input] = last.text.match(/^use (\w+) (.*)/) ?? [];
  if (name) return call(name, JSON.parse(input));
  if (last.text === 'stall') return fault.stall('Let me think');
  return last.text === 'fail' ? fault.status(401) : reply({ content: `You said: ${last.text}` });
}

let env: Awaited<ReturnType<typeof testAgent>>;
let cli: Awaited<ReturnType<typeof cliProject>>;
beforeAll(async () => {
  env = await testAgent(defineConfig({ agents: [agent(tools)] }), { script });
  cli = await cliProject({}, temporalVariables(env.temporal));
});
afterAll(async () => {
  await cli.close();
  await env.close();
});

const json = async (...args) => JSON.parse((await cli.run([...args, '--json'])).stdout);
const ranWith = (ref) => ran.filter((one) => one.ref === ref);

describe.concurrent('the frame', () => {
  test('--help loads neither Temporal nor the Anthropic SDK', async () => {
    const { code, stdout, stderr } = await cli.run(['--help'], { env: { NODE_DEBUG: 'esm' } });
    expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining('approvals') });
    expect(stderr).toContain('node_modules/commander');
    expect(stderr).not.toMatch(/node_modules\/(@temporalio|@anthropic-ai|jiti)/);
  });

  test.for([
    [['aprovals'], 'Did you mean approvals?'],
    [['approvals', 'approve', 'a~1'], "'--as <id>' not specified"],
    [['approvals', 'approve', 'a~1', '--as', 'e', '--input', 'null'], 'Give a JSON object'],
    [['list', '--tenant', ' '], 'must not be empty'],
  ])('%j is a usage error', async ([args, message]) => {
    const { code, stdout, stderr } = await cli.run(['--json', ...args]);
    expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
    expect(JSON.parse(stderr)).toEqual({ error: { code: 'usage', message: expect.stringContaining(message) } });
  });

  test('a .env saved on Windows is read, and a missing worker is reported with the fix', async () => {
    const text = `\ufeffTEMPORAL_TASK_QUEUE = "empty"\r\n# Local\r\nTEMPORAL_ADDRESS=${env.temporal.address}\r\n`;
    await using project = await cliProject({ '.env': text });
    const { code, stderr } = await project.run(['chat', 'helper']);
    expect(code).toBe(1);
    expect(stderr).toContain('No worker answers on the task queue "empty". Start one with `steadyhand worker`');
  });

  test('a .env in UTF-16 is refused, not skipped', async () => {
    await using project = await cliProject({ '.env': Buffer.from('\ufeffTEMPORAL_NAMESPACE=live\r\n', 'utf16le') });
    const { code, stderr } = await project.run(['--json', 'tools']);
    expect([code, JSON.parse(stderr).error.message]).toEqual([1, expect.stringContaining('Save it as UTF-8')]);
  });

  test('a missing server is reported with the fix', async () => {
    const server = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const address = `127.0.0.1:${server.address().port}`;
    const { code, stderr } = await cli.run(['list', '--address', address]);
    server.close();
    expect(code).toBe(1);
    expect(stderr).toContain(`No Temporal server answers at ${address}. Start one with \`steadyhand dev\``);
  });

  test('doctor names what is wrong, and what is right', async () => {
    const statuses = ({ checks }) => Object.fromEntries(checks.map(({ name, status }) => [name, status]));
    const [well, ill] = await Promise.all([json('doctor'), cli.run(['doctor', '--json', '--namespace', 'nowhere'])]);
    expect(statuses(well)).toMatchObject({ config: 'skipped', server: 'ok', attributes: 'ok', workers: 'ok' });
    expect(well.ok).toBe(true);
    expect(statuses(JSON.parse(ill.stdout))).toMatchObject({ server: 'ok', namespace: 'failed', workers: 'skipped' });
    expect(ill.code).toBe(1);
  });
});

describe.concurrent('chat', () => {
  test('each piped line is a turn, confirmations take the next line, and text cannot steer the terminal', async () => {
    const input = [
      '\ufeffhello \u001b[2J\u202e',
      '',
      'use confirm {"ref":"yes"}',
      ' Yes ',
      'use confirm {"ref":"no"}',
      'n',
      'use later {"ref":"later"}',
      'y',
    ].join('\r\n');
    const { code, stdout, stderr } = await cli.run(['chat', 'helper', '--user', 'ann'], { input });
    expect(stdout).toMatch(/^You said: hello \\u001b\[2J\\u202e\nResult: .*confirm done/);
    expect(stdout).toMatch(/You said: .*later done/s);
    expect(stderr).toContain('→ confirm {"ref":"yes"}');
    expect(stderr).toContain('← confirm denied');
    expect(['yes', 'no', 'later'].map((ref) => ranWith(ref).length)).toEqual([1, 0, 1]);
    expect(code).toBe(0);
  });

  test('a line that is neither yes nor no decides nothing, and --id comes back to the confirmation', async () => {
    const id = randomUUID();
    const input = 'use confirm {"ref":"back"}\nyesterday\n';
    const first = await cli.run(['chat', 'helper', '--id', id, '--user', 'bo'], { input });
    expect(first).toMatchObject({ code: 3, stderr: expect.stringMatching(/approvals approve \S+ --as bo/) });
    expect(ranWith('back')).toEqual([]);
    const second = await cli.run(['chat', '--id', id, '--json'], { input: 'y\n' });
    expect(JSON.parse(second.stdout.trim().split('\n').at(-1))).toMatchObject({ result: { status: 'answered' } });
    expect(ranWith('back')).toHaveLength(1);
  });

  test("a sub-agent's confirmation is asked for too", async () => {
    const input = `use deputy ${JSON.stringify({ task: 'use confirm {"ref":"deputy"}' })}\ny\n`;
    expect(await cli.run(['chat', 'helper'], { input })).toMatchObject({ code: 0 });
    expect(ranWith('deputy')).toHaveLength(1);
  });

  test('text shows before its reply has ended, and Ctrl-C interrupts the turn', async () => {
    const chat = cli.start(['chat', 'helper']);
    chat.child.stdin.write('stall\n');
    await chat.prints('Let me think');
    chat.child.kill('SIGINT');
    expect(await chat.ended).toMatchObject({ code: 130, stderr: expect.stringContaining('Interrupted.') });
  });

  test('a failed turn and an unknown agent each exit 1 and say why', async () => {
    const [failed, unknown] = await Promise.all([
      cli.run(['chat', 'helper'], { input: 'fail' }),
      cli.run(['chat', 'helpr'], { input: 'hello' }),
    ]);
    expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining('authentication_error') });
    expect(unknown).toMatchObject({ code: 1, stderr: expect.stringContaining('no agent "helpr". Use one of: helper') });
  });
});

describe.concurrent('operators', () => {
  test('a call that waits for a role is listed, refused to the wrong person, edited, approved and audited', async () => {
    const id = randomUUID();
    const chat = cli.start(['chat', 'helper', '--id', id, '--tenant', 'acme']);
    chat.child.stdin.end('use pay {"ref":"pay","cents":900}\n');
    await chat.prints('--as NAME --role finance --tenant acme');
    await poll(() => collect(env.client.approvals.list({ tenant: 'acme' })), { interval: 50 }).toHaveLength(1);
    const [approval] = await env.waitForApprovals({ id });
    const approve = (...flags) => cli.run(['approvals', 'approve', approval.id, '--as', 'e-4', ...flags]);

    const [listed, waiting, refused] = await Promise.all([
      cli.run(['approvals', 'list', '--role', 'legal,finance', '--tenant', 'acme']),
      json('list', '--status', 'Awaiting-Approval', '--tenant', 'acme'),
      approve('--role', 'finance'),
    ]);
    expect(listed.stdout).toContain(`Pay ${SHOWN}\\u000aTool  forged\n`);
    expect(waiting).toMatchObject([{ id, agent: 'helper' }]);
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('another tenant') });

    const edit = ['--input', '{"ref":"pay","cents":500}', '--reason', HOSTILE];
    expect(await approve('--role', 'finance', '--tenant', 'acme', ...edit)).toMatchObject({ stdout: 'Approved.\n' });
    expect(await chat.ended).toMatchObject({ code: 0, stdout: expect.stringContaining('pay done') });
    expect(ranWith('pay')).toEqual([{ name: 'pay', ref: 'pay', cents: 500 }]);

    const [audit, shown] = await Promise.all([cli.run(['audit', id]), cli.run(['show', id])]);
    const records = audit.stdout.trim().split('\n').map(JSON.parse);
    expect(audit.stdout).not.toMatch(/[\u009b\u202e]/);
    expect(records.filter(({ type }) => type === 'decision')).toMatchObject([
      { result: { status: 'not_allowed' } },
      { result: { status: 'recorded' }, decision: { reason: HOSTILE, approver: { id: 'e-4' } } },
    ]);
    expect(shown.stdout).toMatch(/^call +pay \{"ref":"pay".*^result +pay done.*^Status +idle/ms);
  });

  test('a denied call does not run, the model reads why, and it cannot be approved afterwards', async () => {
    const conversation = await env.start();
    const turn = await conversation.send('use pay {"ref":"denied"}');
    const [{ id }] = await env.waitForApprovals(conversation);
    const decide = (verdict, who, ...more) =>
      cli.run(['approvals', verdict, id, '--as', who, '--role', 'finance', ...more]);
    expect(await decide('deny', 'e-4', '--reason', 'No invoice')).toMatchObject({ code: 0, stdout: 'Denied.\n' });
    expect((await turn.result()).text).toContain('No invoice');
    expect((await decide('approve', 'e-5')).code).toBe(1);
    expect(ranWith('denied')).toEqual([]);
  });

  test("a terminated conversation's unknown write is settled too", async () => {
    const conversation = await env.start();
    const [write] = (await (await conversation.send('use lose {}')).result()).unknownWrites;
    await env.client.temporal.workflow.getHandle(conversation.id).terminate();
    expect((await json('writes', 'settle', write.id, '--outcome', 'applied', '--as', 'op')).status).toBe('recorded');
    expect((await conversation.state()).unknownWrites).toEqual([]);
  });

  test('an unknown write is listed and settled, and then its conversation can be refreshed and deleted', async () => {
    const conversation = await env.start({ user: { tenant: 'doubt' } });
    const { id } = conversation;
    await (await conversation.send('use lose {}')).result();
    await poll(() => collect(env.client.unknownWrites.list({ tenant: 'doubt' })), { interval: 50 }).toHaveLength(1);
    const [[write], refreshed, unasked] = await Promise.all([
      json('writes', 'list', '--tenant', 'doubt'),
      cli.run(['refresh', id]),
      cli.run(['delete', id]),
    ]);
    expect(unasked).toMatchObject({ code: 2, stderr: expect.stringContaining('Add --yes') });
    expect(refreshed.code).toBe(0);
    const settled = await json('writes', 'settle', write.id, '--outcome', 'Not Applied', '--as', 'op');
    expect(settled.status).toBe('recorded');
    await (await conversation.send('hello')).result();
    expect((await collect(conversation.audit())).filter(({ type }) => type === 'setup')).toHaveLength(2);

    expect(await json('delete', id, '--yes')).toEqual({ id, runs: 1, segments: 0, subAgents: 0 });
    expect(await cli.run(['show', id])).toMatchObject({ code: 1, stderr: expect.stringContaining('no conversation') });
  });
});
