// A log holds only what guards left of a text. So a replay sends a stand-in, for which the guard gives its recorded verdict.
import { type Block, blocksOf, type Content } from '../../contract/content.ts';
import type { Guard, TextVerdict } from '../../definitions/guard.ts';
import type { RecordedStep, StepOf } from './format.ts';

export const standInFor = (step: RecordedStep): string =>
  `[guarded ${step.type} ${'callId' in step ? step.callId : step.turnId}${step.type === 'reply' ? ` ${step.number}` : ''}]`;

const isText = ({ type }: Block): boolean => type === 'text';

/** As a guard is shown it. */
const guardedText = (content: Content): string =>
  blocksOf(content)
    .filter(isText)
    .map(({ text }) => String(text))
    .join('\n');

/** The content with the step's stand-in where its text is. */
export function withStandIn(step: RecordedStep, content: Content = ''): Content {
  if (typeof content === 'string') return standInFor(step);
  const first = Math.max(0, content.findIndex(isText));
  const rest = content.slice(first).filter((block) => !isText(block));
  return [...content.slice(0, first), { type: 'text', text: standInFor(step) }, ...rest];
}

/** A message that a guard replaced or blocked may hold just what the guard is there to keep out. */
export const withoutGuardedMessages = (steps: RecordedStep[]): RecordedStep[] =>
  steps.map((step) => {
    const verdict = steps.filter((one) => one.type === 'guarded').find(({ turnId }) => turnId === step.turnId);
    return step.type === 'message' && verdict ? { ...step, content: withStandIn(verdict, verdict.content) } : step;
  });

export const endOf = (steps: RecordedStep[], turnId: string | undefined): StepOf<'end'> | undefined =>
  steps.filter((step) => step.type === 'end').find((step) => step.turnId === turnId);

function verdictOf(step: RecordedStep, steps: RecordedStep[]): TextVerdict {
  const content = 'content' in step ? step.content : undefined;
  return content === undefined ? { block: endOf(steps, step.turnId)?.text ?? '' } : { replace: guardedText(content) };
}

/** The guards, made to answer stand-ins as recorded. They judge every other text, and every call, as they are now. */
export function withRecordedVerdicts(guards: readonly Guard[], steps: RecordedStep[]): Guard[] {
  const recorded = new Map(
    steps.flatMap((step) =>
      'rule' in step && step.rule?.kind === 'guard'
        ? [[standInFor(step), { name: step.rule.name, verdict: verdictOf(step, steps) }]]
        : [],
    ),
  );
  return guards.map((guard, index) => {
    // The recorded text is what the last guard made of it, and a withheld result was shown to no later one.
    const isLeftByEarlier = (text: string) =>
      [...recorded.values()].some(
        ({ name, verdict }) =>
          'replace' in verdict && verdict.replace === text && guards.slice(0, index).some((one) => one.name === name),
      );
    const serve = <Subject extends { text: string }, Verdict>(check: ((subject: Subject) => Verdict) | undefined) =>
      check &&
      ((subject: Subject) => {
        const found = recorded.get(subject.text);
        if (found) return (found.name ?? guard.name) === guard.name ? found.verdict : undefined;
        return isLeftByEarlier(subject.text) ? undefined : check(subject);
      });
    return { ...guard, message: serve(guard.message), result: serve(guard.result), answer: serve(guard.answer) };
  });
}
