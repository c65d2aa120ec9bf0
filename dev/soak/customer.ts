import { type Client, type Conversation, SteadyhandError } from 'steadyhand/client';
import { copy } from './forks.ts';
import { type ConversationPlan, hasCostlyExtras, type TurnPlan } from './plan.ts';
import type { ConversationRecord, Message, SentMessage } from './record.ts';
import { noteCrash, pause, persist, type Run, until } from './run.ts';
import { playScene, type Stage } from './scenes/play.ts';

async function send(
  run: Run,
  chat: Conversation,
  { id, whenBusy, sendTwice }: Pick<TurnPlan, 'id' | 'whenBusy' | 'sendTwice'>,
  { words = '', context }: { words?: string; context?: string } = {},
): Promise<SentMessage> {
  const once = () => persist(run, () => chat.send(`[message ${id}]${words}`, { messageId: id, whenBusy, context }));
  try {
    await Promise.all(sendTwice ? [once(), once()] : [once()]);
  } catch (error) {
    if (error instanceof SteadyhandError && error.code === 'busy') return { id, accepted: false };
    throw error;
  }
  if (sendTwice) run.tally.add('message sent twice');
  return { id, accepted: true };
}

async function awaitResult(
  run: Run,
  chat: Conversation,
  message: SentMessage,
  field: 'result' | 'resultAfterReset',
): Promise<void> {
  try {
    // No retry here: `result` promises to wait through outages by itself.
    const { status, reason, text } = await chat.turn(message.id).result({ signal: run.signal });
    message[field] = { status, reason, text };
    if (field === 'result') run.tally.add(`turn: ${status}${status === 'failed' ? ` (${reason})` : ''}`);
  } catch (error) {
    noteCrash(run, `Waiting for ${message.id}`, error);
  }
}

/** Plays one user from the first message until the conversation's workflow has ended. */
export async function converse(run: Run, client: Client, plan: ConversationPlan, seen: ConversationRecord) {
  const { id, user, agent = 'teller' } = plan;
  const index = Number(id.slice(1));
  const chat = await persist(run, () => client.conversations.start({ agent, id, user }));
  const results: Promise<void>[] = [];
  const say: Stage['say'] = async (number, { whenBusy = 'queue' as const, words = 'card-4111', mayEndWith } = {}) => {
    const turn = { id: `${id}-t${number}`, whenBusy, sendTwice: number % 2 === 1 };
    const context = `[context ${turn.id}]`;
    const sent = await send(run, chat, turn, { words: ` ${words}`, context });
    const message = { ...sent, context, mayEndWith };
    seen.messages.push(message);
    run.cues.give(id, `sent ${message.id}`);
    const ended = awaitResult(run, chat, message, 'result');
    results.push(ended);
    return { ended };
  };
  if (plan.scene) await playScene({ run, client, chat, plan, seen, say }, plan.scene);
  for (const turn of plan.turns) {
    const message = await send(run, chat, turn);
    seen.messages.push(message);
    run.cues.give(id, `sent ${turn.id}`);
    if (message.accepted) results.push(awaitResult(run, chat, message, 'result'));
    seen.interrupted ||= turn.whenBusy === 'interrupt' || turn.next === 'interrupt';
    await (turn.next === 'wait' ? Promise.all(results) : pause(run, turn.pauseMs));
    if (turn.next === 'interrupt') await persist(run, () => chat.interrupt());
  }
  // A reset takes back what a fork has copied, a flood's refusals are not worth copying, and a copy needs dollars.
  const isCopied =
    index % 3 === 1 &&
    (plan.scene || hasCostlyExtras(index)) &&
    !plan.reset &&
    !plan.flood &&
    plan.scene !== 'dollar limit';
  const copied = isCopied && copy(run, client, plan, seen).catch((error) => noteCrash(run, `Copying ${id}`, error));
  seen.interrupted ||= plan.closesEarly;
  if (!plan.closesEarly) await Promise.all(results);
  run.cues.give(id, 'nothing left to say');
  // A conversation that has closed must not be reset, as its segments have ended.
  if (plan.reset) {
    await run.cues.reached(id, 'disturbed');
    results.push(...seen.messages.map((message) => awaitResult(run, chat, message, 'resultAfterReset')));
  }
  if (!plan.closesEarly) {
    await Promise.all(results);
    await until(run, async () => {
      const { status, scheduled } = await chat.state();
      return status === 'idle' && scheduled.length === 0;
    });
  }
  await persist(run, () => chat.close());
  run.cues.give(id, 'closed');
  await Promise.all(results);
  await until(run, async () => (await client.temporal.workflow.getHandle(id).describe()).status.name !== 'RUNNING');
  await copied;
  seen.transcript = (await persist(run, () => chat.transcript())) as Message[];
}
