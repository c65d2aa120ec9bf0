import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'steadyhand/client';
import { call, fault, scriptedClaude, transcriptProblems } from 'steadyhand/testing';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { collect, finance, resultsOf } from '../support/agents.ts';
import { startBackend } from '../support/kill-backend.ts';
import { eventually } from '../support/poll.ts';

// When the worker dies, relative to the backend's commit:
//   before  the request never commits
//   during  it commits just after the kill
//   late    it commits only once the next worker has asked again, or has given up
//   after   it has committed, and the reply is lost
// Each cell is: the call's outcome, entries in the ledger, then what the backend was asked.
const MATRIX = {
  read: {
    before: 'ok 0 run run',
    during: 'ok 0 run run',
    late: 'ok 0 run run',
    after: 'ok 0 run run',
  },
  idempotent: {
    before: 'ok 1 run run',
    during: 'ok 1 run run',
    late: 'ok 1 run run run',
    after: 'ok 1 run run',
  },
  idempotent_reconcile: {
    before: 'ok 1 run run',
    during: 'ok 1 run run',
    late: 'ok 1 run run run',
    after: 'ok 1 run run',
  },
  idempotent_last: {
    before: 'unknown 0 run',
    during: 'unknown 1 run',
    late: 'unknown 1 run',
    after: 'unknown 1 run',
  },
  idempotent_last_reconcile: {
    before: 'unavailable 0 run look-up look-up',
    during: 'ok 1 run look-up',
    late: 'ok 1 run look-up look-up',
    after: 'ok 1 run look-up',
  },
  write: {
    before: 'unknown 0 run',
    during: 'unknown 1 run',
    late: 'unknown 1 run',
    after: 'unknown 1 run',
  },
  write_reconcile: {
    before: 'ok 1 run look-up look-up run',
    during: 'ok 1 run look-up',
    late: 'ok 1 run look-up look-up',
    after: 'ok 1 run look-up',
  },
  slow_write: { after: 'unknown 1 run' },
  slow_write_reconcile: { after: 'ok 1 run look-up' },
};

const CELLS = Object.entries(MATRIX).flatMap(([tool, row]) =>
  Object.entries(row).map(([moment, expected]) => ({ tool, moment, expected, order: `${tool}:${moment}` })),
);

const temporal = { address: process.env.STEADYHAND_TEST_ADDRESS, taskQueue: `kill-${randomUUID()}`, tls: false };
const textOf = (content) => (typeof content === 'string' ? content : content.map(({ text }) => text).join(''));

const children = [];
const turns = new Map();
/** The result that the model was last sent, by order. */
const told = new Map();
const modelRequests = [];
let backend, claude, client, worker, approval, releaseReplies;

const repliesReleased = new Promise((resolve) => {
  releaseReplies = resolve;
});

/** The user's message is an order, `tool:label`. The model calls that tool, then answers. */
async function model({ messages }) {
  const order = textOf(messages[0].content);
  modelRequests.push(order);
  const [result] = resultsOf(messages.slice(-1));
  if (result) {
    const isFirst = !told.has(order);
    told.set(order, { text: textOf(result.content), isError: result.is_error === true });
    return order === 'write:model-call' && isFirst ? fault.stall('Half an ans') : 'Noted.';
  }
  if (order.endsWith(':model-call') || order.startsWith('gated')) return call(order.split(':')[0], { order });
  await repliesReleased;
  return call(order.split(':')[0], { order });
}

async function startWorker() {
  const child = fork(new URL('../support/kill-worker.mjs', import.meta.url), {
    execArgv: [],
    env: {
      ...process.env,
      ANTHROPIC_BASE_URL: claude.url,
      ANTHROPIC_API_KEY: 'scripted',
      BACKEND_URL: backend.url,
      WORKER_TEMPORAL: JSON.stringify(temporal),
    },
  });
  children.push(child);
  const exited = once(child, 'exit');
  expect((await Promise.race([once(child, 'message'), exited]))[0]).toBe('ready');
  return { exited, kill: (signal) => child.kill(signal) };
}

const conversationOf = (order) => client.conversations.get(turns.get(order).conversationId);
const recordsOf = async (order, type) =>
  (await collect(conversationOf(order).audit())).filter((record) => record.type === type);

async function place(order) {
  const conversation = await client.conversations.start({ agent: 'clerk', user: { id: 'u-1' } });
  turns.set(order, await conversation.send(order));
}

const heldRequest = (order) =>
  eventually(() => backend.held.get(order) ?? expect.unreachable(`${order} has not arrived`));

beforeAll(async () => {
  [backend, claude, client] = await Promise.all([startBackend(), scriptedClaude(model), connect({ temporal })]);
  const victim = await startWorker();
  await Promise.all([...CELLS.map(({ order }) => order), 'write:model-call', 'gated_write:waiting'].map(place));
  (await heldRequest('write:model-call')).commitAndReply();
  await eventually(async () => {
    [approval] = (await conversationOf('gated_write:waiting').state()).approvals;
    expect(approval).toBeDefined();
    expect(told.has('write:model-call')).toBe(true);
    expect(modelRequests).toEqual(expect.arrayContaining(CELLS.map(({ order }) => order)));
  });

  // Every cell's tool starts now, so that one kill finds them all in flight.
  releaseReplies();
  const cells = await Promise.all(CELLS.map(async (cell) => ({ ...cell, request: await heldRequest(cell.order) })));
  const at = (moment) => cells.filter((cell) => cell.moment === moment);
  for (const { request } of at('after')) request.commit();
  for (const { request } of [...at('during'), ...at('late')]) request.inTransaction = true;
  expect(cells.filter(({ request }) => request.hungUp)).toEqual([]);

  victim.kill('SIGKILL');
  expect(await victim.exited).toEqual([null, 'SIGKILL']);
  for (const { request } of at('during')) request.commit();
  for (const { request } of at('late')) request.askedAgain = request.commit;
  worker = await startWorker();
});

afterAll(async () => {
  for (const child of children) child.kill('SIGKILL');
  backend?.close();
  await Promise.all([client?.close(), claude?.close()]);
  expect(claude.problems).toEqual([]);
});

describe('after SIGKILL', () => {
  test.for(CELLS)('$tool, $moment: $expected', async ({ tool, moment, order, expected }) => {
    const result = await turns.get(order).result();
    const first = backend.held.get(order);
    if (moment === 'late' && expected.startsWith('unknown')) first.commit();

    const [finished, ...others] = await recordsOf(order, 'call_finished');
    const requests = backend.requests(order);
    const asked = requests.map(({ action }) => (action === 'look-up' ? action : 'run'));
    expect([finished.outcome, backend.entries(order).length, ...asked].join(' ')).toBe(expected);
    expect(others).toEqual([]);
    expect(new Set(requests.map(({ key }) => key)).size).toBe(1);

    expect(told.get(order)).toEqual(
      {
        ok: { isError: false, text: `${tool === 'read' ? 'read' : 'committed'} ${order}` },
        unknown: { isError: true, text: expect.stringContaining(`The outcome of ${tool} is unknown`) },
        unavailable: { isError: true, text: expect.stringContaining(`${tool} is unavailable and changed nothing`) },
      }[finished.outcome],
    );
    const doubt = { tool, idempotencyKey: first.key, cause: tool.startsWith('slow') ? 'worker_lost' : 'timeout' };
    expect(result).toMatchObject({ status: 'answered', unknownWrites: finished.outcome === 'unknown' ? [doubt] : [] });
  });

  test('the same purchase in a later turn is a new one, with a new key', async () => {
    const order = 'idempotent:after';
    await turns.get(order).result();
    await (await conversationOf(order).send('The same again.')).result();
    const [first, second, ...more] = backend.entries(order);
    expect(second.key).not.toBe(first.key);
    expect(more).toEqual([]);
  });

  test('a model call is made again, and the write before it is not', async () => {
    const order = 'write:model-call';
    expect(await turns.get(order).result()).toMatchObject({ status: 'answered', text: 'Noted.', unknownWrites: [] });
    expect(modelRequests.filter((one) => one === order)).toHaveLength(3);
    expect(backend.requests(order)).toHaveLength(1);
    const transcript = await conversationOf(order).transcript();
    expect(transcript.map(({ role }) => role)).toEqual(['user', 'assistant', 'user', 'assistant']);
    expect(JSON.stringify(transcript)).not.toContain('Half an ans');
    expect(transcriptProblems(transcript)).toEqual([]);
  });

  test('an approval still waits, unchanged, and then releases its call once', async () => {
    const order = 'gated_write:waiting';
    expect(await client.approvals.get(approval.id)).toEqual(approval);
    expect(backend.requests(order)).toEqual([]);
    const decision = await client.approvals.decide(approval.id, { verdict: 'approve', approver: finance() });
    expect(decision.status).toBe('recorded');
    (await heldRequest(order)).commitAndReply();
    expect(await turns.get(order).result()).toMatchObject({ status: 'answered', unknownWrites: [] });
    expect(backend.entries(order)).toHaveLength(1);
    expect(modelRequests.filter((one) => one === order)).toHaveLength(2);
  });
});

test('SIGTERM lets a write in flight finish and records its result, leaves a read to the next worker, and exits 0', async () => {
  const [write, read] = ['slow_write:sigterm', 'slow_read:sigterm'];
  await Promise.all([write, read].map(place));
  const [writing, reading] = await Promise.all([write, read].map(heldRequest));

  worker.kill('SIGTERM');
  // The read is dropped when the grace time is over, so from here on the write is outliving it.
  await eventually(() => expect(reading.hungUp).toBe(true));
  expect(writing.hungUp).toBe(false);
  writing.commitAndReply();
  expect(await worker.exited).toEqual([0, null]);

  await startWorker();
  for (const order of [write, read]) {
    expect(await turns.get(order).result()).toMatchObject({ status: 'answered', unknownWrites: [] });
  }
  expect(told.get(write)).toEqual({ isError: false, text: `committed ${write}` });
  expect(told.get(read)).toEqual({ isError: false, text: `read ${read}` });
  expect(await recordsOf(write, 'call_finished')).toMatchObject([{ outcome: 'ok', attempts: 1 }]);
  expect(backend.requests(write)).toHaveLength(1);
});
