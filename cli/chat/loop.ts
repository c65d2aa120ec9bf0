import { EventEmitter, on } from 'node:events';
import type { Client } from '../../client/connect.ts';
import type { Conversation } from '../../client/conversation.ts';
import type { ConversationEvent } from '../../client/events/events.ts';
import { type Approval, describeNeeds } from '../../contract/approvals.ts';
import type { ConversationState } from '../../contract/conversations.ts';
import { hasCode } from '../../temporal/failures.ts';
import { approveCommand, describeApproval, stillNeeded } from '../descriptions.ts';
import { CommandError, EXIT } from '../failure.ts';
import { takeLine } from './commands.ts';
import { type PollResult, pollConversation } from './polling.ts';
import { ChatProgress } from './progress.ts';
import { ChatScreen, type Keyboard } from './screen.ts';

interface ChatOptions {
  client: Client;
  conversation: Conversation;
  /** Prints each event as a line of JSON. */
  json?: boolean;
}

type Input = Keyboard | PollResult | { kind: 'event'; event: ConversationEvent } | { kind: 'ended' };

/** Has the events of this conversation come in, in place of any other's. */
type Follow = (conversation: Conversation, state: ConversationState) => void;

/** Chats on stdin and stdout until the input ends, and resolves to an exit code. The conversation stays open. */
export async function chatLoop({ client, conversation, json = false }: ChatOptions): Promise<number> {
  const state = await conversation.state();
  const inbox = new EventEmitter();
  const inputs = on(inbox, 'input') as AsyncIterable<[Input, AbortSignal?]>;
  // `source` aborts when the chat has left the conversation that the input is about.
  const post = (input: Input, source?: AbortSignal) => inbox.emit('input', input, source);
  const done = new AbortController();
  const screen = new ChatScreen({ json, onKeyboard: post });
  let following = new AbortController();

  const follow: Follow = (followed, { cursor }) => {
    following.abort();
    following = new AbortController();
    const signal = AbortSignal.any([done.signal, following.signal]);
    const watch = async () => {
      for await (const event of followed.events({ after: cursor, signal })) post({ kind: 'event', event }, signal);
      post({ kind: 'ended' }, signal);
    };
    const poll = async () => {
      const isWaiting = () => chat.progress.busy;
      for await (const seen of pollConversation(client, followed.id, { isWaiting, signal })) post(seen, signal);
    };
    Promise.all([watch(), poll()]).catch((error: unknown) => signal.aborted || inbox.emit('error', error));
    post({ kind: 'sub_agent_approvals', approvals: [] });
  };
  const chat = new Chat({ client, conversation }, state, screen, follow);
  follow(conversation, state);
  try {
    for await (const [input, source] of inputs) {
      if (source?.aborted) continue;
      const exitCode = (await chat.take(input)) ?? (await chat.advance());
      if (exitCode !== undefined) return exitCode;
    }
    return EXIT.failed;
  } finally {
    done.abort();
    screen.close();
  }
}

const VERDICTS = new Map([
  ...['y', 'yes'].map((word) => [word, 'approve'] as const),
  ...['n', 'no'].map((word) => [word, 'deny'] as const),
]);

/** `take` and `advance` resolve to an exit code once the chat is over. */
class Chat {
  progress: ChatProgress;
  readonly #client: Client;
  #conversation: Conversation;
  readonly #follow: Follow;
  readonly #screen: ChatScreen;
  readonly #seenApprovals = new Set<string>();
  /** The user's own confirmations, and the one that is on the screen. */
  #confirmations: Approval[] = [];
  #asking: Approval | undefined;
  readonly #lines: string[] = [];
  /** What a terminal typed while a confirmation was on the screen. A line typed ahead never answers one. */
  #answers: string[] = [];
  #inputEnded = false;
  #interrupting = false;

  constructor({ client, conversation }: ChatOptions, state: ConversationState, screen: ChatScreen, follow: Follow) {
    this.progress = new ChatProgress(state);
    this.#client = client;
    this.#conversation = conversation;
    this.#screen = screen;
    this.#follow = follow;
    for (const approval of state.approvals) this.#showApproval(approval);
  }

  async take(input: Input): Promise<number | undefined> {
    switch (input.kind) {
      case 'line':
        if (input.text) (this.#screen.interactive && this.#asking ? this.#answers : this.#lines).push(input.text);
        return undefined;
      case 'end_of_input':
        this.#inputEnded = true;
        return undefined;
      case 'ctrl_c':
        return this.#interrupt();
      case 'event':
        this.#takeEvent(input.event);
        return undefined;
      case 'sub_agent_approvals':
        this.#dropConfirmations(
          ({ id, conversationId }) =>
            conversationId !== this.#conversation.id && !input.approvals.some((open) => open.id === id),
        );
        for (const approval of input.approvals) this.#showApproval(approval);
        return undefined;
      case 'outage':
        this.#screen.say(`${input.message} The turn goes on when it is back.`);
        return undefined;
      case 'ended':
        if (!this.progress.busy && this.#lines.length === 0) return this.#exitCode();
        throw new CommandError('closed', 'The conversation ended before it had answered. Start one with a new id.');
    }
  }

  /** Does all that the input so far allows. */
  async advance(): Promise<number | undefined> {
    for (;;) {
      if (this.#interrupting && this.progress.busy) return undefined;
      if (this.#interrupting && !this.#screen.interactive) return EXIT.interrupted;
      this.#interrupting = false;
      // One in the background waits for the turn's end, so that its prompt does not cut into the answer.
      const confirmation = this.#asking ?? this.#confirmations.find((one) => !one.background || !this.progress.busy);
      if (confirmation) {
        if (await this.#confirm(confirmation)) continue;
        return undefined;
      }
      if (this.progress.busy) return undefined;
      const line = this.#lines.shift();
      if (line === undefined) break;
      await this.#send(line);
    }
    if (this.#inputEnded) return this.#exitCode();
    this.#screen.prompt('> ');
    return undefined;
  }

  #exitCode(): number {
    return this.#screen.interactive || this.progress.allAnswered ? EXIT.ok : EXIT.failed;
  }

  #takeEvent(event: ConversationEvent): void {
    this.progress.take(event);
    this.#screen.show(event);
    if (event.type === 'approval_requested') this.#showApproval(event.approval);
    if (event.type === 'approval_settled') this.#dropConfirmations(({ id }) => id === event.approvalId);
    if (event.type === 'turn_finished') this.#dropConfirmations(({ background }) => !background);
  }

  #showApproval(approval: Approval): void {
    if (this.#seenApprovals.has(approval.id)) return;
    this.#seenApprovals.add(approval.id);
    const needs = stillNeeded(approval);
    if (needs.includes('user')) this.#confirmations.push(approval);
    else this.#screen.say(describeApproval(approval));
    for (const need of needs.filter((one) => one !== 'user')) {
      this.#screen.say(`This waits for ${describeNeeds([need])}: ${approveCommand(approval, need)}`);
    }
  }

  #dropConfirmations(isOver: (approval: Approval) => boolean): void {
    this.#confirmations = this.#confirmations.filter((approval) => !isOver(approval));
    if (this.#asking && isOver(this.#asking)) this.#asking = undefined;
  }

  /** Resolves to whether a line was used. */
  async #confirm(approval: Approval): Promise<boolean> {
    const { interactive } = this.#screen;
    if (this.#asking !== approval) {
      this.#asking = approval;
      this.#answers = [];
      this.#screen.clearTyping();
      this.#screen.say(describeApproval(approval));
      if (!interactive) this.#screen.say('The next line of input answers this: yes or no.');
    }
    const answer = (interactive ? this.#answers : this.#lines).shift();
    const verdict = VERDICTS.get(answer?.toLowerCase().replace(/[.!]$/, '') ?? '');
    if (verdict) {
      const result = await this.#client.approvals.decide(approval.id, { verdict, approver: approval.requester });
      if (result.status === 'recorded') this.progress.settled(approval.id, result.outcome);
      else this.#screen.say(result.detail ?? result.status);
      this.#dropConfirmations(({ id }) => id === approval.id);
    } else if (answer === undefined ? this.#inputEnded : !interactive) {
      const fix = `Put yes or no on the line after the message, or run: ${approveCommand(approval, 'user')}`;
      throw new CommandError('unconfirmed', `The call still waits for confirmation. ${fix}`, EXIT.unconfirmed);
    } else {
      this.#screen.prompt('Go ahead? (y/n) ');
    }
    return answer !== undefined;
  }

  async #send(text: string): Promise<void> {
    try {
      const typed = await takeLine(this.#conversation, text);
      if ('said' in typed) return this.#screen.say(typed.said);
      if (typed.fork) await this.#moveTo(typed.fork);
      this.progress.sent((await this.#conversation.send(typed.message)).id);
    } catch (error) {
      const isMistake = error instanceof CommandError || hasCode(error, 'too_large', 'queue_full', 'invalid_argument');
      if (!this.#screen.interactive || !isMistake) throw error;
      this.#screen.say(error.message);
    }
  }

  async #moveTo(fork: Conversation): Promise<void> {
    const state = await fork.state();
    this.#conversation = fork;
    this.progress = Object.assign(new ChatProgress(state), { allAnswered: this.progress.allAnswered });
    this.#screen.showFork(state);
    this.#follow(fork, state);
  }

  async #interrupt(): Promise<number | undefined> {
    if (this.#interrupting || !this.progress.busy) return EXIT.interrupted;
    this.#interrupting = true;
    this.#lines.length = 0;
    this.#screen.say('Interrupting. A write in flight finishes first; Ctrl-C again leaves the chat.');
    await this.#conversation.interrupt();
    return undefined;
  }
}
