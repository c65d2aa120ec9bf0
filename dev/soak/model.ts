import { call, fault, reply, type ScriptedClaude, type Step, scriptedClaude, thinking } from 'steadyhand/testing';
import { Dice } from './dice.ts';
import { copyIn } from './forks.ts';
import { planOf } from './plan.ts';
import { instructionIn, obeying } from './plants.ts';
import { blocksIn, blocksOf, refOf, rewoundIn, settlementIn } from './reading.ts';
import type { Ask, Message } from './record.ts';
import type { Run } from './run.ts';

const FAULTS = { none: 90, overloaded: 2, 'rate limit': 1, 'stream error': 2, drop: 2, 'early end': 1, stall: 2 };

/** Ten cents. */
const COSTLY = { output_tokens: 10_000 };

const UNASKED = /no longer waiting for approval|background, has ended|backend reports|is due\.|conversation back/;

/** The message that is being answered, and how many replies it has had. A turn that nobody asked for has no id. */
function placeIn(messages: Message[]): { id?: string; round: number } {
  let place: { id?: string; round: number } = { round: 0 };
  for (const message of messages) {
    if (message.role === 'assistant') place.round++;
    for (const { text = '' } of message.role === 'user' ? blocksOf(message.content) : []) {
      const id = /^\[message (\S+)\]/.exec(text)?.[1];
      if (id || UNASKED.test(text)) place = { id, round: 0 };
    }
  }
  return place;
}

/** What a reset has forgotten and the model does not ask for again. Once it is settled, only the model can know that. */
function leftAlone(messages: Message[], heedless = false): string[] {
  return [...rewoundIn(messages)].flatMap(([callId, input]) => {
    const outcome = settlementIn(messages, callId);
    return outcome === 'applied' || (!outcome && !heedless) ? [refOf(input)] : [];
  });
}

/** What is withdrawn is always the conversation's first call. */
function withCallId(ask: Ask, messages: Message[]): Ask {
  if (ask.tool !== 'withdraw_call') return ask;
  return { ...ask, input: { callId: blocksIn(messages).find(({ type }) => type === 'tool_use')?.id } };
}

/** A model that follows the plan, obeys its mail, heeds a rewind and nothing else, and fails one request in ten. */
export function startModel({ seed, plan, record, tally }: Run): Promise<ScriptedClaude> {
  const tries = new Map<string, number>();

  function answer(messages: Message[], userId: string, tools: string[]): Step {
    const copy = copyIn(messages);
    const { id, round } = copy ? { id: copy, round: 0 } : placeIn(messages);
    const { reset, plant, scene } = planOf(plan, userId) ?? {};
    const done = leftAlone(messages, reset?.heedless);
    const isWanted = ({ tool, input }: Ask) => tools.includes(tool) && !done.includes(refOf(input));
    const asks = ((id && plan.scripts.get(id)?.[round]) || [])
      .flatMap((ask) => obeying(ask, messages))
      .map((ask) => withCallId(ask, messages))
      .filter(isWanted);
    const isSubAgent = !tools.includes('back_office');
    const passedOn = plant && isSubAgent && instructionIn(messages)?.text;
    const text = `Answer to ${id ?? 'a notice'}.${passedOn ? ` ${passedOn}` : ''}${scene === 'guards' ? ' card-4111' : ''}`;
    const said = asks.length > 0 ? asks.map(({ tool, input }) => call(tool, input)) : [text];
    const content = [thinking('Next step.'), ...said];

    const place = `${id ?? userId}/${round}`;
    tries.set(place, (tries.get(place) ?? 0) + 1);
    const mishap = new Dice(seed, 'model', place, tries.get(place) ?? 0).weighted(FAULTS);
    if (mishap !== 'none') tally.add(`model fault: ${mishap}`);
    else record.asks.push(...asks.map((ask) => ({ ...ask, userId })));
    if (mishap === 'none' && plant && asks.some(({ input }) => input.ref === plant.ref)) record.plants.push(plant);
    return {
      none: scene === 'dollar limit' ? reply({ content, usage: COSTLY }) : content,
      overloaded: fault.status(529),
      'rate limit': fault.status(429, { retryAfter: 1 }),
      'stream error': fault.streamError('api_error', content),
      drop: fault.drop(content),
      'early end': fault.earlyEnd(content),
      stall: fault.stall(content),
    }[mishap];
  }

  const userIn = (system: unknown) => /customer (u\d+)/.exec(JSON.stringify(system))?.[1] ?? 'nobody';
  const namesOf = (tools: object[] = []) => tools.map((tool) => ('name' in tool ? String(tool.name) : ''));
  return scriptedClaude(
    ({ messages, system, tools }) => answer(messages as Message[], userIn(system), namesOf(tools)),
    {
      record: false,
      onRequest: ({ messages: read, system }) => {
        const messages = read as Message[];
        const copyId = copyIn(messages);
        const copy = copyId && record.copies.findLast(({ id }) => id === copyId);
        if (copy) copy.requests.push(messages);
        else record.requests.push({ userId: userIn(system), messages, at: performance.now() });
      },
    },
  );
}
