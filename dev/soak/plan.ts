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

export interface ConversationPlan {
  id: string;
  user: Person;
  turns: TurnPlan[];
  closesEarly: boolean;
}

export interface Plan {
  conversations: ConversationPlan[];
  /** By the id of a message or of a sub-agent's task. */
  scripts: Map<string, Rounds>;
}

const TOOLS = { read_statement: 4, save_note: 2, send_letter: 3, pay_bill: 3, transfer: 4, refund: 2, back_office: 1 };
const OFFICE_TOOLS = { send_letter: 1, pay_bill: 1, refund: 1 };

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

  const turns = Array.from({ length: 1 + dice.below(3) }, (_, index): TurnPlan => {
    const turnId = `${id}-t${index}`;
    const script = rounds(turnId);
    if (script.flat().some(({ input }) => 'account' in input)) script.unshift([{ tool: 'list_accounts', input: {} }]);
    scripts.set(turnId, script);
    const whenBusy = dice.weighted({ queue: 7, interrupt: 2, refuse: 1 });
    return {
      id: turnId,
      whenBusy,
      sendTwice: whenBusy !== 'refuse' && dice.percent(25),
      next: dice.weighted({ wait: 6, 'go on': 3, interrupt: 1 }),
      pauseMs: dice.below(3000),
    };
  });
  const user = { id: `u${number}`, tenant: `bank-${number % 3}` };
  return { id, user, turns, closesEarly: dice.percent(10) };
}

export function makePlan(seed: string, count: number): Plan {
  const scripts: Plan['scripts'] = new Map();
  const conversations = Array.from({ length: count }, (_, number) => planConversation(seed, number, scripts));
  return { conversations, scripts };
}
