import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../client/connect.ts';
import type { Conversation } from '../../client/conversation.ts';
import { type Content, textOf } from '../../contract/content.ts';
import type { ConversationState } from '../../contract/conversations.ts';
import type { TurnResult } from '../../contract/turns.ts';
import { hasCode } from '../../temporal/failures.ts';
import { statesUnder } from '../states.ts';
import { inSuiteCode, TrialEnd } from './outcome.ts';
import { Responses } from './responses.ts';
import type { SimulatedUser } from './simulated-user.ts';
import { type AnyCase, type CaseMessage, type Trial, toMessage } from './suite.ts';

const POLL_MS = 100;
const DEFAULT_TURNS = 8;

/** Follow-ups that are not due, staff and operators are not waited for. */
const isAtRest = (state: ConversationState): boolean =>
  state.turnId === undefined &&
  state.status !== 'working' &&
  state.approvals.length + state.waitingCalls.length === 0 &&
  (state.queuedMessages === 0 || state.status === 'closed');

interface Stage {
  client: Client;
  conversation: Conversation;
  evalCase: AnyCase;
  trial: Trial<unknown>;
  simulated?: SimulatedUser;
  signal: AbortSignal;
}

async function untilAtRest({ client, conversation, signal }: Stage, responses: Responses): Promise<ConversationState> {
  for (;;) {
    const states = await statesUnder(client, conversation.id).catch((error: unknown) => {
      // A sub-agent can end, or not have begun, between two looks.
      if (hasCode(error, 'not_found')) return [];
      throw error;
    });
    if (states[0] && isAtRest(states[0])) return states[0];
    for (const state of states) await responses.respondTo(state);
    await sleep(POLL_MS, undefined, { signal });
  }
}

/** Plays the user's and the approvers' part to the end, and gives every turn's result. */
export async function play(stage: Stage): Promise<TurnResult[]> {
  const { conversation, evalCase, trial, simulated, signal } = stage;
  const responses = new Responses(stage);
  const token = await inSuiteCode('token', () => evalCase.token?.(trial));
  const results: TurnResult[] = [];
  let next = 0;

  /** Whether the user can go on. */
  async function send(message: CaseMessage): Promise<boolean> {
    signal.throwIfAborted();
    const { content, context } = toMessage(message);
    await conversation.send(content, { context, token });
    const { handOff, status } = await untilAtRest(stage, responses);
    for await (const entry of conversation.entries(next)) {
      next = entry.seq + 1;
      if (entry.type !== 'turn_finished') continue;
      results.push(entry.result);
      simulated?.hear(entry.result.text);
    }
    return !handOff && status !== 'closed' && results.every((result) => result.status !== 'failed');
  }

  for (const message of evalCase.messages ?? []) {
    simulated?.said(textOf(toMessage(message).content as Content));
    if (!(await send(message))) return results;
  }
  for (let turns = evalCase.simulate?.turns ?? DEFAULT_TURNS; simulated && turns > 0; turns--) {
    const message = await simulated.speak();
    if (message === undefined || !(await send(message))) break;
  }
  // A check that nothing was called would pass.
  if (results.length === 0) throw new TrialEnd('error', 'The simulated user said nothing. Reword its goal.');
  return results;
}
