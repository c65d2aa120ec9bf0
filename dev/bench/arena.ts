import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'steadyhand/client';
import { type ScriptedRequest, type Step, scriptedClaude, startDevServer } from 'steadyhand/testing';
import { ANSWER, type Job, messageFor, nextReply } from './model.ts';
import { type Contender, startWorker, type WorkerProcess } from './workers.ts';

export type Pacing = 'tuned' | 'default';

export interface Options {
  /** Small counts, to check that a measure works. */
  quick: boolean;
  profile: boolean;
  pacings: Pacing[];
}

export type Arena = Awaited<ReturnType<typeof openArena>>;

const CONVERSATION = { agent: 'reader', user: { id: 'bench' } };

function checkAnswer(text: unknown): void {
  if (text !== ANSWER) throw new Error(`A conversation ended with ${JSON.stringify(text)} instead of its answer.`);
}

/** One new server and one scripted model, which the contenders share. Each has a task queue of its own name. */
export async function openArena({ profile }: Options, pacing: Pacing = 'tuned') {
  const { address, stop } = await startDevServer({ tuned: pacing === 'tuned' });
  const model: { script(request: ScriptedRequest): Step | Promise<Step> } = { script: nextReply };
  const claude = await scriptedClaude((request) => model.script(request), { record: false, strict: false });
  const client = await connect({ temporal: { address, namespace: 'default', taskQueue: 'steadyhand', tls: false } });
  const { workflow } = client.temporal;
  const workers: WorkerProcess[] = [];
  const start = (id?: string) => client.conversations.start({ ...CONVERSATION, id });

  return {
    address,
    modelUrl: claude.url,
    model,
    client,
    start,

    async worker(contender: Contender, modelUrl = claude.url): Promise<WorkerProcess> {
      const worker = await startWorker(contender, { address, taskQueue: contender, modelUrl }, profile);
      workers.push(worker);
      return worker;
    },

    /** One conversation, from its start to its answer, in one call. */
    async ask(contender: Contender, job: Partial<Job>, id: string = randomUUID()): Promise<void> {
      const message = messageFor(job);
      checkAnswer(
        contender === 'steadyhand'
          ? (await client.conversations.ask({ ...CONVERSATION, id, message })).text
          : await workflow.execute('converse', { workflowId: id, taskQueue: contender, args: [message] }),
      );
    },

    /** The same with an agent whose reads are `local`. */
    async askLocally(job: Partial<Job>): Promise<void> {
      checkAnswer((await client.conversations.ask({ ...CONVERSATION, agent: 'local', message: messageFor(job) })).text);
    },

    /** The same in three calls, which leave a Steadyhand conversation open for more. */
    async chat(job: Partial<Job>, id?: string): Promise<void> {
      const turn = await (await start(id)).send(messageFor(job));
      checkAnswer((await turn.result()).text);
    },

    /** The history of every workflow on the contender's task queue: all runs and all segments, once they have ended. */
    async recorded(contender: Contender): Promise<{ bytes: number; workflows: number }> {
      const query = `TaskQueue = '${contender}'`;
      // The list is a moment behind the workflows.
      do await sleep(1000);
      while ((await workflow.count(`${query} AND ExecutionStatus = 'Running'`)).count > 0);
      const total = { bytes: 0, workflows: 0 };
      for await (const { workflowId, runId } of workflow.list({ query })) {
        total.bytes += (await workflow.getHandle(workflowId, runId).describe()).historySize ?? Number.NaN;
        total.workflows++;
      }
      return total;
    },

    async [Symbol.asyncDispose]() {
      await Promise.all(workers.map((worker) => worker.stop()));
      await client.close();
      await Promise.all([claude.close(), stop()]);
    },
  };
}
