import type { MiddlewareHandler } from 'hono';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import { cut } from '../../contract/sizes.ts';
import type { User } from '../../contract/user.ts';
import type { ServerSettings } from '../options.ts';
import type { Authenticated } from './guards.ts';
import { toProblem } from './problem.ts';

const REPORTS_PER_MINUTE = 60;
const TEXT_CHARACTERS = 1_100;

/** Tells operators of refused decisions. A signal would do so too, but would let any stranger grow a history. */
export class RefusedDecisions {
  readonly #limiter = new RateLimiterMemory({ points: REPORTS_PER_MINUTE, duration: 60 });
  readonly #settings: ServerSettings;

  constructor(settings: ServerSettings) {
    this.#settings = settings;
  }

  /** Never throws. A failure of the server is no refusal, and goes to `onError` as usual. */
  async report({ id, tenant, roles }: User, approvalId: string, error: unknown): Promise<void> {
    const { status, code, reason } = toProblem(error);
    if (status >= 500) return;
    const { consumedPoints } = await this.#limiter.penalty(JSON.stringify([tenant, id]));
    if (consumedPoints > REPORTS_PER_MINUTE) return;
    const refusal = {
      at: new Date().toISOString(),
      approvalId: cut(approvalId, TEXT_CHARACTERS),
      approver: { id, tenant, roles },
      status,
      code,
      reason: cut(reason, TEXT_CHARACTERS),
    };
    // The answer does not wait for the application's log.
    void (async () => this.#settings.onDecisionRefused(refusal))().catch(this.#settings.onError);
  }

  /** For the decision route, ahead of the guards that can refuse a request. */
  readonly middleware: MiddlewareHandler<Authenticated> = async (context, next) => {
    const approvalId = context.req.param('id') ?? '';
    await next();
    if (context.error) await this.report(context.get('user'), approvalId, context.error);
  };
}
