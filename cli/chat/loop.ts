import { EventEmitter, on } from 'node:events';
import type { Client } from '../../client/connect.ts';
import type { Conversation } from '../../client/conversation.ts';
import type { ConversationEvent } from '../../client/events/events.ts';
import { type Approval, describeNeeds } from '../../contract/approvals.ts';
import { type ConversationState, identityOf } from '../../contract/conversations.ts';
import type { Approver } from '../../contract/user.ts';
import type { WaitingCall } from '../../contract/waiting.ts';
import { hasCode } from '../../temporal/failures.ts';
import { approveCommand, describeApproval, stillNeeded } from '../descriptions.ts';
import { CommandError, EXIT } from '../failure.ts';
import { describeWait } from '../waiting-descriptions.ts';
import { isCommand, isSteerCommand, takeLine } from './commands.ts';
import { type Outage, outagesOf } from './outages.ts';
import { ChatProgress } from './progress.ts';
import { answerQuestion, describeQuestion, unanswered } from './questions.ts';
import { ChatScreen, describeHandOff, type Keyboard } from './screen.ts';

interface ChatOptions {
  client: Client;
  conversation: Conversation;
  /** Prints each event as a line of JSON. */
  json?: boolean;
}

type Input = Keyboard | Outage | { kind: 'event'; event: ConversationEvent } | { kind: 'began' | 'ended' };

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
      for await (const seen of outagesOf(followed, { isWaiting, signal })) post(seen, signal);
    };
    Promise.all([watch(), poll()]).catch((error: unknown) => signal.aborted || inbox.emit('error', error));
    post({ kind: 'began' });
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
  /** The approvals and waiting calls that have been shown, by id. */
  readonly #seen = new Set<string>();
  readonly #user: Approver;
  /** The user's own confirmations and questions, and the one that is on the screen. */
  #confirmations: Approval[] = [];
  #questions: WaitingCall[] = [];
  #asking: Approval | WaitingCall | undefined;
  readonly #lines: string[] = [];
  /** What a terminal typed while one of those was on the screen. A line typed ahead never answers one. */
  #answers: string[] = [];
  #inputEnded = false;
  #interrupting = false;

  constructor({ client, conversation }: ChatOptions, state: ConversationState, screen: ChatScreen, follow: Follow) {
    this.progress = new ChatProgress(state);
    this.#client = client;
    this.#conversation = conversation;
    this.#screen = screen;
    this.#follow = follow;
    this.#user = identityOf(state.user);
    for (const approval of state.approvals) this.#showApproval(approval);
    for (const call of state.waitingCalls) this.#showWait(call);
    if (state.handOff) screen.say(describeHandOff(state.handOff));
  }

  async take(input: Input): Promise<number | undefined> {
    switch (input.kind) {
      case 'line':
        if (input.text) await this.#takeTyped(input.text);
        return undefined;
      case 'end_of_input':
        this.#inputEnded = true;
        return undefined;
      case 'ctrl_c':
        return this.#interrupt();
      case 'event':
        this.#takeEvent(input.event);
        await this.#takeSubAgentEvent(input.event);
        return undefined;
      case 'began':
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
      const due =
        this.#asking ??
        [...this.#confirmations, ...this.#questions].find((one) => !one.background || !this.progress.busy);
      if (due) {
        if (await this.#ask(due)) continue;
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

  /** Piped lines keep their order, as a script cannot see when a turn ends. */
  async #takeTyped(line: string): Promise<void> {
    const { interactive } = this.#screen;
    if (interactive && this.#asking) this.#answers.push(line);
    else if (interactive && this.progress.busy && !this.#interrupting && (isSteerCommand(line) || !isCommand(line)))
      await this.#send(line);
    else this.#lines.push(line);
  }

  #takeEvent(event: ConversationEvent): void {
    this.progress.take(event);
    this.#screen.show(event);
    if (event.type === 'approval_requested') this.#showApproval(event.approval);
    if (event.type === 'approval_settled') this.#dropConfirmations(({ id }) => id === event.approvalId);
    if (event.type === 'turn_finished')
      this.#dropConfirmations((one) => !one.background && one.conversationId === this.#conversation.id);
    if (event.type === 'joined' && event.into) this.#putOffPrompts();
    if (event.type === 'call_waiting' && !event.inherited) this.#showWait(event.call);
    if (event.type === 'call_finished') this.#dropQuestions(({ callId }) => callId === event.callId);
    if (event.type === 'start_over') {
      // Those that still wait are told again.
      for (const { completionId } of this.#questions) this.#seen.delete(completionId);
      this.#dropQuestions(() => true);
    }
  }

  async #takeSubAgentEvent(event: ConversationEvent): Promise<void> {
    if (event.type === 'sub_agent_approval') {
      const { id } = event.approval;
      if (event.outcome !== 'pending') return this.#dropConfirmations((one) => one.id === id);
      // Unlike the event, this has the secret arguments that the user is to confirm.
      const open = !this.#seen.has(id) && (await this.#client.approvals.get(id));
      if (open) this.#showApproval(open);
    }
    if (event.type !== 'sub_agent_waiting') return;
    const { call, outcome } = event;
    if (outcome !== 'pending') return this.#dropQuestions(({ completionId }) => completionId === call.completionId);
    this.#showWait(call);
  }

  /** Steering moves what waits for the user into the background. */
  #putOffPrompts(): void {
    this.#asking = undefined;
    this.#confirmations = this.#confirmations.map((one) => ({ ...one, background: true }));
    this.#questions = this.#questions.map((one) => ({ ...one, background: true }));
  }

  #showWait(call: WaitingCall): void {
    if (this.#seen.has(call.completionId)) return;
    this.#seen.add(call.completionId);
    if (call.kind === 'question') this.#questions.push(call);
    else this.#screen.say(describeWait(call));
  }

  #dropQuestions(isOver: (call: WaitingCall) => boolean): void {
    if (this.#questions.some((one) => one === this.#asking && isOver(one))) this.#asking = undefined;
    this.#questions = this.#questions.filter((one) => !isOver(one));
  }

  #showApproval(approval: Approval): void {
    if (this.#seen.has(approval.id)) return;
    this.#seen.add(approval.id);
    const needs = stillNeeded(approval);
    if (needs.includes('user')) this.#confirmations.push(approval);
    else this.#screen.say(describeApproval(approval));
    for (const need of needs.filter((one) => one !== 'user')) {
      this.#screen.say(`This waits for ${describeNeeds([need])}: ${approveCommand(approval, need)}`);
    }
  }

  #dropConfirmations(isOver: (approval: Approval) => boolean): void {
    if (this.#confirmations.some((one) => one === this.#asking && isOver(one))) this.#asking = undefined;
    this.#confirmations = this.#confirmations.filter((approval) => !isOver(approval));
  }

  /** Resolves to whether a line was used. */
  async #ask(due: Approval | WaitingCall): Promise<boolean> {
    const { interactive } = this.#screen;
    const isQuestion = 'completionId' in due;
    if (this.#asking !== due) {
      this.#asking = due;
      this.#answers = [];
      this.#screen.clearTyping();
      this.#screen.say(isQuestion ? describeQuestion(due) : describeApproval(due));
      if (!interactive) this.#screen.say(`The next line of input answers this${isQuestion ? '' : ': yes or no'}.`);
    }
    const line = (interactive ? this.#answers : this.#lines).shift();
    if (line !== undefined && isSteerCommand(line)) await this.#send(line);
    else await (isQuestion ? this.#answer(due, line) : this.#confirm(due, line));
    return line !== undefined;
  }

  async #answer(call: WaitingCall, line: string | undefined): Promise<void> {
    if (line === undefined && this.#inputEnded) throw unanswered('Put it on the line after the message.');
    if (line === undefined) return this.#screen.prompt('Your answer: ');
    const refusal = await answerQuestion(this.#client, call, { line, by: this.#user });
    if (refusal === undefined) return this.#dropQuestions((one) => one === call);
    if (!this.#screen.interactive) throw unanswered(refusal);
    this.#screen.say(`${refusal} To say something else: /steer TEXT`);
  }

  async #confirm(approval: Approval, answer: string | undefined): Promise<void> {
    const { interactive } = this.#screen;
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
      if (answer !== undefined) this.#screen.say('Answer yes or no. To say something else: /steer TEXT');
      this.#screen.prompt('Go ahead? (y/n) ');
    }
  }

  async #send(text: string): Promise<void> {
    try {
      const typed = await takeLine(this.#conversation, text);
      if ('said' in typed) return this.#screen.say(typed.said);
      if (typed.fork) await this.#moveTo(typed.fork);
      const steers = this.progress.busy || isSteerCommand(text);
      const { id } = await this.#conversation.send(typed.message, { whenBusy: steers ? 'steer' : undefined });
      this.progress.sent(id);
      if (steers) this.#putOffPrompts();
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
