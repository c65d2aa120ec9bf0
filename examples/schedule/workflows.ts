import { ApplicationFailure, proxyActivities } from '@temporalio/workflow';
import { runAgent } from 'steadyhand/workflows';
import type { collections } from './steadyhand.config.ts';

export interface Digest {
  office: string;
  date: string;
  summary: string;
  chase: string[];
}

export interface Activities {
  publishDigest(digest: Digest): Promise<void>;
}

const { publishDigest } = proxyActivities<Activities>({ startToCloseTimeout: '1 minute' });

/** An ordinary workflow, with an agent as one of its steps. */
export async function morningDigest(office: string): Promise<Digest> {
  const date = new Date().toISOString().slice(0, 10);
  const { status, output, detail } = await runAgent<typeof collections>({
    agent: 'collections',
    user: { id: office },
    message: `Today is ${date}. Write the digest.`,
  });
  if (!output) throw ApplicationFailure.nonRetryable(`No digest was written: ${detail ?? status}`);
  const digest = { office, date, ...output };
  await publishDigest(digest);
  return digest;
}
