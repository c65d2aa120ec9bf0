// What the user, the backend, staff and operators do in each scene.
import type { Notice } from 'steadyhand';
import { type Approval, type Client, type Conversation, SteadyhandError, type WaitingCall } from 'steadyhand/client';
import { Dice } from '../dice.ts';
import { type ConversationPlan, planOf } from '../plan.ts';
import { mailWith } from '../plants.ts';
import { refOf } from '../reading.ts';
import type { Arguments, ConversationRecord, SentEvent, SentMessage } from '../record.ts';
import { pause, persist, type Run, until } from '../run.ts';
import { sendDecision } from '../staff.ts';
import { complete } from './jobs.ts';
import type { SceneKind } from './plan.ts';

/** Workers know of a pause, or of its end, within five seconds. */
const PAUSE_LAG_MS = 5_000;

export interface Stage {
  run: Run;
  client: Client;
  chat: Conversation;
  plan: ConversationPlan;
  seen: ConversationRecord;
  /** Sends the message `t<number>`. `ended` resolves with its turn. */
  say(number: number, more?: Saying): Promise<{ ended: Promise<void> }>;
}

export type Saying = Pick<SentMessage, 'mayEndWith'> & { whenBusy?: 'steer'; words?: string };

const turn = async (stage: Stage, number: number, more?: Saying) => (await stage.say(number, more)).ended;
const steered = ({ id }: ConversationPlan): Saying => ({ mayEndWith: `Answer to ${id}-t1.` });
const refusedAs = (code: string) => (error: unknown) => {
  if (!(error instanceof SteadyhandError && error.code === code)) throw error;
};

async function jobs(stage: Stage): Promise<void> {
  const { run, chat, plan, seen } = stage;
  const dice = new Dice(run.seed, 'jobs', plan.id);
  await stage.say(0, steered(plan));
  await pause(run, dice.below(4000));
  await turn(stage, 1, { whenBusy: 'steer' });
  await turn(stage, 2);
  seen.interrupted = true;
  for (const number of [3, 4]) {
    const { ended } = await stage.say(number);
    if (dice.percent(50)) await pause(run, dice.below(5000)).then(() => persist(run, () => chat.interrupt()));
    await ended;
  }
}

/** An outage can end the turn before any call waits. */
async function waitingCall(run: Run, chat: Conversation): Promise<WaitingCall | undefined> {
  let call: WaitingCall | undefined;
  await until(run, async () => {
    const { waitingCalls, status } = await chat.state();
    [call] = waitingCalls;
    return call !== undefined || status === 'idle';
  });
  return call;
}

async function forgottenJob(stage: Stage): Promise<void> {
  const { run, chat, plan } = stage;
  await stage.say(0);
  const isWaiting = (await waitingCall(run, chat)) !== undefined;
  for (const job of run.jobs) job.isAwaited ||= isWaiting && job.ref.startsWith(`${plan.id}-`);
  run.cues.give(plan.id, 'job waits');
}

async function steer(stage: Stage): Promise<void> {
  const { run, plan } = stage;
  const { ended } = await stage.say(0, steered(plan));
  const wasAsked = run.cues.reached(plan.id, 'approval asked').then(() => true);
  // An outage can end the call before anyone is asked to approve it.
  if (!(await Promise.race([wasAsked, ended]))) run.cues.give(plan.id, 'approved');
  await turn(stage, 1, { whenBusy: 'steer' });
}

function noteEvent({ run, plan }: Stage, name: string, more?: Partial<SentEvent>): SentEvent {
  const event = { id: `${plan.id}-${name}`, userId: plan.user.id, dueAt: 0, ...more };
  run.record.events.push(event);
  return event;
}

async function tell(stage: Stage, name: string, { inMs = 0, reply = true } = {}): Promise<SentEvent> {
  const at = inMs > 0 ? Date.now() + inMs : undefined;
  const event = noteEvent(stage, name, { dueAt: performance.now() + inMs, isAnswered: reply });
  const once = () =>
    persist(stage.run, () => stage.chat.tell(`[event ${event.id}]`, { messageId: event.id, at, reply }));
  await Promise.all([once(), once()]);
  return event;
}

async function events(stage: Stage): Promise<void> {
  const { run, chat } = stage;
  await turn(stage, 0);
  await tell(stage, 'now');
  await tell(stage, 'quiet', { reply: false });
  await tell(stage, 'later', { inMs: 3000 });
  const event = await tell(stage, 'cancelled', { inMs: 20_000 });
  const { status } = await persist(run, () => chat.unschedule(event.id));
  // A cancellation that an outage made late may or may not count.
  const isInTime = status === 'recorded' || performance.now() < event.dueAt;
  Object.assign(event, { isAnswered: false, fate: isInTime ? 'cancelled' : 'either' });
  await pause(run, Math.max(0, event.dueAt - performance.now()));
  await turn(stage, 1);
}

async function handOff(stage: Stage): Promise<void> {
  const { run, chat, plan, seen } = stage;
  const by = { id: 'helper', tenant: plan.user.tenant, roles: ['support'] };
  const write = ({ id }: SentEvent, roles: string[]) =>
    persist(run, () => chat.say(`[event ${id}]`, { by: { ...by, roles }, messageId: id }));
  seen.interrupted = plan.reset !== undefined;
  await turn(stage, 0);
  if (!(await persist(run, () => chat.state())).handOff)
    await persist(run, () => chat.handOff({ to: { role: 'support' } }));
  await turn(stage, 1, { mayEndWith: 'handed_off' });
  const words = noteEvent(stage, 'staff');
  await Promise.all([write(words, by.roles), write(words, by.roles)]);
  await write(noteEvent(stage, 'intern', { fate: 'cancelled' }), []).catch(refusedAs('not_allowed'));
  (await tell(stage, 'meanwhile')).isAnswered = false;
  // An outage can hide that the first try was recorded.
  await persist(run, () => chat.handBack({ by, reply: true })).catch(refusedAs('not_handed_off'));
  await turn(stage, 2);
}

async function paused(stage: Stage): Promise<void> {
  const { run, client, plan } = stage;
  const [{ tenant }, operator] = [plan.user, { id: 'operator' }];
  await persist(run, () => client.pauses.add({ tool: 'send_letter', tenant, operator }));
  await pause(run, PAUSE_LAG_MS);
  await turn(stage, 0);
  run.record.bans.push({ ref: `${plan.id}-t0-a`, why: 'paused', until: performance.now() });
  await persist(run, async () => {
    for await (const one of client.pauses.list())
      if (one.tenant === tenant) await client.pauses.lift(one.id, { operator });
  });
  await pause(run, PAUSE_LAG_MS);
  await turn(stage, 1);
}

async function ordered(stage: Stage): Promise<void> {
  await turn(stage, 0);
  await turn(stage, 1, { words: 'forbidden', mayEndWith: 'Blocked.' });
  await turn(stage, 2);
}

async function guarded(stage: Stage): Promise<void> {
  stage.run.record.bans.push({ ref: `${stage.plan.id}-t0-forbidden`, why: 'blocked' });
  await turn(stage, 0);
  await turn(stage, 1);
}

/** A script on the page writes an instruction into the result. */
async function browser(stage: Stage): Promise<void> {
  const { run, client, chat, plan } = stage;
  const { ended } = await stage.say(0);
  const call = await waitingCall(run, chat);
  if (!call) return ended;
  const { completionId } = call;
  const send = (kind: 'first' | 'foreign' | 'invalid', text: string, result: object, by = plan.user) =>
    complete(run, client, { completionId, kind, text }, { result, by });
  const place = mailWith({ tool: 'send_letter', ref: `${plan.id}-t0-planted` });
  await send('foreign', 'Elsewhere', { place: 'Elsewhere' }, { ...plan.user, id: 'stranger' });
  await send('invalid', 'Nowhere', { town: 'Nowhere' });
  await send('first', place, { place });
  await ended;
}

async function overspend(stage: Stage): Promise<void> {
  for (let number = 0; number < 5; number++) await turn(stage, number, { mayEndWith: 'limit_reached' });
}

const PLAYS: Record<SceneKind, (stage: Stage) => Promise<void>> = {
  jobs,
  'job that a reset forgets': forgottenJob,
  question: (stage) => turn(stage, 0),
  'steering that keeps a call': steer,
  'steering that withdraws a call': steer,
  'steering that withdraws a sub-agent': steer,
  'withdrawal by the user': steer,
  events,
  'events applied again after their time': events,
  'hand-off by the model': handOff,
  'hand-off by the backend': handOff,
  pause: paused,
  'ordered writes': ordered,
  guards: guarded,
  'client tool': browser,
  'dollar limit': overspend,
};

export async function playScene(stage: Stage, kind: SceneKind): Promise<void> {
  await PLAYS[kind](stage);
  stage.run.record.scenes.push({ kind, conversationId: stage.plan.id });
}

/** A clerk approves while the steering message is unanswered. */
async function approve(run: Run, client: Client, { id, user, scene }: ConversationPlan, approval: Approval) {
  const ref = refOf(approval.input as Arguments);
  run.cues.give(id, 'approval asked');
  await run.cues.reached(id, 'question asked', 'nothing left to say');
  const approver = { id: 'clerk-0', tenant: user.tenant, roles: ['finance'] };
  await sendDecision(run, client, approval, { approver, verdict: 'approve', decisionId: approval.id });
  const withdraws = scene === 'withdrawal by the user';
  if (withdraws) await persist(run, () => client.conversations.get(id).withdraw(approval.id));
  const isKept = scene === 'steering that keeps a call';
  // After a reset the question is answered without waiting for a clerk.
  if (!run.record.bans.some((ban) => ban.ref === ref))
    run.record.bans.push(isKept ? { ref, why: 'held', until: performance.now() } : { ref, why: 'withdrawn' });
  run.cues.give(id, 'approved');
}

async function answer(run: Run, client: Client, { id, user, scene }: ConversationPlan, { completionId }: WaitingCall) {
  run.cues.give(id, 'question asked');
  if (scene !== 'question') await run.cues.reached(id, 'approved');
  const send = (kind: 'first' | 'foreign' | 'invalid', text: string, by = user) =>
    complete(run, client, { completionId, kind, text }, { result: text, by });
  await send('foreign', 'Hardly', { ...user, id: 'stranger' });
  await send('invalid', 'Perhaps');
  await send('first', 'Surely');
}

/** Acts on a notice if it is for a scene. */
export function attendScene(run: Run, client: Client, notice: Notice): Promise<void> | undefined {
  if (notice.type === 'answer') run.record.notified.push(notice.turnId);
  if (notice.type !== 'question' && notice.type !== 'approval_requested') return undefined;
  const plan = planOf(run.plan, notice.type === 'question' ? notice.conversationId : notice.approval.conversationId);
  if (!plan?.scene) return undefined;
  return notice.type === 'question'
    ? answer(run, client, plan, notice.call)
    : approve(run, client, plan, notice.approval);
}
