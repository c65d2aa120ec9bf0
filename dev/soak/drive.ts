import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Notice } from 'steadyhand';
import { type Client, connect } from 'steadyhand/client';
import { sqlRecord } from 'steadyhand/record';
import { buildWorkflowBundle } from 'steadyhand/worker';
import { startBackend } from './backend.ts';
import type { Cluster } from './cluster.ts';
import { converse } from './customer.ts';
import { causeDatabaseOutages, type Database, readDatabase } from './database.ts';
import { flood } from './floods.ts';
import { breakGuard } from './guards.ts';
import { startModel } from './model.ts';
import type { ConversationPlan } from './plan.ts';
import type { ConversationRecord, Person, SoakRecord } from './record.ts';
import { reset } from './resets.ts';
import { noteCrash, persist, type Run, until } from './run.ts';
import { attendScene } from './scenes/play.ts';
import { decide, settle } from './staff.ts';

interface Setting {
  folder: string;
  broken: string[];
  database?: Database;
  atOnce: number;
}

async function listWorkflows(client: Client): Promise<SoakRecord['workflows']> {
  const workflows: SoakRecord['workflows'] = [];
  for await (const { workflowId, type, status, historySize = 0 } of client.temporal.workflow.list()) {
    workflows.push({ id: workflowId, type, status: status.name, bytes: historySize });
  }
  return workflows;
}

/** Segments end after their conversation, and Temporal's list lags a little. A budget stays while it has anything to remember. */
async function awaitLastWorkflows(run: Run, client: Client): Promise<void> {
  const running = async (filter = '') =>
    (
      await client.temporal.workflow.count(
        `ExecutionStatus = 'Running' AND WorkflowType != 'steadyhandPauses'${filter}`,
      )
    ).count;
  await until(run, async () => (await running(" AND WorkflowType != 'steadyhandBudget'")) === 0);
  const owners = new Map(run.plan.conversations.map(({ user }) => [user.tenant ?? '', user]));
  const standing = async (name: string, user: Person) => {
    const { spent, reserved } = await persist(run, () => client.budgets.get(name, { user }));
    return { spent, reserved };
  };
  const { budgets, dollars } = run.record;
  for (const [tenant, user] of owners) budgets.push({ tenant, ...(await standing('payouts', user)) });
  for (const { user } of run.plan.conversations.filter(({ agent }) => agent === 'kiosk'))
    dollars.push({ userId: user.id, ...(await standing('kiosk.user-dollars', user)) });
  const inUse = [...budgets, ...dollars].filter(({ spent, reserved }) => spent + reserved > 0);
  await until(run, async () => (await running()) <= inUse.length);
}

async function disturb(run: Run, client: Client, plan: ConversationPlan): Promise<void> {
  try {
    if (plan.reset) await reset(run, client, plan.id, plan.reset);
    if (plan.flood) await flood(run, client, plan.id, plan.flood);
  } catch (error) {
    noteCrash(run, `Disturbing ${plan.id}`, error);
  }
  run.cues.give(plan.id, 'disturbed');
}

/** Scenes are numbered after the other conversations, and played among the first three quarters, as they take longer. */
function inPlayingOrder(conversations: ConversationPlan[]): [number, ConversationPlan][] {
  const firstScene = conversations.findIndex(({ scene }) => scene);
  const spacing = (0.75 * firstScene) / (conversations.length - firstScene);
  const place = ([index, { scene }]: [number, ConversationPlan]) => (scene ? (index - firstScene) * spacing : index);
  return [...conversations.entries()].sort((one, other) => place(one) - place(other));
}

/** Starts everything, plays the plan under outages, and fills in the run's record. */
export async function drive(run: Run, cluster: Cluster, { folder, broken, database, atOnce }: Setting) {
  const { plan, record } = run;
  const staff = new Map<string, Promise<void>>();
  function onNotice(notice: Notice): void {
    if (staff.has(notice.id)) return;
    const attend = (work: Promise<void>) =>
      staff.set(
        notice.id,
        work.catch((error) => noteCrash(run, `Acting on ${notice.id}`, error)),
      );
    const inScene = attendScene(run, client, notice);
    if (inScene) attend(inScene);
    else if (notice.type === 'approval_requested') attend(decide(run, client, notice.approval));
    if (notice.type === 'write_unknown') attend(settle(run, client, notice.write));
  }

  const [model, backendUrl] = await Promise.all([startModel(run), startBackend(run, () => client, onNotice)]);
  record.refusedRequests = model.problems;
  const workflowBundle = join(folder, 'bundle.js');
  await writeFile(workflowBundle, broken.reduce(breakGuard, await buildWorkflowBundle()));
  const encryptionKeys = `soak:${randomBytes(32).toString('base64')}`;
  const address = await cluster.start({
    backendUrl,
    modelUrl: model.url,
    encryptionKeys,
    workflowBundle,
    recordUrl: database?.url,
    broken,
  });
  const client: Client = await connect({
    temporal: { address, namespace: 'default', tls: false },
    encryptionKeys,
    record: database !== undefined && sqlRecord({ url: database.url }),
  });

  let finished = 0;
  const waiting = inPlayingOrder(plan.conversations).values();
  async function playUsers(): Promise<void> {
    for (const [index, conversation] of waiting) {
      const seen = record.conversations[index] as ConversationRecord;
      void disturb(run, client, conversation);
      await converse(run, client, conversation, seen).catch((error) => noteCrash(run, conversation.id, error));
      if (run.signal.aborted) return;
      if (!conversation.scene && ++finished % 50 === 0)
        console.log(`${finished} conversations ended after ${process.uptime().toFixed(0)} s`);
    }
  }

  try {
    await Promise.all([
      cluster.causeOutages(() => finished),
      database && causeDatabaseOutages(run, database, () => finished),
      ...Array.from({ length: atOnce }, playUsers),
    ]);
    await Promise.all(staff.values());
    await awaitLastWorkflows(run, client);
    if (database) record.recorded = await readDatabase(client);
  } finally {
    record.workflows = await listWorkflows(client);
  }
}
