import type { Approver } from '../../contract/user.ts';
import { SHOWN_USER_HEADER, shownUser } from '../auth/shown-user.ts';
import type { Labels } from './branding.ts';

export interface Me extends Labels {
  user: Approver;
  agents: string[];
  operator: boolean;
  temporalUiUrl?: string;
  hasRecord?: boolean;
}

interface ProblemBody {
  detail?: string;
  title?: string;
  code?: string;
  noWorker?: boolean;
}

/** A request that failed. `status` is 0 if no answer came. */
export class ApiError extends Error {
  readonly status: number;
  readonly retryAfterMs: number;
  readonly code?: string;
  readonly noWorker?: boolean;

  constructor(status: number, message: string, retryAfterMs = 0, { code, noWorker }: ProblemBody = {}) {
    super(message);
    this.status = status;
    this.retryAfterMs = retryAfterMs;
    this.code = code;
    this.noWorker = noWorker;
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]): boolean =>
  error instanceof ApiError && statuses.includes(error.status);

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Kept per tab and page, so that one browser can be the customer in the chat and an approver in the inbox. */
const tokenKey = `steadyhand:development:${location.pathname}`;
let developmentToken: string | null = null;

export function restoreDevelopmentToken(): void {
  developmentToken = sessionStorage.getItem(tokenKey);
}

export function setDevelopmentToken(token: string | null): void {
  developmentToken = token;
  if (token === null) sessionStorage.removeItem(tokenKey);
  else sessionStorage.setItem(tokenKey, token);
}

/** `other_user`: the browser is now signed in as someone other than the page shows. */
type SessionState = 'live' | 'ended' | 'other_user';

/** Says `change` whenever its state changes. Once `user` is set, the server takes no request as anyone else. */
export const session: EventTarget & { state: SessionState; user?: Approver } = Object.assign(new EventTarget(), {
  state: 'live' as const,
});

function noteSession(state: SessionState): void {
  if (session.state === state || session.state === 'other_user') return;
  session.state = state;
  session.dispatchEvent(new Event('change'));
}

const TIMEOUT_MS = 30_000;

export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const headers = new Headers(init.headers);
  if (developmentToken) headers.set('authorization', `Bearer ${developmentToken}`);
  if (session.user) headers.set(SHOWN_USER_HEADER, shownUser(session.user));
  const response = await fetch(path, {
    signal: AbortSignal.timeout(TIMEOUT_MS),
    ...init,
    headers,
    cache: 'no-store',
    redirect: 'manual',
  }).catch(() => {
    throw new ApiError(0, 'The server cannot be reached.');
  });
  // An authenticating proxy answers with a redirect once its session has ended.
  if (response.status === 401 || response.type === 'opaqueredirect') {
    noteSession('ended');
    throw new ApiError(401, 'You are not signed in.');
  }
  if (response.ok) {
    noteSession('live');
    return response;
  }
  const problem: ProblemBody = await response.json().catch(() => ({}));
  if (problem.code === 'other_user') noteSession('other_user');
  throw new ApiError(
    response.status,
    problem.detail ?? problem.title ?? `The server answered ${response.status}.`,
    Number(response.headers.get('retry-after')) * 1000 || 0,
    problem,
  );
}

export const get = async <Body>(path: string): Promise<Body> => (await request(path)).json();

/** Gives undefined for what does not exist, or is not the caller's to see. */
export const getIfThere = <Body>(path: string): Promise<Body | undefined> =>
  get<Body>(path).catch((error) => (hasStatus(error, 403, 404) ? undefined : Promise.reject(error)));

export async function post<Body>(path: string, body: object = {}, headers: Record<string, string> = {}): Promise<Body> {
  const response = await request(path, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: JSON.stringify(body),
  });
  return JSON.parse((await response.text()) || '{}');
}

/** A template tag that percent-encodes what is put into a path. */
export const route = (parts: TemplateStringsArray, ...values: string[]): string =>
  String.raw(parts, ...values.map(encodeURIComponent));

/** `crypto.randomUUID` is missing from pages served over plain HTTP. */
export const randomId = (): string => crypto.getRandomValues(new Uint32Array(4)).join('-');

export interface Listing<Item> {
  items: Item[];
  more: boolean;
}

/** The first `pages` pages of a list. */
export async function list<Item>(path: string, field: string, pages: number): Promise<Listing<Item>> {
  const items: Item[] = [];
  let [cursor, left] = ['', pages];
  do {
    const page = await get<Record<string, Item[]> & { nextCursor?: string }>(path + route`?cursor=${cursor}`);
    items.push(...(page[field] ?? []));
    cursor = page.nextCursor ?? '';
  } while (cursor && --left > 0);
  return { items, more: !!cursor };
}
