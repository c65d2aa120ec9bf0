import type Anthropic from '@anthropic-ai/sdk';

/** A request's body, as the API received it. */
export type ScriptedRequest = Anthropic.MessageCreateParams & Record<string, unknown>;

/** A content block, including types that the SDK does not know yet. */
export type Block = Anthropic.ContentBlock | Anthropic.ContentBlockParam | { type: string; [field: string]: unknown };

/** A string stands for a text block. */
export type Content = string | Block | readonly (Block | string)[];

export interface ReplyOptions {
  content: Content;
  /** Default: `tool_use` if the content has a call, else `end_turn`. */
  stopReason?: Anthropic.StopReason | (string & {});
  /** Laid over an estimate made from the sizes of request and reply. */
  usage?: Partial<Anthropic.Usage> | Record<string, unknown>;
  /** A pause before each delta. */
  chunkDelayMs?: number;
  /** Any other field of the message, such as `stop_details` or `container`. */
  [field: string]: unknown;
}

export interface StatusOptions {
  /** In seconds. */
  retryAfter?: number;
  errorCode?: string;
  message?: string;
  headers?: Record<string, string>;
}

export interface RawResponse {
  status?: number;
  contentType: string;
  body: string | Uint8Array;
}

/** @opaque */
export type Outcome =
  | { kind: 'reply'; reply: ReplyOptions }
  | ({ kind: 'status'; status: number } & StatusOptions)
  | { kind: 'stall' | 'drop' | 'early-end'; content: Content }
  | { kind: 'stream-error'; errorType: string; content: Content }
  | ({ kind: 'raw' } & RawResponse);

/** What the scripted Claude does with one request. */
export type Step = Content | Outcome | ((request: ScriptedRequest) => Step | Promise<Step>);

/** One step for each request to the model, or a function of the request. */
export type Script = readonly Step[] | ((request: ScriptedRequest) => Step | Promise<Step>);

/** A reply whose stop reason, usage, pace or other fields matter. */
export function reply(options: ReplyOptions): Outcome {
  return { kind: 'reply', reply: options };
}

/** A call to a tool. Unless an id is given, it gets a new one each time it is served. */
export function call(name: string, input: unknown = {}, id?: string): Block {
  return { type: 'tool_use', ...(id !== undefined && { id }), name, input };
}

/** A thinking block. It is signed when served, which binds it to the system prompt, tools and earlier content. */
export function thinking(text: string): Block {
  return { type: 'thinking', thinking: text };
}

/** Steps in which the API fails, for a script. */
export const fault = {
  /** An HTTP error with the API's error body. */
  status: (status: number, options: StatusOptions = {}): Outcome => ({ kind: 'status', status, ...options }),
  /** The stream starts, then stays silent until the client hangs up. */
  stall: (content: Content = []): Outcome => ({ kind: 'stall', content }),
  /** The socket is destroyed in mid-stream. */
  drop: (content: Content = []): Outcome => ({ kind: 'drop', content }),
  /** The stream closes cleanly, but without `message_stop`. */
  earlyEnd: (content: Content = []): Outcome => ({ kind: 'early-end', content }),
  /** An `error` event after status 200. */
  streamError: (errorType = 'overloaded_error', content: Content = []): Outcome => ({
    kind: 'stream-error',
    errorType,
    content,
  }),
  /** A response served byte for byte, such as a recording. */
  raw: (response: RawResponse): Outcome => ({ kind: 'raw', ...response }),
};

export async function outcomeOf(step: Step, request: ScriptedRequest): Promise<Outcome> {
  if (typeof step === 'function') return outcomeOf(await step(request), request);
  if (typeof step === 'string' || Array.isArray(step)) return reply({ content: step });
  if (typeof step === 'object' && step !== null) {
    if ('type' in step) return reply({ content: step });
    if ('kind' in step) return step;
  }
  throw new TypeError(`${JSON.stringify(step)} is not a step. Use a string, call(), reply(), a fault or an array.`);
}
