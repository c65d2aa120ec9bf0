import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'steadyhand/client';
import { call, scriptedClaude, startDevServer } from 'steadyhand/testing';
import { createWorker } from 'steadyhand/worker';
import { test } from 'vitest';
import { agent, resultsOf, tool } from '../support/agents.ts';

const address = process.env.STEADYHAND_TEST_ADDRESS;

test.concurrent('with worker versioning, an approval that waits through a deploy runs on the new version', async ({
  expect,
}) => {
  const [temporal, deploymentName] = [{ address, taskQueue: randomUUID() }, randomUUID()];
  const claude = await scriptedClaude([call('pay'), 'Done']);
  const client = await connect({ temporal });
  const deploy = async (buildId) => {
    const agents = [
      agent([tool('pay', { effect: 'write', approval: { by: 'user' }, run: () => `Paid by ${buildId}` })]),
    ];
    const worker = await createWorker({
      agents,
      temporal,
      anthropic: claude.client,
      version: { deploymentName, buildId },
    });
    void worker.run();
    const request = { namespace: 'default', deploymentName, buildId, identity: 'test' };
    await expect
      .poll(() => client.temporal.workflowService.setWorkerDeploymentCurrentVersion(request), { interval: 300 })
      .toBeTruthy();
    return worker;
  };

  const old = await deploy('one');
  const chat = await client.conversations.start({ agent: 'helper', user: { id: 'u' } });
  const turn = await chat.send('Pay');
  await expect.poll(async () => (await chat.state()).approvals).toHaveLength(1);
  await client.checkHealth();
  const [approval] = (await chat.state()).approvals;
  const current = await deploy('two');
  await old.shutdown();
  await client.approvals.decide(approval.id, { verdict: 'approve', approver: { id: 'u' } });

  expect((await turn.result()).status).toBe('answered');
  expect(resultsOf(await chat.transcript())).toMatchObject([{ content: 'Paid by two' }]);
  await Promise.all([current.shutdown(), client.close(), claude.close()]);
});

test.concurrent('where search attributes cannot be registered, the worker stops with the command and the client says why', async ({
  expect,
}) => {
  const namespace = `full-${randomUUID()}`;
  const client = await connect({ temporal: { address, namespace } });
  const { workflowService, connection } = client.temporal;
  await workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod: { seconds: 86_400 } });
  // A SQL store has room for ten keywords.
  const searchAttributes = Object.fromEntries(Array.from({ length: 10 }, (_, n) => [`Taken${n}`, 2]));
  await expect
    .poll(() => connection.operatorService.addSearchAttributes({ namespace, searchAttributes }), { interval: 300 })
    .toBeTruthy();

  await expect(
    createWorker({ agents: [agent()], anthropic: {}, temporal: { address, namespace } }),
  ).rejects.toMatchObject({
    code: 'no_search_attributes',
    message: expect.stringContaining(
      `temporal operator search-attribute create --namespace ${namespace} --name SteadyhandAgent --type Keyword`,
    ),
  });
  await expect(client.conversations.start({ agent: 'helper', user: { id: 'u' } })).rejects.toMatchObject({
    code: 'no_search_attributes',
  });
  await client.close();
});

test.concurrent('closing a client while it retries a server that is down ends the call, and crashes nothing', async ({
  expect,
}) => {
  const server = await startDevServer();
  const client = await connect({ temporal: { address: server.address } });
  await server.stop();
  const failure = client.conversations.find('any').catch((error) => error);
  await sleep(400);
  await client.close();
  expect(await failure).toMatchObject({ code: 'no_server' });
});
