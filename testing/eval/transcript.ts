import type { Conversation } from '../../client/conversation.ts';
import { blocksOf, type Content, textOf } from '../../contract/content.ts';
import { cut } from '../../contract/sizes.ts';
import type { RecordedStep } from '../replay/format.ts';
import { withoutGuardedMessages } from '../replay/recorded-guards.ts';
import { StepReader } from '../replay/recording.ts';
import { maskSecrets } from '../replay/secrets.ts';

const LINE_CHARACTERS = 4_000;

const callsIn = (step: RecordedStep) =>
  step.type === 'reply' ? blocksOf(step.content).filter(({ type }) => type === 'tool_use') : [];

const words = (content: Content): string => textOf(content).trim() || '(no text)';

function linesOf(step: RecordedStep): string[] {
  const rule = 'rule' in step && step.rule ? ` (${[step.rule.kind, step.rule.name].join(' ').trim()})` : '';
  switch (step.type) {
    case 'message':
      return [`user: ${words(step.content)}`];
    case 'guarded':
      return [`message ${step.content === undefined ? 'blocked' : 'changed'}${rule}`];
    case 'told':
      return [`event: ${step.text}`];
    case 'reply':
      return [
        ...(textOf(step.content).trim() ? [`agent${rule}: ${words(step.content)}`] : []),
        ...callsIn(step).map(({ name, input }) => `call: ${name} ${JSON.stringify(input)}`),
      ];
    case 'decision':
      return [`${step.verdict}: ${step.tool}, by ${step.approver.id}`];
    case 'waiting':
      return [`waiting: ${step.tool}`];
    case 'result':
      return [`result: ${step.tool} ${step.outcome}${rule}: ${words(step.content)}`];
    case 'handed_off':
      return [`handed off to ${step.to.role}`];
    case 'end':
      return step.status === 'answered' ? [] : [`turn ended: ${step.status}${rule}`];
    default:
      return [];
  }
}

/** What happened, for a person to read. Secrets are masked as in a recording, because reports end up in CI logs. */
export async function readTranscript(conversation: Conversation): Promise<{ transcript: string[]; rounds: number }> {
  const reader = new StepReader();
  await reader.catchUp(conversation);
  const steps = maskSecrets(withoutGuardedMessages(reader.steps), reader.requested);
  return {
    transcript: steps.flatMap(linesOf).map((line) => cut(line, LINE_CHARACTERS)),
    rounds: steps.filter((step) => callsIn(step).length > 0).length,
  };
}
