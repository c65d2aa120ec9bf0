// Made the files in ../release-1/. It runs only in a folder from `unpackRelease1()`, with this folder copied into it:
//   node shop/make-fixtures.mjs OUTPUT_FOLDER PATH_OF_MCP_SERVER_MJS
import assert from 'node:assert';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { mcpServer } from 'steadyhand/mcp';
import { recordConversation, startDevServer, testAgent } from 'steadyhand/testing';
import { EncryptionCodec } from '../dist/connection/encryption.js';
import { KeyRing } from '../dist/connection/keys.js';
import { sealToken } from '../dist/connection/sealed-token.js';
import { SIZES } from '../dist/contract/sizes.js';
import { pinServers } from '../dist/mcp/pin.js';
import { answerAll, resume } from './resume.mjs';
import { asking, finance, script, shop } from './shop.mjs';

const [output, mcpScript] = process.argv.slice(2);
const SETTLE_MS = 8_000;
// An index would otherwise take 129 segments.
SIZES.segmentReferences = 1;

const whileSealing = new Map();
const interceptor = ({ info }) => ({
  inbound: {
    async execute(input, next) {
      if (info.activityType === 'steadyhand.seal')
        await whileSealing.get(info.workflowExecution.workflowId)?.shift()?.();
      return next(input);
    },
  },
});
function notify({ approval }) {
  if (approval?.input.order === 'unheard') throw new Error('The notifier is down.');
}

const source = await startDevServer();
const agent = shop({ commit() {}, reconcile: () => ({ status: 'not_applied' }), settleTime: SETTLE_MS });
const env = await testAgent(
  { agents: [agent], notify, eventsPerRun: 1 },
  { script, temporal: { address: source.address }, workerOptions: { interceptors: { activity: [interceptor] } } },
);
const { workflow } = env.client.temporal;
const say = async (chat, message) => (await chat.send(message)).result();
const decide = (chat, approvalId, id, input) =>
  workflow.getHandle(chat.id).signal('decision', { approvalId, verdict: 'approve', approver: finance(id), input });

async function startOf(id, runId) {
  const { events } = await workflow.getHandle(id, runId).fetchHistory();
  const { input, continuedExecutionRunId } = events[0].workflowExecutionStartedEventAttributes;
  return { input: JSON.parse(Buffer.from(input.payloads[0].data)), previous: continuedExecutionRunId };
}

/** The latest state that the conversation carried and that passes the test. It waits for one. */
async function carriedBy(id, test) {
  for (;;) {
    for (let run = await startOf(id); run.previous; run = await startOf(id, run.previous)) {
      if (test(run.input.carried)) return run.input.carried;
    }
    await sleep(300);
  }
}

async function refund(chat, order = 'A17') {
  await chat.send(asking(['refund', { order }]));
  return (await env.waitForApprovals(chat))[0].id;
}

/** Each case brings a conversation about, and gives the test for the state to keep. */
const CASES = {
  async 'approval-with-a-vote'(chat) {
    await decide(chat, await refund(chat), 'e-1');
    return ({ calls }) => calls[0]?.waiting?.approval.votes.length === 1;
  },
  async 'background-approval'(chat) {
    await say(chat, asking(['credit', { order: 'A17' }]));
    return ({ calls, turn }) => calls[0]?.background && !turn;
  },
  async 'pending-edit'(chat) {
    const id = await refund(chat);
    whileSealing.set(chat.id, [() => decide(chat, id, 'e-2', { order: 'B2' })]);
    await decide(chat, id, 'e-1');
    return ({ calls }) => calls[0]?.waiting?.editing;
  },
  async 'replaced-approval'(chat) {
    await decide(chat, await refund(chat), 'e-1', { order: 'B2' });
    return ({ calls }) => calls[0]?.nextApprovalId && !calls[0].waiting;
  },
  async backoff(chat) {
    await say(chat, asking(['wire', { order: 'A17', firstAttempt: 'busy' }]));
    return ({ calls }) => calls[0]?.retryAt && calls[0].attempts === 1;
  },
  async doubt(chat) {
    await say(chat, asking(['pay', { order: 'A17', firstAttempt: 'lost' }]));
    return ({ calls }) => calls[0]?.doubt?.askedEarly;
  },
  async 'unknown-write'(chat) {
    await say(chat, asking(['wire', { order: 'A17', firstAttempt: 'unanswered' }]));
    return ({ unknownWrites, turn }) => unknownWrites.length === 1 && !turn;
  },
  async 'queued-messages'(chat) {
    await refund(chat);
    for (const message of ['Are you there?', 'Hello?']) await chat.send(message);
    return ({ queue }) => queue.length === 2;
  },
  async outbox(chat) {
    await refund(chat, 'unheard');
    return ({ outbox }) => outbox[0]?.failures > 0;
  },
  async 'sealed-log'(chat) {
    await say(chat, 'An attachment. '.repeat(5_000));
    for (let n = 0; n < 7; n++) await say(chat, `Page ${n}. `.repeat(6_000));
    return ({ turn, turnCount }) => turnCount === 8 && !turn;
  },
};

const states = await Promise.all(
  Object.entries(CASES).map(async ([name, bringAbout]) => {
    const chat = await env.start({ id: `release-1-${name}`, user: { id: 'ada' } });
    const state = await carriedBy(chat.id, await bringAbout(chat));
    console.log(name);
    return state;
  }),
);
const segments = {};
for await (const { workflowId } of workflow.list({ query: `WorkflowType = 'steadyhandSegment'` })) {
  segments[workflowId] = (await startOf(workflowId)).input;
}
assert.deepEqual(new Set(Object.values(segments).map(({ body }) => body.kind)), new Set(['entries', 'index', 'part']));

const chat = await env.start({ user: { id: 'ada' } });
await decide(chat, await refund(chat), 'e-1', { order: 'B2' });
await answerAll(env.client, chat);
await say(chat, asking(['wire', { order: 'C3', firstAttempt: 'busy' }], ['wire', { order: 7 }]));
await recordConversation(chat, join(output, 'recording.json'));
await env.close();
await source.stop();

// Every timer but an approval's must be due by now, as it will be in any test.
const dueAt = states.flatMap(({ outbox }) => outbox.map(({ retryAt }) => retryAt));
await sleep(Math.max(0, ...dueAt.map((at) => at - Date.now())));
const target = await startDevServer();
const seen = await resume({ states, segments }, target.address).finally(target.stop);
await writeFile(join(output, 'conversations.json.gz'), gzipSync(JSON.stringify({ states, segments, seen })));

const keyText = `k:${Buffer.alloc(32, 1).toString('base64')}`;
const keys = new KeyRing(keyText, 'the fixtures');
const seal = (expiresAt) => sealToken(keys, 'ticket-81', { value: 'a sign-in token', expiresAt: new Date(expiresAt) });
const plain = {
  metadata: { encoding: Buffer.from('json/plain'), note: Buffer.from('é') },
  data: Buffer.from('"é\\n"'),
};
const [{ metadata, data }] = await new EncryptionCodec(keys).encode([plain]);
const secrets = {
  keys: keyText,
  token: seal('2200-01-01'),
  expiredToken: seal('2000-01-01'),
  payload: {
    metadata: Object.fromEntries(Object.entries(metadata).map(([name, value]) => [name, value.toString()])),
    data: data.toString('base64'),
  },
};
await writeFile(join(output, 'secrets.json'), `${JSON.stringify(secrets, null, 2)}\n`);

const inputSchema = { type: 'object', properties: { order: { type: 'string' } }, required: ['order'] };
const offered = [
  { name: 'lookup', description: 'Looks up\u200b an order.', inputSchema, annotations: { readOnlyHint: true } },
  { name: 'orders.cancel', description: 'Cancels an order.', inputSchema },
];
await writeFile('tools.json', JSON.stringify(offered));
const tools = { lookup: { effect: 'read' }, 'orders.cancel': { effect: 'write' } };
const server = mcpServer({ name: 'shop', command: process.execPath, args: [mcpScript, 'stdio'], tools });
await pinServers([{ ...agent, tools: [server] }], process.cwd());
await writeFile(join(output, 'steadyhand.lock.json'), await readFile('steadyhand.lock.json'));
