import type { Config } from '../../definitions/config.ts';
import type { Credentials } from '../../definitions/tool-context.ts';
import { digest } from '../json.ts';

type Resolver = NonNullable<Config['credentials']>;
type Request = Parameters<Resolver>[0];

/** One run of the resolver. Its answer can depend only on the user, and on what else it has read of its request. */
class Resolution {
  readonly result: Promise<Credentials>;
  readonly #controller = new AbortController();
  readonly #request: Request;
  #readTool = false;
  #readToken = false;
  #waiting = 0;

  constructor(resolver: Resolver, request: Request) {
    this.#request = request;
    const self = this;
    const watched: Request = {
      user: request.user,
      signal: this.#controller.signal,
      get tool() {
        self.#readTool = true;
        return request.tool;
      },
      token() {
        self.#readToken = true;
        return request.token();
      },
    };
    this.result = (async () => resolver(watched))();
  }

  mayServe({ tool }: Request): boolean {
    return !this.#readTool || tool === this.#request.tool;
  }

  /** Resolves when the run has ended. The resolver's signal aborts only when every caller has given up. */
  async wait({ signal }: Request): Promise<void> {
    const leave = () => --this.#waiting === 0 && this.#controller.abort(signal.reason);
    this.#waiting++;
    if (signal.aborted) leave();
    else signal.addEventListener('abort', leave, { once: true });
    await this.result.catch(() => undefined);
    signal.removeEventListener('abort', leave);
  }

  /** Whether the finished run read nothing that differs for this request. */
  async answers(request: Request): Promise<boolean> {
    if (!this.mayServe(request)) return false;
    if (!this.#readToken) return true;
    const [theirs, ours] = await Promise.all([this.#request, request].map(({ token }) => token().catch(() => null)));
    return theirs === ours;
  }
}

/** Lets calls that overlap share one run of the resolver, as a refresh token may work only once. Nothing is kept. */
export function shareResolver(resolver: Resolver): (request: Request) => Promise<Credentials> {
  const underWay = new Map<Resolution, string>();
  return async (request) => {
    request.signal.throwIfAborted();
    const user = digest(request.user);
    for (const [other, itsUser] of underWay) {
      if (itsUser !== user || !other.mayServe(request)) continue;
      await other.wait(request);
      if (await other.answers(request)) return other.result;
      request.signal.throwIfAborted();
    }
    const own = new Resolution(resolver, request);
    const forget = () => underWay.delete(own);
    underWay.set(own, user);
    // A run whose first caller has given up takes no more, or overlapping retries could wait on a hung one for ever.
    request.signal.addEventListener('abort', forget, { once: true });
    await own.wait(request);
    forget();
    return own.result;
  };
}
