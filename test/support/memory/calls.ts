import { MockActivityEnvironment } from '@temporalio/testing';
import { DefaultLogger } from '@temporalio/worker';
import { createActivities } from '../../../dist/activities/index.js';
import { planCall } from '../../../dist/activities/tools/plan-call.js';
import { emptyLedger, takeNews, takeReservation, totalsOf } from '../../../workflows/rules/ledger.ts';
import { agent } from '../agents.ts';
import { memoryConversation } from './conversation.ts';

/** As much of a Temporal client as budgets need, with the ledger's real rules behind it. */
export function memoryLedgers() {
  const ledgers = new Map();
  const ledger = (id) => ledgers.get(id) ?? ledgers.set(id, emptyLedger()).get(id);
  const client = {
    /** The requests of each update. */
    updates: [],
    beforeUpdate() {},
    withDeadline: (_deadline, send) => send(),
    withAbortSignal: (_signal, work) => work(),
    workflow: {
      async executeUpdateWithStart(_name, { args: [requests], startWorkflowOperation: { options } }) {
        client.updates.push(requests);
        await client.beforeUpdate();
        return requests.map((request) => takeReservation(ledger(options.workflowId), request, 0));
      },
      getHandle: (id) => ({ signal: async (_name, news) => takeNews(ledger(id), news, 0) }),
    },
    totals: (name) => totalsOf(ledger([...ledgers.keys()].find((id) => id.includes(`/${name}/`))), 0, undefined),
  };
  return client;
}

/**
 * A conversation in memory whose calls go through the real activities. The test plays the model and the people.
 * Each method resolves once nothing more can happen without them.
 */
export function memoryCalls(tools, { user = { id: 'u' }, ...options } = {}) {
  const ledgers = memoryLedgers();
  const onCommand = (_run, { kind, to, input }) =>
    kind === 'signal' && ledgers.workflow.getHandle(to).signal('', input);
  const chat = memoryConversation({ user, onCommand, ...options });
  const host = { settings: { taskQueue: 'q' }, config: {}, pauses: { active: [] } };
  const logger = new DefaultLogger('ERROR', () => {});
  let count = 0;

  function deploy(newTools, more) {
    host.catalog = { agents: new Map([['a', agent(newTools, { name: 'a', ...more })]]) };
  }

  function run(work, input, startToCloseTimeoutMs = 30_000) {
    const workflowExecution = { workflowId: 'c', runId: chat.temporal.runs.get('c').runId };
    const info = { workflowExecution, startToCloseTimeoutMs, currentAttemptScheduledTimestampMs: chat.temporal.now };
    return new MockActivityEnvironment(info, { client: ledgers, logger }).run(work, input);
  }

  async function work() {
    for (;;) {
      const next = chat.activities().find(({ name }) => name !== 'steadyhand.model');
      if (!next) return;
      const { name, input, options } = next;
      const outcome = await run(createActivities(host)[name], input, options.startToCloseTimeout).then(
        (value) => ({ value }),
        ({ type, message }) => ({ failure: { type, message } }),
      );
      chat.end(name.includes('.tool.') ? input.callId : name.replace('steadyhand.', ''), outcome);
    }
  }

  deploy(tools);
  chat.send();
  return {
    chat,
    ledgers,
    deploy,
    approval: () => chat.state().approvals[0],
    ends: () => chat.log('call_finished').map(({ outcome, rule }) => [outcome, rule?.kind].filter(Boolean).join(' ')),
    told: () => chat.log('call_finished').at(-1).content,
    /** The model asks for these calls, each as `[tool, input]`. With `held`, nothing is run yet. */
    async ask(asked, { held = false } = {}) {
      const spender = { taskQueue: 'q', user, rootId: 'c' };
      const deployed = host.catalog.agents.get('a');
      const planning = { agent: deployed, guards: deployed.guards, user, seed: `seed-${count}`, spender };
      const calls = asked.map(([tool, input = {}]) => ({ id: `call-${++count}`, tool, input }));
      const plan = async (call) => ({ ...call, plan: await planCall(call, planning) });
      chat.reply(await run(() => Promise.all(calls.map(plan))));
      if (!held) await work();
    },
    work,
    async decide(approver, more = {}) {
      chat.signal('decision', { approvalId: chat.state().approvals[0].id, verdict: 'approve', approver, ...more });
      await work();
      return chat.log('decision').at(-1).result;
    },
    async wait(ms) {
      chat.advance(ms);
      await work();
    },
  };
}
