import { randomUUID } from 'node:crypto';
import type Anthropic from '@anthropic-ai/sdk';
import { activityInfo, cancellationSignal } from '@temporalio/activity';
import type { Draft } from '../../contract/activities.ts';
import type { Usage } from '../../contract/usage.ts';
import type { Agent } from '../../definitions/agent.ts';
import type { ModelClient } from '../host.ts';
import { countUsage } from '../telemetry.ts';
import { isOverload, type Rejection, rejectionFrom } from './errors.ts';
import type { ModelRequest } from './request.ts';
import { usageOf } from './usage.ts';

export interface Response {
  kind: 'response';
  message: Anthropic.Beta.BetaMessage;
  usage: Usage;
  /** A call's JSON was incomplete. The SDK repairs that silently, into arguments that the model never gave. */
  brokenCall: boolean;
  /** Each call's arguments as the model wrote them, by the parsed `input` of its block. */
  writtenArguments: Map<unknown, string>;
}

export interface Exchange {
  client: ModelClient;
  agent: Agent;
  request(model: string): ModelRequest;
  onDraft?(draft: Draft): void;
}

const DRAFT_CHARACTERS = 64_000;
const FALL_BACK_FROM_ATTEMPT = 3;

function isJson(text: string): boolean {
  try {
    JSON.parse(text || '{}');
    return true;
  } catch {
    return false;
  }
}

/** Holds a blank block back until words follow it. One at either end is not stored, and would force a reset. */
function withoutOuterBlanks(): (index: number, delta: string) => string {
  let [current, lastWithWords, gap, own] = [-1, -1, '', ''];
  return (index, delta) => {
    if (index === lastWithWords) return delta;
    if (index !== current) [current, gap, own] = [index, lastWithWords < 0 ? '' : gap + own, ''];
    own += delta;
    if (delta.trim() === '') return '';
    const text = gap + own;
    [lastWithWords, gap, own] = [index, '', ''];
    return text;
  };
}

async function stream({ client, agent, request, onDraft }: Exchange, model: string): Promise<Response> {
  const events = client.beta.messages.stream(request(model), {
    signal: cancellationSignal(),
    maxRetries: 0,
    // For a stream this covers the wait for the response's headers.
    timeout: agent.stallTimeoutMs,
    streamIdleTimeout: agent.stallTimeoutMs,
  });
  let draft: Draft = { id: randomUUID(), text: '', thinking: '' };
  const appendToDraft = (part: 'text' | 'thinking', more: string) => {
    if (!more || draft[part].length >= DRAFT_CHARACTERS) return;
    draft = { ...draft, [part]: draft[part] + more };
    onDraft?.(draft);
  };
  const visibleText = withoutOuterBlanks();
  const callJson = new Map<number, string>();
  events.on('streamEvent', (event) => {
    if (event.type !== 'content_block_delta') return;
    const { delta, index } = event;
    if (delta.type === 'text_delta') appendToDraft('text', visibleText(index, delta.text));
    if (delta.type === 'thinking_delta') appendToDraft('thinking', delta.thinking);
    if (delta.type === 'input_json_delta') callJson.set(index, (callJson.get(index) ?? '') + delta.partial_json);
  });
  const message = await events.finalMessage();
  const usage = usageOf(message, agent);
  countUsage(agent.name, model, usage);
  const brokenCall = [...callJson].some(
    ([index, json]) => message.content[index]?.type === 'tool_use' && !isJson(json),
  );
  const inputAt = (index: number) => (message.content[index] as { input?: unknown } | undefined)?.input;
  const writtenArguments = new Map([...callJson].map(([index, json]) => [inputAt(index), json]));
  return { kind: 'response', message, usage, brokenCall, writtenArguments };
}

/** Sends one request. A transient failure is thrown, for Temporal to retry. */
export async function send(exchange: Exchange): Promise<Response | Rejection> {
  const { model, fallbackModel } = exchange.agent;
  try {
    return await stream(exchange, model).catch((error: unknown) => {
      if (!fallbackModel || !isOverload(error) || activityInfo().attempt < FALL_BACK_FROM_ATTEMPT) throw error;
      // If the fallback fails too, what counts is still the overload, which is transient.
      return stream(exchange, fallbackModel).catch(() => Promise.reject(error));
    });
  } catch (error) {
    cancellationSignal().throwIfAborted();
    return rejectionFrom(error);
  }
}
