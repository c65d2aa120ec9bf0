import { clearLine, createInterface, cursorTo, type Interface } from 'node:readline';
import type { ConversationEvent } from '../../client/events/events.ts';
import type { ConversationState } from '../../contract/conversations.ts';
import { cut } from '../../contract/sizes.ts';
import type { TurnResult } from '../../contract/turns.ts';
import type { HandOff } from '../../contract/waking.ts';
import { describeRule, describeWrite } from '../descriptions.ts';
import { print, printJsonLine, remark } from '../output.ts';
import { onCtrlC } from '../stop-signal.ts';
import { indented, shellWord, terminalLine, terminalText } from '../terminal-text.ts';
import { describeStaff, SPEAKERS } from '../waiting-descriptions.ts';

export type Keyboard = { kind: 'line'; text: string } | { kind: 'end_of_input' } | { kind: 'ctrl_c' };

const GLIMPSE_CHARACTERS = 200;

const glimpse = (text: string): string =>
  terminalLine(text.length > GLIMPSE_CHARACTERS ? `${cut(text, GLIMPSE_CHARACTERS)}…` : text);

function describeEnding({ status, reason, detail, signInRequired }: TurnResult): string | undefined {
  if (status === 'interrupted') return 'Interrupted.';
  if (status === 'handed_off') return undefined;
  if (status !== 'answered') return `The turn ended as ${status} (${reason}). ${detail ?? ''}`.trim();
  return signInRequired ? 'A tool needs a sign-in token, which only an application can send.' : undefined;
}

export const describeHandOff = ({ to }: HandOff): string =>
  terminalLine(`Staff with the ${describeStaff(to)} have this conversation, and answer here.`);

function describeEvent(event: ConversationEvent): string | undefined {
  switch (event.type) {
    case 'reset':
      return 'That reply was dropped.';
    case 'call_requested':
      return `→ ${glimpse(`${event.tool} ${JSON.stringify(event.input)}`)}`;
    case 'call_retried':
      return `→ ${glimpse(event.tool)}, attempt ${event.attempt}`;
    case 'call_progress':
      return `… ${glimpse(`${event.tool}: ${event.text}`)}`;
    case 'sub_agent_waiting':
      return event.outcome === 'pending' && event.call.progress
        ? `… ${glimpse(`${event.call.tool}: ${event.call.progress}`)}`
        : undefined;
    case 'call_deferred':
      return event.why && `… ${glimpse(event.tool)} goes on in the background.`;
    case 'told':
      return `${event.reply ? 'Woken by' : 'For its next turn, the agent has'} ${SPEAKERS[event.from]}: ${glimpse(event.text)}`;
    case 'scheduled':
      return `Scheduled for ${event.news.at}: ${SPEAKERS[event.news.from]}.`;
    case 'unscheduled':
      return `No longer scheduled: ${glimpse(event.turnId)}`;
    case 'handed_off':
      return describeHandOff(event.handOff);
    case 'staff_message':
      return indented(`Staff (${glimpse(event.by.id)}): `, event.text);
    case 'handed_back':
      return event.by ? 'The agent has the conversation again.' : 'Staff did not answer in time, so the agent is back.';
    case 'call_finished': {
      const rule = event.rule ? ` (${describeRule(event.rule)})` : '';
      return `← ${glimpse(`${event.tool} ${event.outcome}${rule}: ${event.result.replace(/\s+/g, ' ')}`)}`;
    }
    case 'message_guarded':
      // The turn's ending tells of a message that was blocked.
      if (event.text === undefined) return undefined;
      return `The ${describeRule(event.rule)} changed your message to: ${glimpse(event.text)}`;
    case 'approval_settled':
      return event.rule && `The terms of ${glimpse(event.tool)} have changed, so its approval no longer counts.`;
    case 'approval_voted':
      return `${event.verdict === 'approve' ? 'Approved' : 'Denied'} by ${glimpse(event.approver.id)}.`;
    case 'write_unknown':
      return `${describeWrite(event.write)}\nCheck the backend, then run \`steadyhand writes settle\`.`;
    case 'turn_finished':
      return describeEnding(event.result);
    case 'start_over':
      return 'The conversation was reset. Here it is again from its start.';
    case 'closed':
      return 'The conversation has closed.';
    default:
      return undefined;
  }
}

/** The terminal during a chat. The model's text goes to stdout, and all else to stderr. */
export class ChatScreen {
  readonly interactive = process.stdin.isTTY === true;
  readonly #json: boolean;
  readonly #lines: Interface;
  readonly #stopListening: () => void;
  #inputEnded = false;
  #prompt: string | undefined;
  #midLine = false;

  constructor({ json, onKeyboard }: { json: boolean; onKeyboard(input: Keyboard): void }) {
    this.#json = json;
    const output = this.interactive ? process.stderr : undefined;
    this.#lines = createInterface({ input: process.stdin, output, prompt: '', crlfDelay: Number.POSITIVE_INFINITY });
    this.#lines.on('line', (text) => {
      this.#prompt = undefined;
      this.#lines.setPrompt('');
      onKeyboard({ kind: 'line', text: text.trim() });
    });
    this.#lines.on('close', () => {
      this.#inputEnded = true;
      onKeyboard({ kind: 'end_of_input' });
    });
    const ctrlC = () => onKeyboard({ kind: 'ctrl_c' });
    this.#lines.on('SIGINT', ctrlC);
    this.#stopListening = onCtrlC(ctrlC);
  }

  prompt(text: string): void {
    if (!this.interactive || this.#inputEnded || this.#prompt === text) return;
    this.#endLine();
    this.#prompt = text;
    this.#lines.setPrompt(text);
    this.#lines.prompt(true);
  }

  /** Forgets a line that is half typed. */
  clearTyping(): void {
    if (this.#inputEnded || !this.#lines.line) return;
    this.#lines.write('', { ctrl: true, name: 'e' });
    this.#lines.write('', { ctrl: true, name: 'u' });
  }

  say(text: string): void {
    this.#dropPrompt();
    this.#endLine();
    remark(text);
  }

  show(event: ConversationEvent): void {
    if (this.#json) {
      printJsonLine(event);
    } else if (event.type === 'text') {
      this.#dropPrompt();
      process.stdout.write(terminalText(event.delta));
      this.#midLine = !event.delta.endsWith('\n');
    } else {
      if (event.type === 'reply') this.#endLine();
      if (event.type === 'turn_finished' && event.result.reason === 'guard') {
        this.#dropPrompt();
        print(event.result.text);
      }
      const text = describeEvent(event);
      if (text) this.say(text);
    }
  }

  showFork({ id, agent, forkedFrom }: ConversationState): void {
    if (this.#json) printJsonLine({ type: 'conversation', id, agent, forkedFrom });
    else this.say(`This is now a fork, and nothing was undone. To come back: steadyhand chat --id ${shellWord(id)}`);
  }

  close(): void {
    this.#dropPrompt();
    this.#endLine();
    this.#lines.close();
    this.#stopListening();
  }

  #dropPrompt(): void {
    if (this.#prompt === undefined) return;
    this.#prompt = undefined;
    this.#lines.setPrompt('');
    clearLine(process.stderr, 0);
    cursorTo(process.stderr, 0);
  }

  #endLine(): void {
    if (this.#midLine) print('');
    this.#midLine = false;
  }
}
