import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type CallToolRequest,
  type CallToolResult,
  Client,
  isJSONRPCRequest,
  type Tool as RemoteTool,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client';
import { DEFAULT_INHERITED_ENV_VARS, StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import type { McpServerOptions, StdioOptions, Values } from './options.ts';

const { version } = createRequire(import.meta.url)('steadyhand/package.json') as { version: string };

/** Without these no program can be found, or on Windows started. */
const NEEDED_TO_START = ['PATH', 'PATHEXT', 'COMSPEC', 'SYSTEMROOT'];
const STDERR_CHARACTERS = 1_000;
const END_SESSION_MS = 1_000;
const MAX_PAGES = 1_000;
/** The SDK has a timeout of its own, of one minute. The attempt's signal is the only limit that we want. */
const NO_TIMEOUT = 2 ** 31 - 1;

/** The code of an error that stands in for an answer that never came. */
export const ANSWER_LOST = -31_999;

/** The SDK goes on waiting for an answer whose stream has broken. This fails the request at once. */
class HttpTransport extends StreamableHTTPClientTransport {
  override send(...[message, options]: Parameters<StreamableHTTPClientTransport['send']>): Promise<void> {
    const onRequestStreamEnd = () => {
      options?.onRequestStreamEnd?.();
      // The client ignores this if the request has had its answer.
      const error = { code: ANSWER_LOST, message: 'The connection ended before the answer came.' };
      if (isJSONRPCRequest(message)) this.onmessage?.({ jsonrpc: '2.0', id: message.id, error });
    };
    return super.send(message, { ...options, onRequestStreamEnd });
  }
}

const withoutUndefined = (values: Values) =>
  Object.fromEntries(Object.entries(values).filter((entry): entry is [string, string] => entry[1] !== undefined));

function stdioTransport({ command, args = [] }: StdioOptions, values: Values, cwd: string): StdioClientTransport {
  // The SDK adds some of our own variables to those that it is given, and only `undefined` takes one out.
  const withheld = DEFAULT_INHERITED_ENV_VARS.filter((name) => !NEEDED_TO_START.includes(name));
  const env = { ...Object.fromEntries(withheld.map((name) => [name, undefined])), ...withoutUndefined(values) };
  const program = { command: command.trim(), args: [...args], cwd };
  return new StdioClientTransport({ ...program, env: env as Record<string, string>, stderr: 'pipe' });
}

/** One session with a server. It opens at its first use, and is not reopened. */
export class Connection {
  readonly #client: Client;
  readonly #transport: HttpTransport | StdioClientTransport;
  #opening?: Promise<void>;
  /** The end of what a local server has written to stderr, which is where it says why it would not start. */
  stderr = '';
  isOpen = false;

  /** `values` are the headers or the environment. */
  constructor(options: McpServerOptions, values: Values, directory: string) {
    if (options.url === undefined) {
      this.#transport = stdioTransport(options, values, directory);
      this.#transport.stderr?.on('data', (chunk) => {
        this.stderr = `${this.stderr}${chunk}`.slice(-STDERR_CHARACTERS);
      });
    } else {
      this.#transport = new HttpTransport(new URL(options.url), { requestInit: { headers: withoutUndefined(values) } });
    }
    // Asking a local server for its protocol version would start it twice.
    const mode = options.url === undefined ? 'legacy' : 'auto';
    this.#client = new Client(
      { name: 'steadyhand', version },
      { versionNegotiation: { mode }, listMaxPages: MAX_PAGES },
    );
  }

  /** Every page of the server's tools, as they are now. The signal does not stop a slow start. */
  async list(signal: AbortSignal): Promise<RemoteTool[]> {
    this.#opening ??= this.#client.connect(this.#transport);
    await untilAborted(signal, this.#opening);
    this.isOpen = true;
    return (await this.#client.listTools(undefined, { cacheMode: 'bypass', signal, timeout: NO_TIMEOUT })).tools;
  }

  call({ name, inputSchema }: RemoteTool, params: Omit<CallToolRequest['params'], 'name'>, signal: AbortSignal) {
    // With no output schema to hold it to, a call that worked cannot look failed because of its result.
    const options = { toolDefinition: { name, inputSchema }, signal, timeout: NO_TIMEOUT };
    return this.#client.callTool({ ...params, name }, options) as Promise<CallToolResult>;
  }

  /** Never throws. */
  async close(): Promise<void> {
    if (this.#transport instanceof HttpTransport) {
      const ending = this.#transport.terminateSession().catch(() => undefined);
      await Promise.race([ending, sleep(END_SESSION_MS, undefined, { ref: false })]);
    }
    await this.#transport.close().catch(() => undefined);
  }
}

/** Stops waiting when the signal aborts. */
export function untilAborted<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
