import { z } from 'zod';
import { findChat } from '../../auth/ownership.ts';
import { checkRestOfBody } from '../../http/files.ts';
import { invalid, notFound, Problem } from '../../http/problem.ts';
import { type Caller, route } from '../../http/route.ts';
import { frame } from '../../streaming/streams.ts';
import { findOriginal, forkBefore } from '../editing.ts';
import { type Past, readPast } from '../following.ts';
import { type Chat, checkMessage, hasId, type PageMessage, sendMessage, startChat, wasLoaded } from '../messages.ts';
import { allFilesIn, contentOf, type HeldMessage, type RunInput, runInput } from './input.ts';
import { giveResults, planResumes } from './interrupts.ts';
import { emptyRun, eventsOfRun, type Run } from './run.ts';
import { Thread } from './thread.ts';

const event = z.looseObject({ type: z.string() }).describe('An event of AG-UI 1.0.');

async function findThread(caller: Caller, agent: string, threadId: string): Promise<Chat | undefined> {
  if (!caller.agents.has(agent)) throw notFound('agent');
  const chat = await findChat(caller, threadId);
  if (!chat || chat.agent === agent) return chat;
  throw new Problem(409, 'id_taken', `This thread is with the agent "${chat.agent}". Use another threadId.`);
}

function checked(caller: Caller, held: HeldMessage): PageMessage {
  const message = contentOf(held);
  checkMessage(caller, message);
  return message;
}

/** A client sends its whole history with every run, so a message that the conversation has is no request. */
const isNew = ({ user }: Caller, past: Past | undefined, { id }: HeldMessage): boolean =>
  !wasLoaded(id) && !past?.events.some((one) => one.type === 'message' && hasId(user, one, id));

/** Sends the message, if there is one. What the run then causes comes after `past`, and so arrives as events. */
async function begin(caller: Caller, run: Omit<Run, 'thread'>, message: PageMessage | undefined): Promise<Run> {
  const { input, chat, past } = run;
  const thread = new Thread(input, past.events, caller.agents.get(chat.agent)?.asking);
  if (message) {
    const turnId = await sendMessage(caller, chat, message, input.forwardedProps?.whenBusy);
    thread.expect(turnId, input.messages.at(-1) as HeldMessage);
  }
  return { ...run, thread };
}

async function regenerate(caller: Caller, source: Chat, input: RunInput, last: HeldMessage | undefined): Promise<Run> {
  if (!last) throw invalid("To regenerate, the last message must be the user's. Remove those after it.");
  const message = checked(caller, last);
  const original = await findOriginal(caller, source, message.id);
  const chat = original ? await forkBefore(caller, source, original) : source;
  return begin(caller, { input, chat, past: await readPast(caller, chat) }, message);
}

/** Does what the input asks for. Gives nothing for a thread that has not begun, and that this run does not begin. */
async function takeInput(caller: Caller, agent: string, input: RunInput): Promise<Run | undefined> {
  const found = await findThread(caller, agent, input.threadId);
  const last = input.messages.slice(-1).find(({ role }) => role === 'user');
  if (found && input.forwardedProps?.regenerate) return regenerate(caller, found, input, last);
  const known = found && (await readPast(caller, found));
  const message = last && isNew(caller, known, last) ? checked(caller, last) : undefined;
  const acts = await planResumes(caller, found, input.resume ?? []);
  if (!found && !message) return undefined;
  const chat = found ?? (await startChat(caller, input.threadId, agent));
  const past = known ?? (await readPast(caller, chat));
  // A message would pass over what waits, so answers go before it. What is cancelled would set the model going without it.
  await giveResults(caller, past.state, input, message !== undefined);
  for (const act of acts.resolved) await act();
  const run = await begin(caller, { input, chat, past }, message);
  for (const act of acts.cancelled) await act();
  return run;
}

export const agUiRoute = route({
  method: 'post',
  path: '/v1/ag-ui/:agent',
  name: 'runAgUi',
  summary: 'For AG-UI clients: send a message or answers, or only reconnect, and stream the run',
  body: runInput,
  takesFiles: true,
  responses: { 200: { stream: event } },
  async handle(caller, { body: input }) {
    const { context, streams, user } = caller;
    await checkRestOfBody(caller, allFilesIn(input));
    streams.checkRoom(user);
    const run = await takeInput(caller, context.req.param('agent')?.trim() ?? '', input);
    return streams.open(context.req.raw, user, async function* (signal) {
      for await (const one of run ? eventsOfRun(caller, run, signal) : emptyRun(input)) yield frame(one);
    });
  },
});
