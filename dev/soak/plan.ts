import type { Cue } from './cues.ts';
import { Dice } from './dice.ts';
import type { Arguments, Person } from './record.ts';

export interface Ask {
  tool: string;
  input: Arguments;
}

/** The calls of each of the model's replies, before its answer. */
export type Rounds = Ask[][];

export interface TurnPlan {
  id: string;
  whenBusy: 'queue' | 'interrupt' | 'refuse';
  sendTwice: boolean;
  /** What the user does once the message is sent. */
  next: 'wait' | 'go on' | 'interrupt';
  pauseMs: number;
}

export interface ResetPlan {
  kind: 'reset to a random task' | "reset to a sub-agent's start" | 'reset of a sub-agent';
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
  turns: TurnPlan[];
  closesEarly: boolean;
  reset?: ResetPlan;
  flood?: FloodPlan;
  /** Approvers and the operator wait for the reset or the flood, which keeps the conversation busy until then. */
  holdsStaff?: boolean;
}

export interface Plan {
  conversations: ConversationPlan[];
  /** By the id of a message or of a sub-agent's task. */
  scripts: Map<string, Rounds>;
  /** Each brings a deploy, unless it is the server's. */
  outages: number;
}

export const CONVERSATIONS_PER_OUTAGE = 30;
const TOOLS = {
  read_statement: 4,
  save_note: 2,
  order_card: 1,
  send_letter: 3,
  pay_bill: 3,
  transfer: 4,
  refund: 2,
  back_office: 1,
};
const OFFICE_TOOLS = { send_letter: 1, pay_bill: 1, refund: 1 };

/** The rarer kinds go by the conversation's number, so that a run of 60 has each of them. */
function planDisturbance(dice: Dice, number: number): Pick<ConversationPlan, 'reset' | 'flood'> {
  if (number % 20 === 2) {
    const kind = FLOODS[Math.floor(number / 20) % FLOODS.length] as FloodPlan['kind'];
    // A large flood takes as long as a run of 60 does, so the first comes after those.
    return { flood: { kind, megabytes: number % 260 === 62 ? 28 : 5 } };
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

  const user = { id: `u${number}`, tenant: `bank-${number % 3}` };
  const { reset, flood } = planDisturbance(new Dice(seed, 'disturbance', number), number);

  /** One turn that leads to the state that the disturbance is meant for. The back office ends on an approval. */
  function staged(): ConversationPlan {
    const [turnId, task] = [`${id}-t0`, `${id}-t0-b`];
    const closesEarly = flood?.kind === 'flood of a closed conversation';
    const letter = flood && flood.kind !== 'flood while a sub-agent waits' ? [[ask('send_letter', `${turnId}-a`)]] : [];
    scripts.set(turnId, closesEarly ? letter : [...letter, [ask('back_office', task)]]);
    const write = ask(dice.weighted({ send_letter: 1, pay_bill: 1 }), `${task}-office`);
    scripts.set(task, [...(reset ? [[write]] : []), [ask('refund', `${task}-office-refund`)]]);
    const turn = { id: turnId, whenBusy: 'queue', sendTwice: false, next: 'wait', pauseMs: 0 } as const;
    return { id, user, turns: [turn], closesEarly, reset, flood, holdsStaff: reset?.after !== 'nothing left to say' };
  }
  if (flood || (reset && reset.kind !== 'reset to a random task')) return staged();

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
  return { conversations, scripts, outages: Math.floor(count / CONVERSATIONS_PER_OUTAGE) };
}

/** The plan of the conversation that an id or a `ref` begins with, or that a user has. */
export const planOf = ({ conversations }: Plan, name: string): ConversationPlan | undefined =>
  conversations[Number(/\d+/.exec(name)?.[0])];

export function plannedKinds({ conversations, outages }: Plan): string[] {
  const kinds = conversations.flatMap(({ reset, flood }) => (reset ?? flood)?.kind ?? []);
  return [...new Set(kinds), ...(outages > 0 ? ['deploy'] : [])];
}
