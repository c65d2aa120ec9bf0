// Terms, budgets and pauses hang on the world outside a conversation, so a replay takes them from the recording.
import { isDeepStrictEqual } from 'node:util';
import { textOf } from '../../contract/content.ts';
import type { Rule } from '../../definitions/approval-rule.ts';
import type { Budget, Spending } from '../../definitions/budget.ts';
import type { Tool } from '../../definitions/tool.ts';
import type { ToolContext } from '../../definitions/tool-context.ts';
import { ToolError } from '../../definitions/tool-error.ts';
import type { RecordedStep, Recording, StepOf } from './format.ts';
import { holdsMask } from './secrets.ts';

/** The terms of a call in a replay. Only they can tell `when` and `amount` which call is being judged. */
interface ServedTerms {
  callId: string;
  /** Absent if the tool has no terms, or the call was refused before they were logged. */
  recorded?: unknown;
}

type Stage = StepOf<'approval' | 'result'>;

const isStage = (step: RecordedStep): step is Stage => step.type === 'approval' || step.type === 'result';

export const wasPaused = (step: RecordedStep | undefined): boolean =>
  step?.type === 'result' && step.rule?.kind === 'pause';

export class RecordedPolicy {
  readonly #recording: Recording;
  readonly #played: ReadonlySet<RecordedStep>;
  readonly #budgets = new Map<Budget, Budget>();

  /** `played` gains each decision just before the replay sends it. */
  constructor(recording: Recording, played: ReadonlySet<RecordedStep>) {
    this.#recording = recording;
    this.#played = played;
  }

  #stepsOf(callId: string): RecordedStep[] {
    return this.#recording.steps.filter((step) => 'callId' in step && step.callId === callId);
  }

  /** Where the call goes after the decisions so far. */
  #nextStage(callId: string): Stage | undefined {
    const steps = this.#stepsOf(callId);
    return steps.slice(steps.findLastIndex((step) => this.#played.has(step)) + 1).find(isStage);
  }

  /** A refusal by `terms` stops the call at the same point as the pause did, and pauses nothing else. */
  #stopIfPaused({ callId }: ToolContext): void {
    if (wasPaused(this.#nextStage(callId))) throw new ToolError('Paused, as recorded.');
  }

  async #terms(context: ToolContext): Promise<ServedTerms> {
    const { callId, token } = context;
    this.#stopIfPaused(context);
    const next = this.#nextStage(callId);
    if (next?.type === 'result' && next.rule?.kind === 'terms') {
      if (next.outcome === 'sign_in_required') await token();
      throw new ToolError(textOf(next.content), { retry: next.outcome === 'unavailable' });
    }
    return { callId, recorded: next?.terms };
  }

  /** Without the terms that it would read, a rule applies if it did in the recording. */
  #when(tool: Tool, { need, when }: Rule): Rule['when'] {
    if (!when) return undefined;
    return (input, { user, terms }) => {
      const { callId, recorded } = terms as ServedTerms;
      if (!tool.terms) return when(input, { user });
      if (recorded !== undefined && !holdsMask(recorded)) return when(input, { user, terms: recorded });
      const next = this.#nextStage(callId);
      return next?.type === 'approval' && next.needs.some((one) => isDeepStrictEqual(one, need));
    };
  }

  /** A computed limit may ask a backend, and a replay is too quick for a window to move on. */
  #canAddUp({ limit, windowMs = Number.POSITIVE_INFINITY }: Budget): boolean {
    return typeof limit === 'number' && windowMs > (this.#recording.durationMs ?? 0);
  }

  /** What passed the budget in the recording passes it again, whatever had been spent. The rest is added up afresh. */
  #spending(tool: Tool, { budget, amount }: Spending<unknown>): Spending<unknown> {
    const addsUp = this.#canAddUp(budget);
    const own = this.#budgets.get(budget) ?? { ...budget, per: 'conversation', limit: addsUp ? budget.limit : 1 };
    this.#budgets.set(budget, own);
    return {
      budget: own,
      amount: (input, { user, terms }) => {
        const { callId, recorded } = terms as ServedTerms;
        const next = this.#nextStage(callId);
        // A call reserves before its terms are looked up again, so the next approval may be for other terms.
        const isAsked = next?.type === 'approval' && isDeepStrictEqual(next.terms, recorded);
        if (isAsked && next.budgets?.includes(budget.name)) return Number.MAX_SAFE_INTEGER;
        const rule = next?.type === 'result' ? next.rule : undefined;
        // An amount that is not finite is refused even where people could let a call past the limit.
        if (rule?.kind === 'budget' && (rule.name ?? budget.name) === budget.name) return Number.POSITIVE_INFINITY;
        const isKnown = !holdsMask([input, recorded]) && !(tool.terms && recorded === undefined);
        return addsUp && isKnown && rule?.kind !== 'budget' ? amount(input, { user, terms: recorded }) : 0;
      },
    };
  }

  #hasPausedCall({ name }: Tool): boolean {
    return this.#recording.steps.some((step) => wasPaused(step) && 'tool' in step && step.tool === name);
  }

  /** For a tool whose results are served. Its own `terms` is never called. */
  served(tool: Tool): Tool {
    if (!tool.terms && tool.spends.length === 0 && !this.#hasPausedCall(tool)) return tool;
    return {
      ...tool,
      terms: (_, context) => this.#terms(context),
      rules: tool.rules.map((rule) => ({ ...rule, when: this.#when(tool, rule) })),
      spends: tool.spends.map((spending) => this.#spending(tool, spending)),
    };
  }

  /** For a tool that really runs. A call that was paused still must not. */
  real(tool: Tool): Tool {
    if (!this.#hasPausedCall(tool)) return tool;
    return {
      ...tool,
      terms: (input, context) => {
        this.#stopIfPaused(context);
        return tool.terms?.(input, context);
      },
    };
  }
}
