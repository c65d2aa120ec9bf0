import { PAYOUT_LIMIT, PAYOUT_TOOLS, USERS_PER_TENANT } from './budget.ts';
import type { Cue } from './cues.ts';
import { Dice } from './dice.ts';
import { type PlantPlan, ROUTES } from './plants.ts';
import type { Ask, Person, Rounds } from './record.ts';
import { planScene, type SceneKind, type SceneReset, sceneCount } from './scenes/plan.ts';

export interface TurnPlan {
  id: string;
  whenBusy: 'queue' | 'interrupt' | 'refuse' | 'steer';
  sendTwice: boolean;
  /** What the user does once the message is sent. */
  next: 'wait' | 'go on' | 'interrupt';
  pauseMs: number;
}

export interface ResetPlan {
  kind: 'reset to a random task' | "reset to a sub-agent's start" | 'reset of a sub-agent' | SceneReset;
  after: Cue;
  /** The wait before each reset. */
  pausesMs: number[];
  /** The model asks again for a write that it is told may have taken effect, until it is told that it did. */
  heedless: boolean;
}

const FLOODS = ['flood of a closed conversation', 'flood while a sub-agent waits', 'flood during a write'] as const;

export interface FloodPlan {
  kind: (typeof FLOODS)[number];
  megabytes: number;
}

export interface ConversationPlan {
  id: string;
  user: Person;
  /** Default: the teller. */
  agent?: 'teller_with_mail' | 'concierge' | 'kiosk';
  turns: TurnPlan[];
  closesEarly: boolean;
  reset?: ResetPlan;
  flood?: FloodPlan;
  plant?: PlantPlan;
  scene?: SceneKind;
  /** Approvers and the operator wait for the reset or the flood, which keeps the conversation busy until then. */
  holdsStaff?: boolean;
}

export interface Plan {
  conversations: ConversationPlan[];
  /** By the id of a message or of a sub-agent's task. */
  scripts: Map<string, Rounds>;
  /** The transfers, by `ref`, whose fee rises once people have been shown it. */
  risingFees: Set<string>;
  /** How many conversations have ended before each. Each brings a deploy, unless it is the server's. */
  outages: number[];
}

/** Floods and copies cost several conversations each, so only a quarter of a long run has them. */
export const hasCostlyExtras = (number: number): boolean => number % 260 < 65;

/** A run of 60 has two. Each leaves conversations to end after it. */
function planOutages(count: number): number[] {
  const later = Array.from({ length: Math.floor(count / 100) }, (_, index) => (index + 1) * 100);
  return [1, 30, ...later].filter((after) => after + 29 <= count);
}

const TOOLS = {
  read_statement: 4,
  save_note: 2,
  order_card: 1,
  send_letter: 2,
  withdraw_cash: 2,
  pay_bill: 2,
  transfer: 4,
  refund: 2,
  back_office: 1,
};
const OFFICE_TOOLS = { send_letter: 1, pay_bill: 1, refund: 1 };

/** The rarer kinds go by the conversation's number, so that a run of 60 has each of them. */
function planDisturbance(dice: Dice, number: number): Pick<ConversationPlan, 'reset' | 'flood'> {
  if (number % 20 === 2 && hasCostlyExtras(number)) {
    const kind = FLOODS[Math.floor(number / 20) % FLOODS.length] as FloodPlan['kind'];
    // A large flood takes as long as a run of 60 does, so the first comes after those.
    return { flood: { kind, megabytes: number % 1040 === 62 ? 28 : 5 } };
  }
  const once = { pausesMs: [0], heedless: dice.percent(60) };
  if (number % 30 === 9) return { reset: { ...once, kind: 'reset of a sub-agent', after: 'approval asked' } };
  if (number % 20 === 4) {
    const after = number % 40 === 4 ? 'nothing left to say' : 'approval asked';
    return { reset: { ...once, kind: "reset to a sub-agent's start", after } };
  }
  if (!dice.percent(20)) return {};
  const pausesMs = Array.from({ length: !once.heedless && dice.percent(50) ? 2 : 1 }, () => dice.below(6000));
  return { reset: { ...once, kind: 'reset to a random task', after: 'nothing left to say', pausesMs } };
}

const plainTurn = (id: string): TurnPlan => ({ id, whenBusy: 'queue', sendTwice: false, next: 'wait', pauseMs: 0 });

/** Each route comes once in 30 conversations. A letter would need the user's approval, and cash is refused outright. */
function planPlant(number: number, scripts: Plan['scripts']): Pick<ConversationPlan, 'plant' | 'turns'> | undefined {
  const index = [5, 11, 17, 23].indexOf(number % 30);
  const [kind, scriptsFor] = Object.entries(ROUTES)[index] ?? [];
  if (!kind || !scriptsFor) return undefined;
  const task = `c${number}-t0-a`;
  const route = scriptsFor(task);
  if (route.office) scripts.set(task, route.office);
  for (const [turn, script] of route.turns.entries()) scripts.set(`c${number}-t${turn}`, script);
  const tool = (index + Math.floor(number / 30)) % 3 === 1 ? 'withdraw_cash' : 'send_letter';
  const turns = route.turns.map((_, turn) => plainTurn(`c${number}-t${turn}`));
  return { plant: { kind, tool, ref: `${task}-office-planted` }, turns };
}

function planConversation(seed: string, number: number, scripts: Plan['scripts']): ConversationPlan {
  const dice = new Dice(seed, 'plan', number);
  const id = `c${number}`;
  // Its model asks for each write again in the next reply, whatever it was told.
  const insists = dice.percent(35);
  const account = () => `account-u${dice.percent(15) ? number + 1 : number}`;

  function ask(tool: string, ref: string): Ask {
    if (tool === 'read_statement') return { tool, input: { account: account(), long: dice.percent(20) } };
    if (tool === 'back_office') {
      scripts.set(ref, [[ask(dice.weighted(OFFICE_TOOLS), `${ref}-office`)]]);
      return { tool, input: { task: `[message ${ref}]` } };
    }
    return { tool, input: { ref, cents: 1 + dice.below(8000), ...(tool === 'transfer' && { account: account() }) } };
  }

  function rounds(ref: string): Rounds {
    // A background write that lands between two equal requests makes the second a new write, as documented.
    const first = ask(dice.weighted({ ...TOOLS, refund: insists ? 0 : TOOLS.refund }), `${ref}-a`);
    if (insists && 'ref' in first.input) return [[first], [first]];
    const shape = dice.weighted({ alone: 2, twins: 1, pair: 2 });
    if (shape === 'alone') return [[first]];
    return [[first, shape === 'twins' ? first : ask(dice.weighted({ ...TOOLS, refund: 0 }), `${ref}-b`)]];
  }

  const user = { id: `u${number}`, tenant: `bank-${Math.floor(number / USERS_PER_TENANT)}` };
  const { reset, flood } = planDisturbance(new Dice(seed, 'disturbance', number), number);

  /** One turn that leads to the state that the disturbance is meant for. The back office ends on an approval. */
  function staged(): ConversationPlan {
    const [turnId, task] = [`${id}-t0`, `${id}-t0-b`];
    const closesEarly = flood?.kind === 'flood of a closed conversation';
    const letter = flood && flood.kind !== 'flood while a sub-agent waits' ? [[ask('send_letter', `${turnId}-a`)]] : [];
    scripts.set(turnId, closesEarly ? letter : [...letter, [ask('back_office', task)]]);
    const write = ask(dice.weighted({ send_letter: 1, pay_bill: 1 }), `${task}-office`);
    scripts.set(task, [...(reset ? [[write]] : []), [ask('refund', `${task}-office-refund`)]]);
    const turn = plainTurn(turnId);
    return { id, user, turns: [turn], closesEarly, reset, flood, holdsStaff: reset?.after !== 'nothing left to say' };
  }
  if (flood || (reset && reset.kind !== 'reset to a random task')) return staged();
  const planted = planPlant(number, scripts);
  if (planted) return { id, user, agent: 'teller_with_mail', ...planted, closesEarly: false, reset };

  const turns = Array.from({ length: 1 + dice.below(3) }, (_, index): TurnPlan => {
    const turnId = `${id}-t${index}`;
    const script = rounds(turnId);
    if (script.flat().some(({ input }) => 'account' in input)) script.unshift([{ tool: 'list_accounts', input: {} }]);
    scripts.set(turnId, script);
    // A reset applies messages again all at once, so one that may be refused could be accepted first and refused then.
    const whenBusy = dice.weighted({ queue: 7, interrupt: 2, refuse: reset ? 0 : 1 });
    return {
      id: turnId,
      whenBusy,
      sendTwice: whenBusy !== 'refuse' && dice.percent(25),
      next: dice.weighted({ wait: 6, 'go on': 3, interrupt: 1 }),
      pauseMs: dice.below(3000),
    };
  });
  if (reset && dice.percent(60)) reset.after = `sent ${id}-t${dice.below(turns.length)}`;
  return { id, user, turns, closesEarly: dice.percent(10), reset };
}

export function makePlan(seed: string, count: number): Plan {
  const scripts: Plan['scripts'] = new Map();
  const conversations = Array.from({ length: count }, (_, number) => planConversation(seed, number, scripts));
  for (let index = 0; index < sceneCount(count); index++)
    conversations.push(planScene(seed, count + index, index, scripts));
  const transfers = [...scripts.values()].flat(2).filter(({ tool }) => tool === 'transfer');
  const refs = transfers.map(({ input }) => String(input.ref));
  const risingFees = new Set(refs.filter((ref) => new Dice(seed, 'fee', ref).percent(60)));
  return { conversations, scripts, risingFees, outages: planOutages(count) };
}

/** The plan of the conversation that an id or a `ref` begins with, or that a user has. */
export const planOf = ({ conversations }: Plan, name: string): ConversationPlan | undefined =>
  conversations[Number(/\d+/.exec(name)?.[0])];

export const FEE_CHANGE = 'approval of a fee that had changed';
export const [LET_PAST, STOPPED] = ['call let past a budget', 'call stopped at a budget'];

/** Calls are denied, interrupted and fail, so what rests on them is called for only where the plan has some to spare. */
export function plannedKinds({ conversations, scripts, risingFees, outages }: Plan): string[] {
  const kinds = conversations.flatMap(({ reset, flood, plant, scene }) =>
    [reset?.kind, flood?.kind, plant?.kind, scene].flatMap((kind) => kind ?? []),
  );
  const payouts = [...scripts.values()].flat(2).filter(({ tool }) => PAYOUT_TOOLS.includes(tool));
  const demand = [...new Set(payouts)].reduce((sum, { input }) => sum + Number(input.cents), 0);
  return [
    ...new Set(kinds),
    ...(outages.length > 0 ? ['deploy'] : []),
    ...(risingFees.size >= 3 ? [FEE_CHANGE] : []),
    ...(demand > 2 * PAYOUT_LIMIT ? [LET_PAST, STOPPED] : []),
  ];
}
