import { setTimeout as sleep } from 'node:timers/promises';
import { testAgent } from 'steadyhand/testing';
import { finance, script, shop } from './shop.mjs';

/** Approves and settles whatever waits, until nothing is left to do. Gives the ids of what it answered. */
export async function answerAll(client, chat) {
  const answered = new Set();
  for (;;) {
    const { status, approvals, unknownWrites } = await chat.state();
    if (status === 'idle') return [...answered];
    for (const { id, votes } of approvals) {
      const approver = finance(`e-${votes.length + 1}`);
      const result = await client.approvals.decide(id, { verdict: 'approve', approver });
      if (result.status === 'recorded') answered.add(id);
    }
    for (const { id } of unknownWrites) {
      await client.unknownWrites.settle(id, { outcome: 'applied', operator: { id: 'o-1' } });
      answered.add(id);
    }
    await sleep(50);
  }
}

async function finish(client, { id, log }) {
  const chat = client.conversations.get(id);
  const answered = await answerAll(client, chat);
  await (await chat.send('Thank you.', { messageId: 'last' })).result();
  await chat.close();
  const entries = [];
  for await (const entry of chat.entries(0)) entries.push(entry);
  const ofType = (type) => entries.filter((entry) => entry.type === type);
  return {
    answered,
    past: entries.slice(0, log.length),
    calls: ofType('call_finished').map(({ callId, outcome, attempts }) => ({ callId, outcome, attempts })),
    turns: ofType('turn_finished').map(({ turnId, result }) => ({ turnId, status: result.status })),
  };
}

/** What the queries of a run say before any of its activities has run. New entries lose their time, which is now. */
async function firstAnswers(client, carried, start) {
  const handle = await start('steadyhandConversation', carried.id, { carried });
  const state = await client.conversations.get(carried.id).state();
  const log = await handle.query('log', { from: 0 });
  for (const entry of log.entries) if (entry.seq >= carried.log.length) delete entry.at;
  return { state, log };
}

/** Starts a run from each carried state, takes it to its end, and gives all that could be seen of it, by id. */
export async function resume({ states, segments }, address) {
  const [writes, notices] = [[], []];
  const agent = shop({ commit: (write) => writes.push(write), reconcile: () => ({ status: 'not_applied' }) });
  const config = { agents: [agent], notify: (notice) => notices.push(notice) };
  const frozen = await testAgent(config, { temporal: { address }, workerOptions: { enableNonLocalActivities: false } });
  const { taskQueue } = frozen.temporal;
  const start = (type, workflowId, input) =>
    frozen.client.temporal.workflow.start(type, { workflowId, taskQueue, args: [input] });
  let first;
  try {
    first = await Promise.all(states.map((carried) => firstAnswers(frozen.client, carried, start)));
    await Promise.all(Object.entries(segments).map(([id, segment]) => start('steadyhandSegment', id, segment)));
  } finally {
    await frozen.close();
  }

  const env = await testAgent(config, { temporal: frozen.temporal, script });
  const ends = await Promise.all(states.map((carried) => finish(env.client, carried))).finally(env.close);
  const seen = states.map(({ id, outbox }, n) => ({
    ...first[n],
    ...ends[n],
    writes: writes.filter(({ conversationId }) => conversationId === id),
    lateNotices: notices.filter((notice) => outbox.some((item) => item.notice.id === notice.id)),
  }));
  return JSON.parse(JSON.stringify(Object.fromEntries(states.map(({ id }, n) => [id, seen[n]]))));
}
