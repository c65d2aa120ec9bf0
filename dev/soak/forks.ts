import type { Client, Conversation } from 'steadyhand/client';
import { Dice } from './dice.ts';
import type { ConversationPlan } from './plan.ts';
import type { ConversationRecord, CopyRecord, Message } from './record.ts';
import { pause, persist, type Run } from './run.ts';

const COPY = /^\[copy (\S+)\]/;

/** The fork or import that these are the messages of. News from a fork's source can follow its own message. */
export const copyIn = (messages: Message[]): string | undefined =>
  messages.flatMap(({ content }) => COPY.exec(String(content))?.[1] ?? []).at(-1);

/** Names the copy, has it answer one message, and closes it. */
async function talkTo(run: Run, chat: Conversation, copy: CopyRecord): Promise<void> {
  await persist(run, () => chat.update({ title: `Title of ${copy.id}` }));
  const turn = await persist(run, () => chat.send(`[copy ${copy.id}]`, { messageId: 'copy' }));
  const { status, text } = await turn.result({ signal: run.signal });
  const { title, labels } = await persist(run, () => chat.state());
  Object.assign(copy, { result: { status, text }, title, labels });
  await persist(run, () => chat.close());
}

/** Forks a conversation whatever it is doing, and imports the fork's transcript into a third. */
export async function copy(run: Run, client: Client, plan: ConversationPlan, seen: ConversationRecord): Promise<void> {
  const { id: sourceId, user } = plan;
  const dice = new Dice(run.seed, 'fork', sourceId);
  const accepted = seen.messages.filter((message) => message.accepted);
  const before = dice.percent(60) ? accepted[dice.below(accepted.length)]?.id : undefined;
  await pause(run, dice.below(6000));
  const labels = { source: sourceId };
  const note = (kind: CopyRecord['kind']): CopyRecord => {
    const made = { kind, id: `${kind}-of-${sourceId}`, sourceId, before, at: performance.now(), requests: [] };
    run.record.copies.push(made);
    return made;
  };

  const forked = note('fork');
  const fork = await persist(run, () => client.conversations.get(sourceId).fork({ before, id: forked.id, labels }));
  const { agent } = await persist(run, () => fork.state());
  const messages = await persist(run, () => fork.transcript());
  await talkTo(run, fork, forked);
  const imported = note('import');
  const start = () => client.conversations.start({ agent, user, id: imported.id, labels, messages });
  await talkTo(run, await persist(run, start), imported);
}
