import type { Context } from 'hono';
import type { SealedCookies } from './cookies.ts';

/** Where a sign-in was to lead. `isRetry` marks one that was begun again for having taken too long. */
interface Target {
  state: string;
  next: string;
  isRetry?: boolean;
}

const NAME = 'targets';
const KEPT_SECONDS = 24 * 60 * 60;
/** With its seal, this much fits in a cookie. */
const MAX_CHARACTERS = 2_500;

/** The targets of the latest sign-ins. They outlive their attempts, and share one cookie so that they cannot pile up. */
export class SignInTargets {
  readonly #cookies: SealedCookies;

  constructor(cookies: SealedCookies) {
    this.#cookies = cookies;
  }

  async add(context: Context, target: Target): Promise<void> {
    const targets = [...(await this.#read(context)).filter(({ next }) => next !== target.next), target];
    while (JSON.stringify(targets).length > MAX_CHARACTERS) targets.shift();
    await this.#write(context, targets);
  }

  async find(context: Context, state: string): Promise<Target | undefined> {
    return (await this.#read(context)).find((one) => one.state === state);
  }

  async remove(context: Context, state: string): Promise<void> {
    const others = (await this.#read(context)).filter((one) => one.state !== state);
    await this.#write(context, others);
  }

  async #read({ req }: Context): Promise<Target[]> {
    return (await this.#cookies.get<Target[]>(req.raw, NAME)) ?? [];
  }

  async #write(context: Context, targets: Target[]): Promise<void> {
    if (targets.length > 0) await this.#cookies.set(context, NAME, targets, KEPT_SECONDS);
    else this.#cookies.delete(context, NAME);
  }
}
