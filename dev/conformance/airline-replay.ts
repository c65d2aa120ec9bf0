import assert from 'node:assert/strict';
import type { Conversation } from 'steadyhand/client';
import type { ScriptedRequest } from 'steadyhand/testing';
import type { Backend } from './airline-agents.ts';
import { AMOUNTS } from './airline-policy.ts';
import {
  type Airline,
  blocksOf,
  type Call,
  callsIn,
  type Message,
  messagesOf,
  type RecordedConversation,
  resultsIn,
  textIn,
} from './data.ts';
import { PrefixMeter } from './prefix.ts';
import { about } from './scoreboard.ts';

const CLOSING: Message = { role: 'assistant', content: [{ type: 'text', text: 'Goodbye.' }] };

function paymentIdsOf({ input }: Call): string[] {
  const payments = [input, ...((input.payment_methods as Call['input'][] | undefined) ?? [])];
  return payments.flatMap(({ payment_id }) => (typeof payment_id === 'string' ? [payment_id] : []));
}

/** By call id, each payment id that appears in no earlier result. */
function inventedPayments(messages: Message[]): Map<string, string> {
  const invented = new Map<string, string>();
  for (const [index, message] of messages.entries()) {
    for (const call of callsIn([message])) {
      const seen = resultsIn(messages.slice(0, index));
      const id = paymentIdsOf(call).find((id) => !seen.some(({ content }) => content.includes(`"${id}"`)));
      if (id) invented.set(call.id, id);
    }
  }
  return invented;
}

export interface Refusal {
  callId: string;
  explanation: string;
  /** In the recording the backend carried the call out. */
  wasValid: boolean;
}

/** Plays the model and the backend of one recorded conversation, and judges what Steadyhand did between them. */
export class AirlineReplay {
  readonly meter = new PrefixMeter();
  readonly runs: { id: string; name: string; input: unknown; approved: boolean }[] = [];
  readonly approved: string[] = [];
  readonly refused: Refusal[] = [];
  turns = 0;
  readonly #airline: Airline;
  readonly #messages: Message[];
  readonly #invented: Map<string, string>;
  #lastRequest: ScriptedRequest | undefined;

  constructor(airline: Airline, { messages }: RecordedConversation, { sources }: { sources: boolean }) {
    this.#airline = airline;
    this.#messages = messages.at(-1)?.role === 'user' ? [...messages, CLOSING] : messages;
    this.#invented = sources ? inventedPayments(messages) : new Map();
  }

  reply(request: ScriptedRequest) {
    this.#lastRequest = request;
    const next = this.#messages[request.messages.length];
    assert(next?.role === 'assistant', `The recording has no reply after ${request.messages.length} messages.`);
    return blocksOf(next);
  }

  readonly run: Backend = ({ callId: id, name, input }) => {
    this.runs.push({ id, name, input, approved: this.approved.includes(id) });
    return this.#recordedResult(id);
  };

  /** What each call that names an amount should have left in the budget. One that the backend refused leaves nothing. */
  get spending(): number[] {
    return callsIn(this.#messages).flatMap(({ id, name, input }) => {
      const amount = AMOUNTS[name]?.(input);
      return amount === undefined ? [] : [this.#recordedResult(id).is_error ? 0 : amount];
    });
  }

  #recordedResult(id: string) {
    return resultsIn(this.#messages).find((result) => result.tool_use_id === id) ?? assert.fail(`No call ${id}.`);
  }

  async play(conversation: Conversation, signal: AbortSignal): Promise<void> {
    for (const [index, { role, content }] of this.#messages.entries()) {
      if (role !== 'user' || typeof content !== 'string') continue;
      const answer = this.#messages.slice(index).find((next) => next.role !== role && callsIn([next]).length === 0);
      const { status, text, detail } = await (await conversation.send(content)).result({ signal });
      const expected = { status: 'answered', text: textIn(blocksOf(answer ?? CLOSING)), detail: undefined };
      about(`Turn ${++this.turns}`, () => assert.deepEqual({ status, text, detail }, expected));
    }
    for await (const record of conversation.audit()) {
      if (record.type !== 'call_finished' || !['rejected', 'not_run'].includes(record.outcome)) continue;
      const { callId, tool, rule } = record;
      const recorded = this.#recordedResult(callId);
      const invented = this.#invented.get(callId);
      const why = invented ? `no earlier result holds ${invented}` : 'unexplained';
      const then = recorded.is_error
        ? `the recorded backend said "${recorded.content}"`
        : 'the recorded backend ran it';
      this.refused.push({
        callId,
        explanation: `${tool}, by ${rule?.kind}: ${why}; ${then}`,
        wasValid: !recorded.is_error,
      });
    }
    this.#checkCalls();
    this.#checkTranscript((await conversation.transcript()) as Message[]);
    about('Earlier bytes', () => assert.deepEqual(this.meter.changes, []));
  }

  #checkCalls(): void {
    const writes = this.#airline.tools.filter((tool) => tool.writes).map((tool) => tool.name);
    const runs = callsIn(this.#messages)
      .filter(({ id }) => !this.#invented.has(id))
      .map(({ id, name, input }) => ({ id, name, input, approved: writes.includes(name) }));
    const approved = runs.filter((run) => run.approved).map((run) => run.id);
    const refused = this.refused.map(({ callId }) => callId);
    about('The calls refused', () => assert.deepEqual(refused, [...this.#invented.keys()]));
    about('The calls run', () => assert.deepEqual(this.runs, runs));
    about('The approvals', () => assert.deepEqual(this.approved, approved));
  }

  #checkTranscript(transcript: Message[]): void {
    const expected = structuredClone(this.#messages);
    const told = new Map(resultsIn(transcript).map((result) => [result.tool_use_id, result.content]));
    for (const result of resultsIn(expected)) {
      const invented = this.#invented.get(result.tool_use_id);
      if (!invented && result.content !== '') continue;
      // Here the runtime speaks for the tool, so the gist is checked and the wording is left to it.
      const content = told.get(result.tool_use_id) ?? '';
      about(result.tool_use_id, () => assert.match(content, RegExp(invented ? `not run.*${invented}` : 'succeeded')));
      Object.assign(result, { content }, invented && { is_error: true });
    }
    about('The transcript', () => assert.deepEqual(transcript, expected));

    const request = this.#lastRequest ?? assert.fail('The model was never asked.');
    const { system, tools } = this.#airline;
    const offered = (list: object[]) =>
      (list as Airline['tools']).map(({ name, description, input_schema }) => ({ name, description, input_schema }));
    const prompt = textIn(blocksOf({ role: 'system', content: request.system } as Message));
    about('The last request', () => assert.deepEqual(messagesOf(request), expected.slice(0, -1)));
    about('The system prompt', () => assert.equal(prompt, system));
    about('The tools', () => assert.deepEqual(offered(request.tools ?? []), offered(tools)));
  }
}
