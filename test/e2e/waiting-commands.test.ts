import { randomUUID } from 'node:crypto';
import { agentTool, askUser, waitFor } from 'steadyhand';
import { call, testAgent } from 'steadyhand/testing';
import { afterAll, describe, expect, test } from 'vitest';
import { agent, resultsOf, tool } from '../support/agents.ts';
import { cliProject, temporalVariables } from '../support/cli.ts';
import { scriptsByFirstMessage } from '../support/http-api.ts';
import { eventually } from '../support/poll.ts';

const HOSTILE = 'a\u001b[2J\nTool  forged';

const tools = [
  askUser(),
  tool('scan', { run: () => waitFor() }),
  tool('cancel', { effect: 'write', approval: { by: 'user' } }),
  tool('pay', { effect: 'write', approval: { by: { role: 'finance' } } }),
  agentTool({ agent: agent([askUser()], { name: 'clerk' }), description: 'Use for forms.' }),
];
const { script, messageFor } = scriptsByFirstMessage();
const env = await testAgent(agent(tools), { script });
const cli = await cliProject({}, temporalVariables(env.temporal));
afterAll(() => cli.close().then(() => env.close()));

/** Prints the JSON of a command that succeeds, and the error's code of one that does not. */
async function json(...args) {
  const { code, stdout, stderr } = await cli.run([...args, '--json']);
  return code === 0 ? JSON.parse(stdout) : JSON.parse(stderr).error.code;
}

function startChat(...steps) {
  const id = randomUUID();
  const typing = cli.start(['chat', 'helper', '--id', id, '--user', id]);
  typing.child.stdin.write(`${messageFor(...steps)}\n`);
  return { id, typing, chat: env.client.conversations.get(id) };
}

function expectOnlyText(output) {
  expect(output).toContain('a\\u001b[2J');
  expect(output).not.toContain('\u001b');
  expect(output).not.toMatch(/^Tool {2}forged/m);
}

describe.concurrent('waiting and waking on the command line', () => {
  test("chat asks questions, a sub-agent's too, and shows a job that another command completes", async () => {
    const task = messageFor(call('ask_user', { question: 'Your name?' }), 'Asked.');
    const ask = call('ask_user', { question: HOSTILE, choices: ['Red', 'Blue'] });
    const { id, typing, chat } = startChat(ask, call('clerk', { task }), call('scan'), 'All done.');
    typing.child.stdin.end('2\nAnn\n');
    await typing.prints('This waits for a job: steadyhand calls complete');
    const [{ completionId }] = (await chat.state()).waitingCalls;
    await env.client.calls.progress(completionId, HOSTILE);
    await typing.prints('… scan: a');
    await eventually(async () =>
      expect(await json('list', '--status', 'waiting', '--user', id)).toMatchObject([{ waitingFor: ['completion'] }]),
    );
    expectOnlyText((await cli.run(['calls', 'list', '--user', id])).stdout);
    const complete = (...args) => json('calls', 'complete', completionId, ...args);
    expect(await Promise.all([complete(), complete('--result', 'clean')])).toEqual(['usage', 'usage']);
    expect(await complete('--result', '{"clean":true}')).toEqual({ status: 'recorded' });
    expect(await complete('--error', 'Too late.')).toBe('already_settled');
    const { code, stdout, stderr } = await typing.ended;
    expect([code, stdout]).toEqual([0, 'All done.\n']);
    expect(stderr).toMatch(/ {2}2\. Blue\n.*\? Your name\?/s);
    expectOnlyText(stderr);
    expect(JSON.stringify(resultsOf(await chat.transcript()))).toMatch(/Blue.*Asked.*clean/);
  });

  test('a piped line that is no choice leaves the question waiting, for a later chat to answer', async () => {
    const { id, typing } = startChat(call('ask_user', { question: 'Which?', choices: ['2', '1'] }), 'Thanks.');
    typing.child.stdin.end('Green\n');
    expect(await typing.ended).toMatchObject({ code: 3, stderr: expect.stringContaining('must be one of') });
    const again = await cli.run(['chat', '--id', id], { input: '1\n' });
    expect(again).toMatchObject({ code: 0, stdout: 'Thanks.\n', stderr: expect.stringContaining('ask_user ok: 1') });
  });

  test('steering past a confirmation gets an answer, and the confirmation comes again', async () => {
    const { typing } = startChat(call('cancel'), 'It is order A.', 'Cancelled.');
    typing.child.stdin.end('/steer Which order?\nyes\n');
    expect(await typing.ended).toMatchObject({ code: 0, stdout: 'It is order A.\nCancelled.\n' });
  });

  test('at a terminal, a line typed during a turn steers it, and a wrong answer can be put right', async () => {
    const env = { NODE_OPTIONS: '--import=data:text/javascript,process.stdin.isTTY=true' };
    const typing = cli.start(['chat', 'helper'], { env });
    const ask = call('ask_user', { question: 'Go on?', choices: ['Go', 'Stop'] });
    for (const [line, shown] of [
      [messageFor(call('pay'), ask, 'It still waits.'), 'This waits for 1 of role finance'],
      ['Any news?', 'Your answer: '],
      ['Maybe', 'must be one of'],
      ['go', 'It still waits.'],
    ]) {
      typing.child.stdin.write(`${line}\n`);
      await typing.prints(shown);
    }
    typing.child.stdin.end();
    expect(await typing.ended).toMatchObject({ code: 0, stderr: expect.stringContaining('pay goes on in the back') });
  });

  test('approvers read what the user has said since, and the call is withdrawn', async () => {
    const chat = await env.start({ user: { id: 'c-1' } });
    const turn = await chat.send(messageFor(call('pay'), 'Not paid.', 'Yes.'));
    const [{ id }] = await env.waitForApprovals(chat);
    await chat.send(HOSTILE);
    const { stdout } = await cli.run(['show', chat.id]);
    expect(stdout).toMatch(/^User said +"a.*which the model has not read yet$/m);
    expectOnlyText(stdout);
    expect(await json('approvals', 'withdraw', id)).toEqual({ status: 'recorded' });
    expect((await turn.result()).text).toBe('Not paid.');
    expect(await json('approvals', 'withdraw', id)).toBe('already_settled');
  });

  test('an open chat shows the turn that the backend begins, and what is scheduled can be cancelled', async () => {
    const { id, typing } = startChat('Hello.', 'It has shipped.');
    await typing.prints('Hello.');
    const at = new Date(Date.now() + 3_600_000).toISOString();
    const later = (time) => json('tell', id, 'Later', '--at', time, '--message-id', 'later');
    expect(await Promise.all([later('9:00'), later(at)])).toEqual(['usage', { status: 'recorded', turnId: 'later' }]);
    expect(await json('scheduled', 'list', id)).toMatchObject([{ id: 'later', at, text: 'Later' }]);
    expect(await json('scheduled', 'cancel', id, 'later')).toEqual({ status: 'recorded' });
    await json('tell', id, 'Shipped');
    await typing.prints('It has shipped.');
    await typing.prints('Woken by an event from the backend: Shipped');
  });

  test('an open chat shows staff taking over, speaking and handing back', async () => {
    const { id, typing } = startChat('Hello.', 'I am back.');
    await typing.prints('Hello.');
    const staff = ['--as', 'e-1', '--role', 'care'];
    expect(await json('say', id, 'Hi', ...staff)).toBe('not_handed_off');
    await json('hand-off', id, '--role', 'care', '--reason', HOSTILE, '--expires-in', '2 days');
    await eventually(async () => expectOnlyText((await cli.run(['hand-offs', 'list', '--role', 'care'])).stdout));
    typing.child.stdin.write('Anyone?\n');
    const wrongRole = json('say', id, 'Hi', '--as', 'e-1', '--role', 'finance');
    expect(await Promise.all([wrongRole, json('say', id, HOSTILE, ...staff)])).toMatchObject(['not_allowed', {}]);
    await json('hand-back', id, ...staff, '--reply');
    await typing.prints('I am back.');
    typing.child.stdin.end();
    const { code, stderr } = await typing.ended;
    expect(code).toBe(0);
    expect(stderr).toMatch(/role care.*Staff \(e-1\): a.*again/s);
    expectOnlyText(stderr);
  });
});
