import { isDeepStrictEqual } from 'node:util';
import { cut } from '../../contract/sizes.ts';
import type { RecordedStep } from './format.ts';
import { wasPaused } from './recorded-policy.ts';

const SHOWN = 300;

/** Parallel calls finish in any order, so steps are matched by what they are about and not by position. */
export function stepsByKey(steps: readonly RecordedStep[]): Map<string, RecordedStep> {
  const counts = new Map<string, number>();
  return new Map(
    steps.map((step) => {
      const about = JSON.stringify([step.type, step.turnId, 'callId' in step && step.callId]);
      counts.set(about, (counts.get(about) ?? 0) + 1);
      return [`${about}${counts.get(about)}`, step];
    }),
  );
}

function summary(step: RecordedStep | undefined): string {
  const json = (value: unknown) => JSON.stringify(value) ?? '';
  const rule = step && 'rule' in step && step.rule ? ` by the rule ${json(step.rule)}` : '';
  switch (step?.type) {
    case undefined:
      return 'nothing more';
    case 'guarded':
      return `the message is ${step.content === undefined ? 'blocked' : `replaced with ${json(step.content)}`}${rule}`;
    case 'approval':
      return `${step.tool} ${json(step.input)} waits for approval by ${json(step.needs)}`;
    case 'result':
      return `${step.tool} ${json(step.input)} ends as ${step.outcome}${rule}: ${typeof step.content === 'string' ? step.content : json(step.content)}`;
    case 'decision':
      return `${step.approver.id} decides to ${step.verdict} ${step.tool}`;
    case 'waiting':
      return `${step.tool} ${json(step.input)} waits for its completion${step.background ? ' in the background' : ''}`;
    case 'withdrawal':
      return `the user withdraws ${step.tool}`;
    case 'joined':
      return 'the message joins the turn under way';
    case 'told':
      return `the model is told ${json(step.text)}`;
    case 'handed_off':
      return `the ${step.by} hands the conversation to ${json(step.to)}`;
    case 'staff_message':
      return `${step.by.id} writes ${json(step.text)}`;
    case 'handed_back':
      return 'the conversation is handed back';
    case 'end':
      return `the turn ends as ${step.status}${rule} ${json(step.output)}`.trim();
    default:
      return `the ${step?.type} ${json(step?.content)}${rule && `, changed${rule}`}`;
  }
}

/** Shows the two sides from a little before the place where they part. */
export function describeDifference(recorded: RecordedStep | undefined, now: RecordedStep | string | undefined): string {
  const [before, after] = [summary(recorded), typeof now === 'string' ? now : summary(now)];
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  const from = same > SHOWN - 80 ? same - 80 : 0;
  const shown = (text: string) => `${from > 0 ? `${cut(text, 80)} … ` : ''}${cut(text.slice(from), SHOWN)}`;
  return `  recorded: ${shown(before)}\n  now:      ${shown(after)}`;
}

export type Normalize = (result: string, tool: string) => string;

/** What must stay the same in a step. The runtime's own sentences, such as a denial's, are free to change. */
function comparedFields(step: RecordedStep, normalize: Normalize): unknown {
  if (step.type === 'approval') return [step.input, step.needs];
  if (step.type === 'waiting') return [step.input, step.background];
  if (step.type === 'handed_off') return [step.to, step.by];
  if (step.type === 'end') return [step.status, step.output];
  if (step.type === 'guarded') return step.content ?? null;
  if (step.type === 'reply') return step.rule !== undefined;
  if (step.type !== 'result') return null;
  const { tool, input, outcome, content } = step;
  if (outcome !== 'ok' && outcome !== 'error') return outcome === 'expired' ? 'denied' : outcome;
  return [input, outcome, normalize(typeof content === 'string' ? content : JSON.stringify(content), tool)];
}

const ruleOf = (step: RecordedStep) => ('rule' in step ? step.rule : undefined);

/** Release 1 recorded no rules, and a check that could not be run has no name. */
function hasSameRule(recorded: RecordedStep, now: RecordedStep): boolean {
  const [before, after] = [ruleOf(recorded), ruleOf(now)];
  return !before || (before.kind === after?.kind && (before.name ?? after.name) === after.name);
}

export function isSameStep(recorded: RecordedStep, now: RecordedStep, normalize: Normalize): boolean {
  // A replay has no pauses and no dollar limits, and makes these end in other ways.
  if (wasPaused(recorded)) return now.type === 'result' && now.rule !== undefined && now.outcome !== 'ok';
  if (recorded.type === 'end' && recorded.rule?.kind === 'budget') return now.type === 'end' && now.status === 'failed';
  if (recorded.type === 'result' && recorded.wait === 'expired') return now.type === 'result' && now.outcome !== 'ok';
  if (!hasSameRule(recorded, now)) return false;
  const [before, after] = [recorded, now].map((step) => JSON.parse(JSON.stringify(comparedFields(step, normalize))));
  return isDeepStrictEqual(before, after);
}
