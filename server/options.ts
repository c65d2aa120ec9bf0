import type { Client } from '../client/connect.ts';
import type { RecordStore } from '../contract/record.ts';
import type { Approver, User } from '../contract/user.ts';
import type { Agent } from '../definitions/agent.ts';
import type { SignIn } from './auth/sign-in.ts';
import { withSignOuts } from './auth/sign-outs.ts';
import { type Branding, checkBranding } from './branding.ts';
import { Checks } from './option-checks.ts';

/** Says who sent a request, or null if nobody can be shown to have. It must not read the body. */
export type Authenticate = (request: Request) => User | null | undefined | Promise<User | null | undefined>;

/** `never` names the tools whose arguments no rule reveals, and `asking` those that the user or their page answers. */
export type Reveal = NonNullable<Agent['reveal']> & { never?: string[]; asking?: string[] };

/** The arguments of the runtime's own tools hold a follow-up's note and a hand-off's reason. */
const revealOf = ({ reveal, tools }: Agent): Reveal => ({
  ...reveal,
  never: tools.flatMap((tool) => (tool.kind === 'tool' && tool.builtIn && !tool.answering ? [tool.name] : [])),
  asking: tools.flatMap((tool) => (tool.kind === 'tool' && tool.answering ? [tool.name] : [])),
});

/** The request that brings a user's message. `body` is all of its JSON, and is as little to be trusted as the message. */
interface MessageRequest {
  request: Request;
  body: Record<string, unknown>;
  user: User;
  agent: string;
  conversationId: string;
}

export interface ServerLimits {
  /** Default: 1 MB. */
  bodyBytes: number;
  /** The files of one message together. 0 refuses files. Default: 10 MB. */
  fileBytes: number;
  /** For each user: this many reads, and as many posts. Default: 600. */
  requestsPerMinute: number;
  /** Open event streams. Default: 100. */
  streamsPerUser: number;
  /** Open event streams of all users together. Default: 5,000. */
  streams: number;
}

interface RefusedDecision {
  at: string;
  /** As the caller gave it. */
  approvalId: string;
  approver: Approver;
  /** What the caller was answered. */
  status: number;
  code: string;
  /** The real reason, which the caller may not have been told. */
  reason: string;
}

/** One line of ASCII, so that a caller's text cannot forge a line or steer a terminal. */
function logRefusal(refusal: RefusedDecision): void {
  const line = JSON.stringify({ level: 'WARN', message: 'Decision refused', ...refusal });
  console.warn(line.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`));
}

/** What `createServer` takes. */
export interface ServerOptions {
  client: Client;
  /** The agents that front ends may talk to. One given by name reveals no arguments, results or thinking. */
  agents: readonly (string | Agent)[];
  /** Needed unless everyone comes through `signIn`. */
  authenticate?: Authenticate;
  /** Serve the inbox at `inbox` and the chat page at `chat`. Default: only with `signIn`. */
  pages?: boolean;
  /** The pages' product name and colour, and their words for tools and roles. */
  branding?: Branding;
  /** How people sign in to the pages. Leave it out behind a proxy that `authenticate` relies on. */
  signIn?: SignIn;
  /** The path that it is mounted under, if the host does not strip that from requests. */
  basePath?: string;
  /** Other sites whose pages may call it. `credentials` lets them send cookies. */
  cors?: { origins: readonly string[]; credentials?: boolean };
  /** Seals the caller's bearer token into the conversation, for `context.token()`. */
  forwardToken?: boolean;
  /** What the application knows of a message, such as the page it came from. The model reads it as the runtime's words. */
  messageContext?(message: MessageRequest): string | null | undefined | Promise<string | null | undefined>;
  /** Each process counts its own streams, and its own requests unless the client has a record in Postgres. */
  limits?: Partial<ServerLimits>;
  /** Who may see to their tenant's unknown writes, pauses, budgets and costs. Default: `operator`. */
  operatorRole?: string;
  /** Pages link to a conversation's workflow by appending its encoded id to this. */
  temporalUiUrl?: string;
  /** Told what lay behind each 500 and 503, which callers are not. Default: `console.error`. */
  onError?(error: unknown): void;
  /** Told of each signed-in user's decision that is refused. Default: a line of JSON on stderr. */
  onDecisionRefused?(refusal: RefusedDecision): unknown;
}

export interface ServerSettings extends Omit<ServerOptions, 'agents'> {
  authenticate: Authenticate;
  agents: ReadonlyMap<string, Reveal>;
  record?: RecordStore;
  basePath: string;
  limits: ServerLimits;
  operatorRole: string;
  onError(error: unknown): void;
  onDecisionRefused(refusal: RefusedDecision): unknown;
}

const OPTIONS = [
  ...['client', 'agents', 'authenticate', 'basePath', 'cors', 'forwardToken', 'limits', 'operatorRole'],
  ...['temporalUiUrl', 'onError', 'onDecisionRefused', 'pages', 'signIn', 'messageContext', 'branding'],
];

const LIMITS: ServerLimits = {
  bodyBytes: 1024 * 1024,
  fileBytes: 10 * 1024 * 1024,
  requestsPerMinute: 600,
  streamsPerUser: 100,
  streams: 5_000,
};

function checkCors(cors: NonNullable<ServerOptions['cors']>, checks: Checks): ServerOptions['cors'] {
  checks.keys(cors, ['origins', 'credentials'], 'cors');
  if (!Array.isArray(cors.origins)) checks.fail('needs cors.origins. Give a list, such as ["https://app.example"].');
  const origins = cors.origins.map((given) => {
    if (given === '*' && cors.credentials) checks.fail('cannot let every site send cookies. Name the cors.origins.');
    const origin = given === '*' ? given : URL.parse(given)?.origin;
    if (origin && origin !== 'null') return origin;
    return checks.fail(`has the invalid origin ${JSON.stringify(given)}. Write it like "https://app.example".`);
  });
  return { ...cors, origins };
}

export function toSettings(options: ServerOptions): ServerSettings {
  const checks: Checks = new Checks('The server');
  checks.keys(options, OPTIONS);
  const {
    client,
    agents,
    authenticate,
    signIn,
    pages = !!signIn,
    cors,
    limits = {},
    onError = console.error,
    onDecisionRefused = logRefusal,
  } = options;
  if (!client?.conversations) checks.fail('needs a client. Make one with `await connect()`.');
  if (signIn && (!signIn.offer || !pages)) checks.fail('has an invalid signIn. Use oidcSignIn(), and leave pages on.');
  if (typeof (authenticate ?? signIn?.authenticate) !== 'function') {
    checks.fail('needs authenticate. Use jwtAuthentication(), or a function from the request to its user.');
  }
  if (!Array.isArray(agents) || agents.some((agent) => typeof agent !== 'string' && agent?.kind !== 'agent')) {
    checks.fail('needs agents. List those that front ends may talk to, by name or as made by defineAgent.');
  }
  if (typeof onError !== 'function') checks.fail('has an invalid onError. Give a function.');
  if (typeof onDecisionRefused !== 'function') checks.fail('has an invalid onDecisionRefused. Give a function.');
  if (options.messageContext !== undefined && typeof options.messageContext !== 'function')
    checks.fail('has an invalid messageContext. Give a function.');
  checks.keys(limits, Object.keys(LIMITS), 'limits');
  const limit = (name: keyof ServerLimits) => {
    const value = limits[name] ?? LIMITS[name];
    return [name, name === 'fileBytes' && value === 0 ? 0 : checks.count(`limits.${name}`, value)];
  };
  const record = client.record?.store;
  const sessions = signIn && withSignOuts(signIn, record?.replicas, onError);
  return {
    ...options,
    record,
    pages,
    branding: options.branding === undefined ? undefined : checkBranding(options.branding, checks),
    signIn: sessions,
    authenticate: async (request) => (await sessions?.authenticate(request)) ?? authenticate?.(request),
    agents: new Map(agents.map((one) => (typeof one === 'string' ? [one.trim(), {}] : [one.name, revealOf(one)]))),
    basePath: (options.basePath ?? '').trim().replace(/^\/*/, '/').replace(/\/+$/, ''),
    cors: cors && checkCors(cors, checks),
    limits: Object.fromEntries((Object.keys(LIMITS) as (keyof ServerLimits)[]).map(limit)),
    operatorRole: options.operatorRole?.trim() || 'operator',
    onError,
    onDecisionRefused,
  };
}
