// The bank's jobs. It starts one for every request, so a start that is repeated shows as a duplicate write.
import type { Client } from 'steadyhand/client';
import { Dice } from '../dice.ts';
import { planOf } from '../plan.ts';
import type { BackendRequest, SentCompletion } from '../record.ts';
import { type Job, noteCrash, pause, type Run, until } from '../run.ts';

type Outcome = Parameters<Client['calls']['complete']>[1];

/** Sends a completion until a worker has judged it, as a webhook's handler would. */
export async function complete(
  run: Run,
  client: Client,
  facts: Pick<SentCompletion, 'completionId' | 'kind' | 'text'> & { deadline?: number },
  outcome: Outcome,
): Promise<string> {
  const { deadline = 0, ...sent } = facts;
  let [status, tries] = ['', 0];
  await until(run, async () => {
    tries++;
    ({ status } = await client.calls.complete(sent.completionId, outcome));
    return status !== 'unconfirmed';
  });
  run.record.completions.push({ ...sent, status, isEarly: tries === 1 && Date.now() < deadline });
  run.tally.add(`completion: ${sent.kind}, ${status}`);
  return status;
}

/** Resolves when the bank answers the request, which for an early job is after its completion. */
export async function startJob(run: Run, client: Client, request: BackendRequest, commit: () => string): Promise<void> {
  const { key, input, completionId, deadline } = request;
  const [ref, fate] = [String(input.ref), String(input.fate)];
  const dice = new Dice(run.seed, 'job', ref);

  async function finish(): Promise<void> {
    if (!job.isPending) return;
    job.isPending = false;
    const text = fate === 'fails' ? `The job ${ref} failed.` : commit();
    const outcome = fate === 'fails' ? { error: text } : { result: { receipt: text } };
    const first = { completionId, kind: 'first', text, deadline: fate === 'early' ? deadline : 0 } as const;
    const status = await complete(run, client, first, outcome);
    // After a reset the first may come before its call, so only the same words can safely be sent again.
    const isContrary = status === 'recorded' && !planOf(run.plan, ref)?.reset;
    const again = isContrary ? { error: 'Forged.' } : outcome;
    if (dice.percent(50)) await complete(run, client, { completionId, kind: 'repeat', text }, again);
  }

  const job: Job = { key, ref, isPending: true, finish: () => finish().catch((error) => noteCrash(run, ref, error)) };
  const isSecond = run.jobs.some((other) => other.ref === ref && other.isPending);
  run.jobs.push(job);
  // Nothing else would end a slow job that has been started twice.
  if (isSecond) for (const other of run.jobs) if (other.ref === ref) void other.finish();
  if (fate === 'early') await job.finish();
  if (fate === 'soon' || fate === 'fails') void pause(run, dice.below(5000)).then(job.finish, () => undefined);
}

const pendingJobs = ({ jobs }: Run, key: string) => jobs.filter((job) => job.key === key && job.isPending);

/** A job that the conversation has been seen to wait for is not owned up to: the runtime knows that it has started. */
export const isPending = (run: Run, key: string): boolean => pendingJobs(run, key).some(({ isAwaited }) => !isAwaited);

export function stopJobs(run: Run, key: string): void {
  for (const job of pendingJobs(run, key)) job.isPending = false;
}

/** The operator sees an unknown write's job to its end, so its completion comes late. */
export async function finishJobs(run: Run, key: string): Promise<void> {
  await Promise.all(pendingJobs(run, key).map((job) => job.finish()));
}
