import { randomBytes } from 'node:crypto';
import { type Client, type Conversation, SteadyhandError } from 'steadyhand/client';
import type { FloodPlan } from './plan.ts';
import { persist, type Run } from './run.ts';

/** The client puts no more than 64 KB into a signal. A raw message over 256 KB is refused for its size alone. */
const BYTES = { client: 60_000, raw: [240_000, 1_000_000] };

const filler = (id: string, bytes: number) => `[message ${id}] ${randomBytes(bytes * 0.75).toString('base64')}`;

async function sendByClient(chat: Conversation, messageId: string): Promise<void> {
  try {
    await chat.send(filler(messageId, BYTES.client), { messageId, whenBusy: 'refuse' });
  } catch (error) {
    if (!(error instanceof SteadyhandError && ['busy', 'closed'].includes(error.code))) throw error;
  }
}

/** Sends large messages that must be refused. One that is taken shows in the transcript, where the checker finds it. */
export async function flood(run: Run, client: Client, id: string, { kind, megabytes }: FloodPlan): Promise<void> {
  const chat = client.conversations.get(id);
  const state = () => persist(run, () => chat.state());
  const cue = kind === 'flood of a closed conversation' ? 'closed' : 'approval asked';
  await run.cues.reached(id, kind === 'flood during a write' ? 'write begun' : cue, 'nothing left to say');
  const { turnId, unknownWrites } = await state();
  if (cue === 'closed') await run.cues.reached(id, 'closed');
  // An outage can use up a call's attempts, and then nothing keeps the conversation busy.
  if (cue === 'closed' ? unknownWrites.length === 0 : turnId === undefined) return;

  const handle = client.temporal.workflow.getHandle(id);
  let bytes = 0;
  for (let round = 0; bytes < megabytes * 2 ** 20; round++) {
    for (const size of BYTES.raw) {
      const messageId = `${id}-flood${round}-${size}`;
      const message = { messageId, content: filler(messageId, size), whenBusy: 'refuse' };
      await persist(run, () => handle.signal('message', message));
      bytes += size;
    }
    await persist(run, () => sendByClient(chat, `${id}-flood${round}`));
    bytes += BYTES.client;
    // Only a worker can move a conversation to a new run, so the flood waits while there is none.
    await state();
  }
  run.record.floods.push({ kind, conversationId: id, bytes });
}
