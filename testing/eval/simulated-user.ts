import type Anthropic from '@anthropic-ai/sdk';
import { type Block, textOf } from '../../contract/content.ts';
import type { User } from '../../contract/user.ts';
import type { Agent } from '../../definitions/agent.ts';
import type { ModelMeter } from './model-meter.ts';
import { inSuiteCode, TrialEnd, textOfError } from './outcome.ts';
import type { Simulation } from './suite.ts';

const DONE = '[DONE]';
/** Leaves room for a model that always thinks. */
const MAX_TOKENS = 8_000;

const prompt = (goal: string): string =>
  [
    'You play a person who is writing to a company’s assistant, in order to test it. Write only that person’s next message.',
    `What you want, and all that you know:\n<goal>\n${goal}\n</goal>`,
    'Write briefly, as people do in a chat, and give details when you are asked for them. Invent no fact: if the goal does not have it, say that you do not know.',
    'Stay in your role. Never mention the goal or the test, and do not do the assistant’s work.',
    `Once the assistant has done what you want, or it is clear that it will not, reply with ${DONE} and nothing else. Agreeing to something is not yet the end: wait until the assistant says that it is done.`,
  ].join('\n\n');

interface Options {
  simulation: Simulation;
  agent: Agent;
  user: User;
  meter: ModelMeter;
  signal: AbortSignal;
}

/** A model that plays the user. Like a user, it reads the agent's answers and questions, and none of its calls. */
export class SimulatedUser {
  /** The roles are swapped: the agent's words are this model's input. */
  readonly #messages: Anthropic.Beta.BetaMessageParam[] = [];
  #unread = ['(The chat has opened.)'];
  #isDone = false;
  readonly #options: Options;

  constructor(options: Options) {
    this.#options = options;
  }

  hear(text: string): void {
    if (text.trim()) this.#unread.push(text);
  }

  /** Takes words as its own. */
  said(text: string): void {
    const heard = this.#unread.splice(0).join('\n\n') || '(The assistant said nothing.)';
    this.#messages.push({ role: 'user', content: heard }, { role: 'assistant', content: text.trim() || '(A file.)' });
  }

  /** Gives nothing once the user has no more to say. Words that come with the end mark are still sent. */
  async speak(): Promise<string | undefined> {
    if (this.#isDone) return undefined;
    const reply = await this.#ask(this.#unread.join('\n\n') || '(The assistant said nothing.)');
    this.#isDone = reply.includes(DONE);
    const text = reply.replaceAll(DONE, '').trim();
    if (text) this.said(text);
    return text || undefined;
  }

  async #ask(heard: string): Promise<string> {
    const { simulation, agent, user, meter, signal } = this.#options;
    const chosen = simulation.model ?? agent.model;
    const model = typeof chosen === 'function' ? await inSuiteCode("The agent's model", () => chosen(user)) : chosen;
    const client = await inSuiteCode('The anthropic function', () => meter.clientFor(user));
    if (!client) throw new TrialEnd('error', 'The anthropic function gave no client for this user.');
    const messages = [...this.#messages, { role: 'user', content: heard } as const];
    const request = { model, max_tokens: MAX_TOKENS, system: prompt(simulation.goal), messages };
    const message = await client.beta.messages
      .stream(request, {
        signal,
        maxRetries: 3,
        timeout: agent.stallTimeoutMs,
        streamIdleTimeout: agent.stallTimeoutMs,
      })
      .finalMessage()
      .catch((error: unknown) => {
        throw meter.pendingFault ?? new TrialEnd('error', `The simulated user failed: ${textOfError(error)}`);
      });
    if (message.stop_reason === 'refusal' || message.stop_reason === 'max_tokens')
      throw new TrialEnd('error', `The simulated user stopped with ${message.stop_reason}. Reword its goal.`);
    return textOf(message.content as unknown as Block[]);
  }
}
