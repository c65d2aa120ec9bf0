import { say } from '../contract/sentences.ts';
import { record } from './rules/journal.ts';
import type { State } from './rules/state.ts';
import { addUnknownWrite } from './rules/unknown-writes.ts';
import { activity, type Conversation, HEARTBEATING, localActivity } from './steps.ts';

/** Turns the writes that a reset forgot into doubts and unknown writes, so that none silently runs again. */
export async function recallWrites(state: State): Promise<void> {
  const { id: knownRun, since: knownSince, firstSeq: from } = state.run;
  const { runId, forgotten } = await activity(
    'steadyhand.recall',
    { knownRun, knownSince, from },
    { ...HEARTBEATING, summary: 'Look for writes that the reset forgot' },
  );
  // Several calls can notice one reset at once.
  if (state.run.id === runId) return;
  state.run = { ...state.run, id: runId, since: Date.now() };
  record(state, { type: 'reset', runId });

  const doubted = (id: string) => forgotten?.some(({ callId }) => callId === id) ?? true;
  for (const call of state.calls) {
    if (call.plan.effect === 'read' || !doubted(call.id)) continue;
    call.doubt = { cause: 'reset', settledAt: Date.now() + (call.plan.settleTimeMs ?? 0) + call.plan.timeoutMs };
  }
  for (const { callId, tool, input, key, idempotencyKey = '', turnId } of forgotten ?? []) {
    const known = [...state.calls.map(({ id }) => id), ...state.unknownWrites.map((write) => write.callId)];
    if (known.includes(callId)) continue;
    addUnknownWrite(state, {
      turnId: state.turn?.id ?? turnId,
      callId,
      tool,
      input,
      key,
      idempotencyKey,
      cause: 'reset',
    });
    state.remarks.push(say.forgottenWrite(tool, callId, input));
  }
}

/** A reset applies an interrupt or a close again. No activity might follow to notice it, so this one is asked. */
export function checkForReset({ state, steps }: Conversation): Promise<void> {
  return steps.run(async () => {
    if ((await localActivity('steadyhand.runId', undefined, 'Check for a reset')) !== state.run.id)
      await recallWrites(state);
  });
}
