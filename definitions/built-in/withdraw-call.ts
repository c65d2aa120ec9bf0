import { z } from 'zod';
import { Checks } from '../checks.ts';
import { defineTool, type Tool } from '../tool.ts';
import { instruct } from '../wait-for.ts';
import { type BuiltInOptions, checkBuiltIn } from './options.ts';

const inputSchema = z.object({ callId: z.string().trim().min(1).max(200).describe('The id of your earlier call.') });

/** The tool `withdraw_call`, with which the model takes back a call that still waits, or a follow-up. */
export function withdrawCall<const Name extends string = 'withdraw_call'>(
  options?: BuiltInOptions<Name>,
): Tool<NoInfer<Name>, z.input<typeof inputSchema>>;
export function withdrawCall(options: BuiltInOptions = {}): Tool {
  checkBuiltIn(new Checks('withdrawCall()'), options);
  const { name = 'withdraw_call', description, availableTo } = options;
  const tool = defineTool({
    name,
    description:
      description ??
      'Withdraws an earlier call of yours that still waits for approval or goes on in the background, or cancels a follow-up. Use it when the user no longer wants that. It cannot undo a call that has run. Returns whether the call was withdrawn.',
    inputSchema,
    effect: 'read',
    availableTo,
    run: ({ callId }) => instruct({ type: 'withdraw', callId }),
  });
  return { ...tool, builtIn: 'withdraw' };
}
