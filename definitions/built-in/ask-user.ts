import type { Duration } from '@temporalio/common';
import { z } from 'zod';
import { isRecord } from '../../contract/content.ts';
import { SIZES } from '../../contract/sizes.ts';
import { Checks } from '../checks.ts';
import { type Answering, defineTool, type Tool } from '../tool.ts';
import { waitFor, waitMs } from '../wait-for.ts';
import { type BuiltInOptions, checkBuiltIn } from './options.ts';

const inputSchema = z.object({
  question: z.string().trim().min(1).max(2_000).describe('One question, as the user will read it.'),
  choices: z
    .array(z.string().trim().min(1).max(200))
    .min(2)
    .max(20)
    .optional()
    .describe('The answers to pick from. Leave this out if the user may answer in their own words.'),
});

const plain = (text: string): string => text.normalize('NFKC').trim().replace(/\s+/g, ' ').toLowerCase();

const check: Answering['check'] = async (result, input) => {
  const { choices } = input as z.output<typeof inputSchema>;
  const given = isRecord(result) ? result.answer : result;
  const answer = typeof given === 'string' || typeof given === 'number' ? String(given).trim() : '';
  if (answer === '' || answer.length > SIZES.newsCharacters)
    return { problem: `The answer must be text of 1 to ${SIZES.newsCharacters} characters.` };
  if (!choices) return { value: answer, typedByUser: true };
  const value = choices.find((one) => one === answer) ?? choices.find((one) => plain(one) === plain(answer));
  return value
    ? { value }
    : { problem: `The answer must be one of: ${choices.map((one) => JSON.stringify(one)).join(', ')}.` };
};

/** The tool `ask_user`. Its call waits until the user answers, for 7 days unless `expiresIn` says otherwise. */
export function askUser<const Name extends string = 'ask_user'>(
  options?: BuiltInOptions<Name> & { expiresIn?: Duration },
): Tool<NoInfer<Name>, z.input<typeof inputSchema>>;
export function askUser(options: BuiltInOptions & { expiresIn?: Duration } = {}): Tool {
  const checks = new Checks('askUser()');
  checkBuiltIn(checks, options, ['expiresIn']);
  const { name = 'ask_user', description, availableTo } = options;
  const expiresIn = waitMs(checks, 'expiresIn', options.expiresIn);
  const tool = defineTool({
    name,
    description:
      description ??
      'Asks the user one question, and returns their answer. Use it when you cannot go on without a fact or a choice that only the user has. Do not use it to have an action confirmed: approvals do that.',
    inputSchema,
    effect: 'read',
    availableTo,
    run: () => waitFor({ expiresIn }),
  });
  return { ...tool, builtIn: 'question', answering: { kind: 'question', check } };
}
