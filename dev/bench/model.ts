import { call, type ScriptedRequest, type Step } from 'steadyhand/testing';
import { type Page, TOOL } from './contenders/task.ts';

/** What the scripted model is asked to do: `rounds` replies of `calls` calls each, and then an answer. */
export interface Job {
  rounds: number;
  calls: number;
  /** The size of each result. */
  bytes: number;
  /** How long each call takes. */
  ms: number;
}

export const ANSWER = 'All pages are read.';

export const messageFor = ({ rounds = 0, calls = 1, bytes = 100, ms = 0 }: Partial<Job>): string =>
  `Job: ${rounds} ${calls} ${bytes} ${ms}`;

export function roundsDone({ messages }: ScriptedRequest): number {
  const last = messages.findLast(({ role }) => role === 'assistant')?.content;
  const latest = Array.isArray(last) ? last.find((block) => block.type === 'tool_use') : undefined;
  return latest?.type === 'tool_use' ? (latest.input as Page).round + 1 : 0;
}

/** The next reply follows from the request alone, so it is the same for every contender and after a retry. */
export function nextReply(request: ScriptedRequest): Step {
  const found = /Job: (\d+) (\d+) (\d+) (\d+)/.exec(JSON.stringify(request.messages[0])) ?? [];
  const [rounds = 0, calls = 0, bytes = 0, ms = 0] = found.slice(1).map(Number);
  // A request that allows no calls is one for a summary, which has to keep the job.
  if (request.tool_choice?.type === 'none') return messageFor({ rounds, calls, bytes, ms });
  const round = roundsDone(request);
  if (round >= rounds) return ANSWER;
  return Array.from({ length: calls }, (_, part) => call(TOOL.name, { round, part, bytes, ms } satisfies Page));
}
