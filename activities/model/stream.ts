import { randomUUID } from 'node:crypto';
import type Anthropic from '@anthropic-ai/sdk';
import { activityInfo, cancellationSignal, log } from '@temporalio/activity';
import type { Draft } from '../../contract/activities.ts';
import { cut } from '../../contract/sizes.ts';
import { NO_USAGE, type Usage } from '../../contract/usage.ts';
import type { ModelClient } from '../host.ts';
import { Scrubber } from '../scrubbing.ts';
import { countUsage } from '../telemetry.ts';
import type { Choice } from './choice.ts';
import { isOverload, isStaleToken, type Rejection, rejectionFrom } from './errors.ts';
import type { ModelRequest } from './request.ts';
import type { SpendMeter } from './spend.ts';
import { promptTokens, usageOf } from './usage.ts';

export interface Response {
  kind: 'response';
  message: Anthropic.Beta.BetaMessage;
  /** The prompt's size when the stream opened, before any server tool added to it. */
  openingTokens: number;
  /** A call's JSON was incomplete. The SDK repairs that silently, into arguments that the model never gave. */
  brokenCall: boolean;
  /** Each call's arguments as the model wrote them, by the parsed `input` of its block. */
  writtenArguments: Map<unknown, string>;
}

export interface Exchange extends Choice {
  meter: SpendMeter;
  request(model: string): ModelRequest;
  onDraft?(draft: Draft): void;
}

const DRAFT_CHARACTERS = 64_000;
const FALL_BACK_FROM_ATTEMPT = 3;
/** For a stream that broke before it reported its output. Newer models have short tokens, and hide some thinking. */
const CHARACTERS_PER_TOKEN = 3;

/** Settings of the SDK's clients that `ModelClient` does not demand. */
const settingOf = (client: ModelClient, name: 'region' | 'apiKey' | 'authToken'): unknown => Reflect.get(client, name);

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

async function stream({ client, agent, meter, request, onDraft }: Exchange, model: string): Promise<Response> {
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
  let soFar: Anthropic.Beta.BetaMessage | undefined;
  let [openingTokens, characters, isOutputReported] = [0, 0, false];
  events.on('streamEvent', (event, snapshot) => {
    soFar = snapshot;
    if (event.type === 'message_start') openingTokens = promptTokens(event.message.usage);
    if (event.type === 'message_delta') isOutputReported = true;
    if (event.type !== 'content_block_delta') return;
    const { delta, index } = event;
    if (delta.type === 'text_delta') {
      characters += delta.text.length;
      appendToDraft('text', visibleText(index, delta.text));
    } else if (delta.type === 'thinking_delta') {
      characters += delta.thinking.length;
      appendToDraft('thinking', delta.thinking);
    } else if (delta.type === 'input_json_delta') {
      characters += delta.partial_json.length;
      callJson.set(index, (callJson.get(index) ?? '') + delta.partial_json);
    }
  });
  const usageSoFar = (): Usage => {
    if (!soFar) return NO_USAGE;
    const estimate = isOutputReported ? 0 : Math.ceil(characters / CHARACTERS_PER_TOKEN);
    const usage = { ...soFar.usage, output_tokens: Math.max(soFar.usage.output_tokens, estimate) };
    return usageOf({ model: soFar.model, usage }, { agent, model, region: settingOf(client, 'region') });
  };
  meter.streaming = usageSoFar;
  const message = await events.finalMessage().finally(() => {
    const usage = usageSoFar();
    meter.streaming = undefined;
    meter.add(usage);
    if (soFar) countUsage(agent.name, model, usage);
  });
  const brokenCall = [...callJson].some(
    ([index, json]) => message.content[index]?.type === 'tool_use' && !isJson(json),
  );
  const inputAt = (index: number) => (message.content[index] as { input?: unknown } | undefined)?.input;
  const writtenArguments = new Map([...callJson].map(([index, json]) => [inputAt(index), json]));
  return { kind: 'response', message, openingTokens, brokenCall, writtenArguments };
}

/** The SDK drops a token that was refused, but would send again only with retries of its own, which are off. */
function streamWithFreshToken(exchange: Exchange, model: string): Promise<Response> {
  const hasFixedKey = settingOf(exchange.client, 'apiKey') || settingOf(exchange.client, 'authToken');
  return stream(exchange, model).catch((error: unknown) => {
    if (hasFixedKey || !isStaleToken(error)) throw error;
    return stream(exchange, model);
  });
}

/** A gateway's error can echo the key, and errors go into the history. */
export function scrubberFor(client: ModelClient): Scrubber {
  const scrubber = new Scrubber();
  const keys = [settingOf(client, 'apiKey'), settingOf(client, 'authToken')].filter((key) => typeof key === 'string');
  scrubber.remember(keys);
  return scrubber;
}

/** Sends one request. A transient failure is thrown, for Temporal to retry. */
export async function send(exchange: Exchange): Promise<Response | Rejection> {
  const { model, fallbackModel } = exchange.agent;
  const scrub = (message: string) => scrubberFor(exchange.client).text(message);
  try {
    return await streamWithFreshToken(exchange, model).catch((error: unknown) => {
      if (!fallbackModel || !isOverload(error) || activityInfo().attempt < FALL_BACK_FROM_ATTEMPT) throw error;
      return streamWithFreshToken(exchange, fallbackModel).catch((failure: Error) => {
        log.warn('The fallback model failed too', { model: fallbackModel, error: cut(scrub(failure.message), 500) });
        // What counts is still the overload, which is transient.
        throw error;
      });
    });
  } catch (error) {
    cancellationSignal().throwIfAborted();
    return rejectionFrom(error, scrub);
  }
}
