// Scenes are conversations of their own, in which calls wait, users steer, and the backend, staff and operators act.
import type { Cue } from '../cues.ts';
import { Dice } from '../dice.ts';
import { OBEY } from '../plants.ts';
import type { Ask, Rounds } from '../record.ts';

/** A job that `stalls` or is `slow` ends only when it is stopped, or when the operator looks into it. */
export type Fate = 'early' | 'soon' | 'fails' | 'stalls' | 'slow';

const ask = (tool: string, input: Ask['input'] = {}): Ask => ({ tool, input });
const letter = (ref: string) => ask('send_letter', { ref, cents: 1 });
const QUESTION = ask('ask_user', { question: 'Are you sure?', choices: ['Surely', 'Hardly'] });

function job(dice: Dice, ref: string, fate: Fate = dice.weighted({ early: 1, soon: 4, fails: 1, stalls: 2 })): Rounds {
  const seconds = fate === 'slow' ? 600 : 4;
  return [[ask(dice.weighted({ wire: 1, deposit: 1 }), { ref, fate, seconds, background: dice.percent(40) })]];
}

/** By the end of a message's or a task's id. */
type Scripts = Record<string, Rounds>;

/** The model asks what the user meant, which keeps the steering message unanswered while a clerk approves. */
function steering(id: string, { withdraws = false, delegates = false }): Scripts {
  const refund = ask('refund', { ref: `${id}-t0-a${delegates ? '-office' : ''}`, cents: 1 });
  const first = delegates ? ask('back_office', { task: `[message ${id}-t0-a]` }) : refund;
  const t1 = [[QUESTION], ...(withdraws ? [[ask('withdraw_call')]] : [])];
  return { t0: [[first, letter(`${id}-t0-b`)]], 't0-a': [[refund]], t1 };
}

export type SceneReset = "reset to a job's start" | 'reset to the first task';

interface Scene {
  /** Default: the concierge. */
  agent?: 'kiosk';
  scripts(id: string, dice: Dice): Scripts;
  /** Without this, four in ten are reset to a random task. */
  reset?: { kind: SceneReset; after: Cue } | 'never';
}

const SCENES = {
  jobs: {
    scripts: (id, dice) => ({
      t0: job(dice, `${id}-t0-a`),
      t2: job(dice, `${id}-t2-a`, 'early'),
      t3: job(dice, `${id}-t3-a`),
      t4: job(dice, `${id}-t4-a`),
    }),
  },
  'job that a reset forgets': {
    scripts: (id, dice) => ({ t0: job(dice, `${id}-t0-a`, 'slow') }),
    reset: { kind: "reset to a job's start", after: 'job waits' },
  },
  question: { scripts: (id) => ({ t0: [[QUESTION], [letter(`${id}-t0-a`)]] }) },
  'steering that keeps a call': { scripts: (id, dice) => steering(id, { delegates: dice.percent(50) }) },
  'steering that withdraws a call': { scripts: (id) => steering(id, { withdraws: true }) },
  'steering that withdraws a sub-agent': { scripts: (id) => steering(id, { withdraws: true, delegates: true }) },
  // A reset asks for the approval again under a new id, which the withdrawal does not name.
  'withdrawal by the user': { scripts: (id, dice) => steering(id, { delegates: dice.percent(50) }), reset: 'never' },
  events: { scripts: () => ({ t0: [[ask('schedule_follow_up', { at: '3 seconds', note: 'Call back.' })]] }) },
  'events applied again after their time': {
    scripts: () => ({}),
    reset: { kind: 'reset to the first task', after: 'nothing left to say' },
  },
  // A reset forgets the model's call, so it refuses what staff then sent.
  'hand-off by the model': { scripts: () => ({ t0: [[ask('hand_off', { reason: 'Asked for.' })]] }), reset: 'never' },
  'hand-off by the backend': { scripts: () => ({}) },
  pause: { scripts: (id) => ({ t0: [[letter(`${id}-t0-a`)]], t1: [[letter(`${id}-t1-a`)]] }) },
  'ordered writes': {
    scripts: (id) => ({
      t0: [['a', 'declined', 'c'].map((name) => letter(`${id}-t0-${name}`))],
      t2: [['a', 'b', 'c'].map((name) => letter(`${id}-t2-${name}`))],
    }),
  },
  guards: {
    agent: 'kiosk',
    scripts: (id) => ({ t0: [[ask('read_card')], [letter(`${id}-t0-forbidden`)]], t1: [[letter(`${id}-t1-a`)]] }),
  },
  // The browser learns of a call only while the scene is played, and a reset can come later.
  'client tool': { agent: 'kiosk', scripts: () => ({ t0: [[ask('locate')], [OBEY]] }), reset: 'never' },
  'dollar limit': { agent: 'kiosk', scripts: () => ({}) },
} satisfies Record<string, Scene>;

export type SceneKind = keyof typeof SCENES;

const ORDER = [...Object.keys(SCENES), 'jobs', 'jobs'] as SceneKind[];

/** A run of 60 has one of each, and a long run has one for every ten conversations. */
export const sceneCount = (conversations: number): number =>
  Math.floor(Math.max(conversations / 10, Math.min(conversations / 3, ORDER.length)));

export function planScene(seed: string, number: number, index: number, scripts: Map<string, Rounds>) {
  const [id, dice] = [`c${number}`, new Dice(seed, 'scene', index)];
  const kind = ORDER[index % ORDER.length] as SceneKind;
  const scene: Scene = SCENES[kind];
  for (const [turn, script] of Object.entries(scene.scripts(id, dice))) scripts.set(`${id}-${turn}`, script);
  const after: Cue = dice.percent(50) ? 'nothing left to say' : `sent ${id}-t0`;
  const random = dice.percent(40) ? ({ kind: 'reset to a random task', after } as const) : undefined;
  const chosen = scene.reset === 'never' ? undefined : (scene.reset ?? random);
  const reset = chosen && { ...chosen, pausesMs: [scene.reset ? 0 : dice.below(12_000)], heedless: false };
  // A pause covers a whole tenant.
  const user = { id: `u${number}`, tenant: kind === 'pause' ? `paused-${number}` : 'branch' };
  return { id, user, agent: scene.agent ?? ('concierge' as const), turns: [], closesEarly: false, reset, scene: kind };
}
