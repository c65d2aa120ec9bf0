import { notFound } from '../http/problem.ts';
import type { Caller } from '../http/route.ts';
import { decide, refusalOf } from '../routes/deciding.ts';

/** Decides, and reports a refusal as the decision route does. Only one that the caller cannot see is thrown. */
export async function decideAndReport(caller: Caller, id: string, choice: Parameters<typeof decide>[2]) {
  const report = (error: unknown) => caller.refusedDecisions.report(caller.user, id, error);
  const decided = await decide(caller, id, choice).catch(async (error: unknown) => {
    await report(error);
    throw error;
  });
  const refusal = refusalOf(decided.result);
  if (refusal) await report(refusal);
  return { ...decided, refusal };
}

export async function refuseForeign(caller: Caller, id: string): Promise<never> {
  const problem = notFound('approval', "It is not of the caller's chat.");
  await caller.refusedDecisions.report(caller.user, id, problem);
  throw problem;
}
