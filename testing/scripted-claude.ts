import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import type Anthropic from '@anthropic-ai/sdk';
import { estimateInputTokens, mediaProblems } from '../contract/api/media-rules.ts';
import { isFields } from '../contract/api/wire.ts';
import { LoopbackClient } from './api/loopback-client.ts';
import { isForBedrock } from './api/model-rules.ts';
import { PausedReplies } from './api/paused-replies.ts';
import { replyMessage } from './api/reply-message.ts';
import { requestProblems } from './api/request-rules.ts';
import { Containers, fileRefusal } from './api/resources.ts';
import { Responder } from './api/responder.ts';
import { streamEvents, unfinishedEvents } from './api/stream-events.ts';
import { fault, type Outcome, outcomeOf, type Script, type ScriptedRequest, type Step } from './script.ts';

export { transcriptProblems } from '../contract/api/message-rules.ts';

export interface ScriptedClaudeOptions {
  /** Default: any free port. */
  port?: number;
  /** In tokens, estimated at four bytes each. A longer request gets "prompt is too long". */
  contextWindow?: number;
  /** Uploaded files that a request may not name, by id. The object is read for each request, so a test can add to it. */
  unreadableFiles?: Record<string, 'deleted' | 'forbidden'>;
  /** False keeps no requests, for benchmarks. */
  record?: boolean;
  /** False skips validation, for benchmarks. */
  strict?: boolean;
  /** Called with each request before it is checked. */
  onRequest?(request: ScriptedRequest, rawBody: string, headers: IncomingHttpHeaders): unknown;
}

/** A running stand-in for the Messages API. For a worker in another process, set `ANTHROPIC_BASE_URL` to its `url`. */
export interface ScriptedClaude {
  readonly url: string;
  /** The real SDK, pointed at this server with a dummy key. */
  readonly client: Anthropic;
  /** Every request's body, in order, refused ones included. */
  readonly requests: ScriptedRequest[];
  /**
   * Requests that were invalid or came after the script's end, and steps that threw. Refusals for size, a file or an
   * expired container are left out: a correct program meets those too.
   */
  readonly problems: string[];
  /** The number of requests whose client hung up before the reply ended. */
  readonly aborted: number;
  /** Appends steps. If the script is a function, they are served ahead of it. */
  add(...steps: Step[]): void;
  close(): Promise<void>;
}

const MAX_REQUEST_BYTES = 32 * 1024 * 1024;
const MAX_BEDROCK_BYTES = 20 * 1024 * 1024;

/**
 * Starts a stand-in for the Messages API on loopback, which refuses what the API refuses and follows a script.
 *
 * Its rules cover messages, schemas, the thinking, effort, speed and `max_tokens` that each model takes, and Bedrock's
 * for a Bedrock id. It also refuses a request that is too long or too large, a corrupt or oversize image, more than 20
 * images if one is over 2,000 pixels, a container past its `expires_at`, and the `unreadableFiles`.
 */
export async function scriptedClaude(
  script: Script = [],
  options: ScriptedClaudeOptions = {},
): Promise<ScriptedClaude> {
  const { port = 0, contextWindow = Infinity, record = true, strict = true, unreadableFiles = {}, onRequest } = options;
  const steps = typeof script === 'function' ? [] : [...script];
  const requests: ScriptedRequest[] = [];
  const problems: string[] = [];
  const paused = new PausedReplies();
  const containers = new Containers();
  let served = 0;
  let aborted = 0;

  function problem(message: string): Outcome {
    problems.push(message);
    return fault.status(400, { message });
  }

  function refusal(request: ScriptedRequest, inputTokens: number): Outcome | undefined {
    if (strict) {
      const [invalid] = requestProblems(request, { resumesPause: paused.resumedBy(request) });
      if (invalid) return problem(invalid);
      const [corrupt] = mediaProblems(request.messages);
      if (corrupt) return fault.status(400, { message: corrupt });
      const gone = fileRefusal(request, unreadableFiles) ?? containers.refusal(request);
      if (gone) return gone;
    }
    if (inputTokens <= contextWindow) return undefined;
    return fault.status(400, { message: `prompt is too long: ${inputTokens} tokens > ${contextWindow} maximum` });
  }

  function nextStep(): Step {
    if (served < steps.length) return steps[served++] as Step;
    if (typeof script === 'function') return script;
    return problem(`The script has no step left for this request: all ${steps.length} were served. Add a step.`);
  }

  async function serve(incoming: IncomingMessage, responder: Responder): Promise<void> {
    const body = await readBody(incoming);
    if (!body) return responder.error(413);
    if (incoming.method !== 'POST' || incoming.url?.split('?')[0] !== '/v1/messages') {
      throw new Error(`only POST /v1/messages is scripted, not ${incoming.method} ${incoming.url}`);
    }
    const rawBody = body.toString();
    const request = parseRequest(rawBody);
    if (record) requests.push(request);
    await onRequest?.(request, rawBody, incoming.headers);
    if (isForBedrock(request) && body.length > MAX_BEDROCK_BYTES) return responder.error(413);
    const inputTokens = estimateInputTokens(request.messages, body.length);
    const outcome = refusal(request, inputTokens) ?? (await outcomeOf(nextStep(), request));
    await perform(outcome, { request, inputTokens, responder, paused, containers });
  }

  const server = createServer((incoming, response) => {
    const responder = new Responder(response, () => {
      if (server.listening) aborted++;
    });
    serve(incoming, responder).catch((error: unknown) => {
      if (!incoming.complete) return;
      const message = `The scripted Claude could not answer: ${error instanceof Error ? error.message : error}`;
      problems.push(message);
      responder.error(400, { message });
    });
  });
  // Closing idle sockets would race with a client reusing one, and show up as a fault that nobody scripted.
  server.keepAliveTimeout = 0;
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  return {
    url,
    client: new LoopbackClient({ baseURL: url, apiKey: 'scripted-claude' }),
    requests,
    problems,
    get aborted() {
      return aborted;
    },
    add: (...more) => void steps.push(...more),
    close: () =>
      new Promise((closed) => {
        server.close(() => closed());
        server.closeAllConnections();
      }),
  };
}

interface Exchange {
  request: ScriptedRequest;
  inputTokens: number;
  responder: Responder;
  paused: PausedReplies;
  containers: Containers;
}

async function perform(
  outcome: Outcome,
  { request, inputTokens, responder, paused, containers }: Exchange,
): Promise<void> {
  if (outcome.kind === 'status') return responder.error(outcome.status, outcome);
  if (outcome.kind === 'raw') {
    paused.noteRaw(request, outcome.body);
    return responder.raw(outcome);
  }
  if (outcome.kind === 'reply') {
    const message = replyMessage(outcome.reply, request, inputTokens);
    paused.noteMessage(message);
    containers.noteMessage(message);
    if (!request.stream) return responder.json(message);
    await responder.stream(streamEvents(message, inputTokens), outcome.reply.chunkDelayMs);
    return responder.end();
  }
  const events = unfinishedEvents(replyMessage({ content: outcome.content }, request, inputTokens), inputTokens);
  if (outcome.kind === 'stream-error') events.push(responder.errorEvent(outcome.errorType));
  await responder.stream(events);
  if (outcome.kind === 'drop') responder.drop();
  else if (outcome.kind !== 'stall') responder.end();
}

/** Undefined for an oversize body, which is still read to its end so that the client gets to see the 413. */
async function readBody(incoming: IncomingMessage): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of incoming as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes <= MAX_REQUEST_BYTES) chunks.push(chunk);
  }
  return bytes <= MAX_REQUEST_BYTES ? Buffer.concat(chunks) : undefined;
}

function parseRequest(rawBody: string): ScriptedRequest {
  const request: unknown = JSON.parse(rawBody);
  if (!isFields(request)) throw new Error('the request body is not a JSON object');
  return request as ScriptedRequest;
}
