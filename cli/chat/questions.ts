import type { Client } from '../../client/connect.ts';
import type { Approver } from '../../contract/user.ts';
import { questionOf, type WaitingCall } from '../../contract/waiting.ts';
import { CommandError, EXIT } from '../failure.ts';
import { indented, terminalLine } from '../terminal-text.ts';

export function describeQuestion(call: WaitingCall): string {
  const { question, choices = [] } = questionOf(call);
  const numbered = choices.map((choice, index) => `  ${index + 1}. ${terminalLine(choice)}`);
  return [indented('? ', question), ...numbered].join('\n');
}

export const unanswered = (why: string): CommandError =>
  new CommandError('unconfirmed', `The question still waits for an answer. ${why}`, EXIT.unconfirmed);

/** Takes a choice's number too, unless that is itself a choice. Resolves to why the answer was refused, if it was. */
export async function answerQuestion(
  client: Client,
  call: WaitingCall,
  { line, by }: { line: string; by: Approver },
): Promise<string | undefined> {
  const { choices = [] } = questionOf(call);
  const number = choices.includes(line) ? undefined : /^(\d+)\.?$/.exec(line)?.[1];
  const result = choices[Number(number) - 1] ?? line;
  const { status, detail } = await client.calls.complete(call.completionId, { result, by });
  return status === 'invalid' ? detail : undefined;
}
