import type { Duration } from '@temporalio/common';
import { z } from 'zod';
import { staffOf } from '../../contract/requests.ts';
import type { Staff } from '../../contract/waking.ts';
import { Checks } from '../checks.ts';
import { defineTool, type Tool } from '../tool.ts';
import { instruct, waitMs } from '../wait-for.ts';
import { type BuiltInOptions, checkBuiltIn } from './options.ts';

const inputSchema = z.object({
  reason: z.string().trim().min(1).max(2_000).describe('For staff: what the user needs, and what has been tried.'),
});

export interface HandOffOptions<Name extends string = string> extends BuiltInOptions<Name> {
  to: Staff;
  /** After so long without a message from staff, the agent has the conversation again. Default: 7 days. */
  expiresIn?: Duration;
}

/** The tool `hand_off`, with which the model gives the conversation to staff. */
export function handOff<const Name extends string = 'hand_off'>(
  options: HandOffOptions<Name>,
): Tool<NoInfer<Name>, z.input<typeof inputSchema>>;
export function handOff(options: HandOffOptions): Tool {
  const checks: Checks = new Checks('handOff()');
  checkBuiltIn(checks, options, ['to', 'expiresIn']);
  const { name = 'hand_off', description, availableTo } = options;
  checks.keys(options.to, ['role', 'tenant'], 'to');
  const to = staffOf(options.to) ?? checks.fail('has an invalid to. Name the staff: { role: "support" }.');
  const expiresInMs = waitMs(checks, 'expiresIn', options.expiresIn);
  const tool = defineTool({
    name,
    description:
      description ??
      'Hands this conversation to a member of staff, who answers the user from then on. Use it when the user asks for a person, or needs something that your tools cannot do. Returns once staff have been asked.',
    inputSchema,
    effect: 'read',
    availableTo,
    run: ({ reason }) => instruct({ type: 'hand_off', to, reason, expiresInMs }),
  });
  return { ...tool, builtIn: 'hand_off' };
}
