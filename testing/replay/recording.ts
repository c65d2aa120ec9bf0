import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import type { Conversation } from '../../client/conversation.ts';
import { blocksOf, type Content, isThinking } from '../../contract/content.ts';
import { SteadyhandError } from '../../contract/errors.ts';
import type { LogEntry } from '../../contract/log.ts';
import { decodeUtf8 } from '../../contract/utf8.ts';
import { Checks } from '../../definitions/checks.ts';
import { type RecordedStep, type Recording, recording, type StepOf, VERSION } from './format.ts';
import { withoutGuardedMessages } from './recorded-guards.ts';
import { loggedKey, maskSecrets } from './secrets.ts';

/** Turns a log into steps, entry by entry. */
export class StepReader {
  readonly steps: RecordedStep[] = [];
  /** Each call's latest approval. */
  readonly approvals = new Map<string, Extract<LogEntry, { type: 'approval_requested' }>['approval']>();
  /** Each call's arguments as the model gave them, with the secret ones masked. */
  readonly requested = new Map<string, unknown>();
  /** The calls that have begun to wait. */
  readonly completionIds = new Map<string, string>();
  /** When the first and the latest call began. */
  readonly span = { from: Number.POSITIVE_INFINITY, to: 0 };
  /** Whether the conversation began with words from elsewhere. */
  hasHistory = false;
  #next = 0;
  #closed = false;
  /** What is queued for the model, and the latest step when it arrived. */
  readonly #queued = new Map<string, { step: StepOf<'message' | 'told'>; after?: RecordedStep }>();
  readonly #turnNames = new Map<string, string>();
  readonly #inputs = new Map<string, unknown>();
  readonly #terms = new Map<string, unknown>();
  readonly #callOfApproval = new Map<string | undefined, Pick<StepOf<'approval'>, 'turnId' | 'callId' | 'tool'>>();
  /** The latest reply, until something has answered it. */
  #unanswered: StepOf<'reply'> | undefined;

  async catchUp(conversation: Conversation): Promise<void> {
    for await (const entry of conversation.entries(this.#next)) {
      // Two reads can overlap.
      if (entry.seq < this.#next) continue;
      this.#next = entry.seq + 1;
      const named = 'turnId' in entry && entry.turnId ? { ...entry, turnId: this.nameOf(entry.turnId) } : entry;
      const found = this.#stepOf(named) ?? this.#outsideStepOf(named);
      if (found) this.steps.push(found);
    }
  }

  /** The ids of hand-offs hold a position in the log, which differs in a replay, so they are numbered instead. */
  nameOf(turnId: string): string {
    const kind = /^(hand-off|hand-back):\d+$/.exec(turnId)?.[1];
    if (kind && !this.#turnNames.has(turnId)) this.#turnNames.set(turnId, `${kind}:#${this.#turnNames.size + 1}`);
    return this.#turnNames.get(turnId) ?? turnId;
  }

  /** Puts a steering message where it arrived, but after the calls that were running then and finished as usual. */
  #placeSteering(message: StepOf<'message'>, after: RecordedStep | undefined): void {
    const isUnmoved = (step?: RecordedStep) =>
      step?.type === 'result' ? step.outcome !== 'not_run' : step?.type === 'message' && step.steers;
    let index = after ? this.steps.indexOf(after) + 1 : 0;
    while (isUnmoved(this.steps[index]) || this.steps[index]?.type === 'waiting') index++;
    this.steps.splice(index, 0, { ...message, steers: true });
  }

  /** What the user, the backend and staff bring about. A message or an event is a step once the model is given it. */
  #outsideStepOf(entry: LogEntry<Content>): RecordedStep | undefined {
    switch (entry.type) {
      case 'message_accepted': {
        const { turnId, content, context } = entry;
        this.#queued.set(turnId, { step: { type: 'message', turnId, content, context }, after: this.steps.at(-1) });
        return undefined;
      }
      case 'told': {
        const { type, turnId, text, reply, untrusted } = entry;
        this.#queued.set(turnId, { step: { type, turnId, text, reply, untrusted } });
        return undefined;
      }
      case 'turn_started': {
        const back = this.steps.findLast((step) => step.type === 'handed_back');
        if (back?.turnId === entry.turnId) back.reply = true;
        return this.#queued.get(entry.turnId)?.step;
      }
      case 'joined': {
        const { step, after } = this.#queued.get(entry.turnId) ?? {};
        if (step?.type !== 'message') return step;
        this.#placeSteering(step, after);
        return { type: 'joined', turnId: entry.turnId };
      }
      case 'handed_off': {
        const { to, by, reason } = entry.handOff;
        return { type: 'handed_off', turnId: entry.turnId, to, by, reason };
      }
      case 'staff_message':
        return { type: 'staff_message', turnId: entry.turnId, by: { ...entry.by }, text: entry.text };
      case 'handed_back':
        return {
          type: 'handed_back',
          turnId: entry.turnId,
          by: entry.by && { ...entry.by },
          note: entry.note,
          reply: false,
        };
      case 'receipt': {
        const call = entry.request === 'withdraw' && this.#callOfApproval.get(entry.about);
        return call && entry.result.status === 'recorded' ? { type: 'withdrawal', ...call } : undefined;
      }
      default:
        return undefined;
    }
  }

  #stepOf(entry: LogEntry<Content>): RecordedStep | undefined {
    switch (entry.type) {
      case 'message_guarded':
        return { type: 'guarded', turnId: entry.turnId, rule: entry.rule, content: entry.content };
      case 'reply':
        if (this.#unanswered) this.#unanswered.stopReason = 'pause_turn';
        // Thinking is signed for one prompt and tool list, and a replay is for when those have changed.
        this.#unanswered = {
          type: 'reply',
          turnId: entry.turnId,
          content: blocksOf(entry.content).filter((block) => !isThinking(block)),
          ...(entry.rule && { rule: entry.rule, number: this.steps.length + 1 }),
        };
        return this.#unanswered;
      case 'remark':
        this.#unanswered = undefined;
        return undefined;
      case 'call_requested':
      case 'attempt_started':
        if (entry.type === 'call_requested') {
          this.#unanswered = undefined;
          this.requested.set(loggedKey(entry.turnId, entry.callId), entry.input);
        } else {
          this.#terms.set(entry.callId, entry.terms);
          Object.assign(this.span, { from: Math.min(this.span.from, entry.at), to: entry.at });
        }
        this.#inputs.set(entry.callId, entry.input);
        return undefined;
      case 'approval_requested': {
        const [{ turnId }, { id, callId, tool, input, needs, terms }] = [entry, entry.approval];
        const budgets = entry.approval.budgets?.map(({ name }) => name);
        this.#terms.set(callId, terms);
        this.approvals.set(callId, entry.approval);
        this.#callOfApproval.set(id, { turnId, callId, tool });
        return { type: 'approval', turnId, callId, tool, input, needs, terms, budgets };
      }
      case 'decision': {
        const { approvalId, verdict, approver, reason, input } = entry.decision;
        const call = this.#callOfApproval.get(approvalId);
        if (entry.result.status !== 'recorded' || !call || !verdict || !approver) return undefined;
        return { type: 'decision', ...call, verdict, approver: { ...approver }, reason, input };
      }
      case 'call_waiting': {
        const [{ turnId }, { callId, tool, input, background, completionId }] = [entry, entry.call];
        this.completionIds.set(callId, completionId);
        return { type: 'waiting', turnId, callId, tool, input, background };
      }
      case 'call_finished': {
        const { turnId, callId, tool, outcome, content, rule, untrusted } = entry;
        // Closing withdraws what waits in the background, and a replay ends before that.
        if (entry.reportTurnId !== undefined && outcome === 'not_run' && this.#closed) return undefined;
        const [input, terms] = [this.#inputs.get(callId), this.#terms.get(callId)];
        const hasWaited = this.completionIds.has(callId) && outcome !== 'not_run';
        const wait = hasWaited ? (outcome === 'ok' || outcome === 'error' ? 'completed' : 'expired') : undefined;
        return { type: 'result', turnId, callId, tool, input, outcome, content, terms, rule, untrusted, wait };
      }
      case 'turn_finished': {
        const { status, reason, output, rule, text } = entry.result;
        if (this.#unanswered && reason === 'max_tokens') this.#unanswered.stopReason = reason;
        this.#unanswered = undefined;
        return { type: 'end', turnId: entry.turnId, status, output, rule, text: reason === 'guard' ? text : undefined };
      }
      case 'imported':
      case 'forked':
        this.hasHistory = true;
        return undefined;
      case 'closed':
        this.#closed = true;
        return undefined;
      default:
        return undefined;
    }
  }
}

const pathOf = (file: string | URL): string => (typeof file === 'string' ? file : fileURLToPath(file));

interface RecordOptions {
  /**
   * Masks the arguments that tools name in `secret`, and their values wherever else they appear. Of a message that a
   * guard replaced or blocked, it keeps only what the guard left. Default: true.
   */
  maskSecrets?: boolean;
}

/** Writes a conversation to a JSON file for `replayConversation`. But for secrets, the file holds it in clear. */
export async function recordConversation(
  conversation: Conversation,
  file: string | URL,
  options: RecordOptions = {},
): Promise<void> {
  new Checks('recordConversation').keys(options, ['maskSecrets']);
  const { agent, user, turnId } = await conversation.state();
  const subject = `The conversation ${JSON.stringify(conversation.id)}`;
  if (turnId !== undefined)
    throw new SteadyhandError('busy', `${subject} is in a turn. Record it when the turn has ended.`);
  const reader = new StepReader();
  await reader.catchUp(conversation);
  if (reader.hasHistory) {
    const why = 'a replay would lack the history that it began with. Record one that began empty.';
    throw new SteadyhandError('invalid_argument', `${subject} was imported or forked, and ${why}`);
  }
  // A live conversation may have begun another turn meanwhile.
  const ended = reader.steps.slice(0, reader.steps.findLastIndex(({ type }) => type === 'end') + 1);
  const steps = options.maskSecrets === false ? ended : maskSecrets(withoutGuardedMessages(ended), reader.requested);
  if (steps.length === 0)
    throw new SteadyhandError('invalid_argument', `${subject} has no turn to record. Send a message first.`);
  const durationMs = Math.max(0, reader.span.to - reader.span.from);
  await mkdir(dirname(pathOf(file)), { recursive: true });
  await writeFile(file, `${JSON.stringify({ version: VERSION, agent, user, durationMs, steps }, null, 2)}\n`);
}

export async function readRecording(file: string | URL): Promise<Recording> {
  try {
    const json = JSON.parse(decodeUtf8(await readFile(file)).trim());
    if (json?.version > VERSION) throw new Error(`It has version ${json.version}, which needs a newer Steadyhand.`);
    const parsed = recording.safeParse(json);
    if (parsed.success) return parsed.data;
    throw new Error(z.prettifyError(new z.ZodError(parsed.error.issues.slice(0, 3))));
  } catch (cause) {
    const problem = `${pathOf(file)} cannot be replayed. Give a file that recordConversation wrote.\n${(cause as Error).message}`;
    throw new SteadyhandError('invalid_argument', problem, { cause });
  }
}
