import { AsyncResource } from 'node:async_hooks';
import { activityInfo, Context, cancellationDetails, cancellationSignal, log } from '@temporalio/activity';
import type { AttemptInput, GuardedResult } from '../../contract/activities.ts';
import { type Content, textOf } from '../../contract/content.ts';
import { SIGNALS } from '../../contract/names.ts';
import type { PolicyRule } from '../../contract/policy.ts';
import { say } from '../../contract/sentences.ts';
import { cut, SIZES } from '../../contract/sizes.ts';
import { completionIdOf } from '../../contract/waiting.ts';
import type { Tool } from '../../definitions/tool.ts';
import type { ToolContext } from '../../definitions/tool-context.ts';
import { ToolError } from '../../definitions/tool-error.ts';
import { holdContent } from '../../temporal/attachments.ts';
import { request } from '../../temporal/queries.ts';
import { openToken } from '../../temporal/sealed-token.ts';
import { within } from '../hook-timeout.ts';
import { currentRun, type Host, temporalOf } from '../host.ts';
import { asUuid, digest } from '../json.ts';
import { guardResult, guardsOf } from '../policy/guards.ts';
import { Scrubber, stringsIn } from '../scrubbing.ts';
import { warnIfLoopBlocks } from './blocked-loop.ts';
import { ProgressReporter } from './progress.ts';
import { toContent } from './result.ts';
import { reportStrayErrorsTo } from './stray-errors.ts';

const ERROR_CHARACTERS = 4_000;

export class SignInRequired extends ToolError {
  constructor() {
    super(say.signInAgain);
  }
}

/** Aborts at the timeout and on cancellation. A worker that shuts down lets a write finish. */
function attemptSignal(tool: Tool, timeoutMs: number): { signal: AbortSignal; release(): void } {
  const controller = new AbortController();
  const timeout = () => controller.abort(new DOMException('The attempt timed out.', 'TimeoutError'));
  const timer = setTimeout(timeout, Math.min(timeoutMs, 2 ** 31 - 1));
  const cancellation = cancellationSignal();
  const cancel = AsyncResource.bind(() => {
    if (tool.effect === 'read' || !cancellationDetails()?.workerShutdown) controller.abort(cancellation.reason);
  });
  if (cancellation.aborted) cancel();
  else cancellation.addEventListener('abort', cancel, { once: true });
  return { signal: controller.signal, release: () => clearTimeout(timer) };
}

/** A second fetch could fail between two steps of a write, and that failure promises that nothing has changed. */
function memoize<T>(fetch: () => Promise<T>): () => Promise<T> {
  let fetched: Promise<T> | undefined;
  return () => {
    fetched ??= fetch();
    return fetched;
  };
}

/** One use of a tool's own code (`run`, `terms`, `reconcile`, `cancel` or `describe`), with the scrubbing and guarding of what it returns or throws. */
export class ToolSession {
  readonly scrubber: Scrubber;
  readonly #host: Host;
  readonly #tool: Tool;
  readonly #call: AttemptInput;

  constructor(host: Host, tool: Tool, call: AttemptInput) {
    this.#host = host;
    this.#tool = tool;
    this.#call = call;
    this.scrubber = Scrubber.for(tool, call.input);
  }

  get attempt(): number {
    return this.#call.attempt ?? activityInfo().attempt;
  }

  async use<T>(
    work: (context: ToolContext) => T | Promise<T>,
    timeoutMs = activityInfo().startToCloseTimeoutMs,
  ): Promise<T> {
    const { user, callId, plan, seed } = this.#call;
    const { signal, release } = attemptSignal(this.#tool, timeoutMs);
    const completionId = completionIdOf(currentRun().id, this.#call);
    let reporter: ProgressReporter | undefined;
    // A tool may report from a callback, outside the activity's context.
    const progress = AsyncResource.bind((text: string) => {
      reporter ??= new ProgressReporter((latest) => this.#sendProgress(completionId, latest));
      reporter.report(String(text));
    });
    const context: ToolContext = {
      user,
      conversationId: currentRun().id,
      callId,
      attempt: this.attempt,
      idempotencyKey: plan.idempotencyKey ?? asUuid(digest(seed, callId)),
      completionId,
      progress,
      signal,
      ...(plan.terms && { terms: plan.terms.value }),
      token: memoize(async () => this.#token()),
      credentials: memoize(() => this.#credentials(context)),
    };
    const { name } = this.#tool;
    const { log: logger } = Context.current();
    reportStrayErrorsTo((what, error) => this.logError(`The tool "${name}" ${what}`, error));
    return warnIfLoopBlocks(name, logger.warn.bind(logger), () => within(signal, () => work(context))).finally(() => {
      release();
      return reporter?.end();
    });
  }

  /** Never throws: a call that ran must not look failed because of its result. */
  async keep(result: unknown): Promise<GuardedResult> {
    try {
      const { content, rule } = await this.#guard(toContent(result, this.#tool, this.scrubber));
      return { content: await holdContent(temporalOf(this.#host), currentRun().id, content), rule };
    } catch (error) {
      this.logError('A result could not be kept', error);
      return { content: say.unshowableResult(this.#tool.name) };
    }
  }

  /** What the model may read of a `ToolError`. */
  async errorText({ message }: ToolError): Promise<{ text: string; rule?: PolicyRule }> {
    const said = cut(this.scrubber.text(message).trim(), ERROR_CHARACTERS) || say.unexplainedNo(this.#tool.name);
    const { content, rule } = await this.#guard(said);
    return { text: cut(textOf(content), ERROR_CHARACTERS * 2), rule };
  }

  #guard(content: Content) {
    return guardResult(guardsOf(this.#host.catalog, this.#call), this.#call, content, this.scrubber);
  }

  logError(message: string, error: unknown): void {
    const { turnId, callId, tool } = this.#call;
    const ids = { conversationId: currentRun().id, turnId, callId, tool, attempt: this.attempt };
    log.error(message, { ...ids, error: this.scrubber.error(error) });
  }

  async #sendProgress(completionId: string, given: string): Promise<void> {
    const [temporal, { id }] = [temporalOf(this.#host), currentRun()];
    const text = cut(this.scrubber.forPeople(given), SIZES.progressCharacters);
    const send = () => temporal.client.workflow.getHandle(id).signal(SIGNALS.progress, { completionId, text });
    await request(temporal, id, send).catch((error: unknown) => this.logError('Progress could not be sent', error));
  }

  #token(): string {
    const { sealedToken, rootId = currentRun().id } = this.#call;
    let token: string | undefined;
    try {
      token = sealedToken && openToken(this.#host.settings.tokenKeys, rootId, sealedToken);
    } catch (error) {
      this.logError('The sign-in token could not be opened', error);
    }
    if (!token) throw new SignInRequired();
    this.scrubber.remember([token]);
    return token;
  }

  async #credentials({ user, token, signal }: ToolContext) {
    const { config } = this.#host;
    try {
      if (!config.credentials)
        throw new Error('The config has no credentials resolver. Add credentials({ user, tool }).');
      const credentials = await config.credentials({ user, tool: this.#tool.name, token, signal });
      const known = new Set([this.#tool.name, ...stringsIn(user)]);
      this.scrubber.remember(stringsIn(credentials).filter((value) => !known.has(value)));
      return credentials;
    } catch (error) {
      if (error instanceof ToolError) throw error;
      this.logError('The credentials resolver failed', error);
      throw new ToolError(say.noCredentials, { retry: true });
    }
  }
}
