import { type Duration, msToNumber } from '@temporalio/common';
import { z } from 'zod';
import { instantOf } from '../../contract/requests.ts';
import { say } from '../../contract/sentences.ts';
import { SIZES } from '../../contract/sizes.ts';
import { Checks } from '../checks.ts';
import { defineTool, type Tool } from '../tool.ts';
import { ToolError } from '../tool-error.ts';
import { instruct, waitMs } from '../wait-for.ts';
import { type BuiltInOptions, checkBuiltIn } from './options.ts';

const inputSchema = z.object({
  at: z
    .string()
    .max(100)
    .describe('When: a time with its offset, such as "2027-03-01T09:00:00+01:00", or a delay, such as "2 days".'),
  note: z.string().trim().min(1).max(2_000).describe('What to do then. You will read this, and the user will not.'),
});

/** Epoch milliseconds, or NaN. A delay needs its unit. */
function timeOf(text: string, now: number): number {
  const delay = /^(?:in )?([\d.]+ ?[a-z]+)$/.exec(text.trim().toLowerCase())?.[1];
  try {
    return delay ? now + Math.round(msToNumber(delay as Duration)) : instantOf(text);
  } catch {
    return Number.NaN;
  }
}

export interface FollowUpOptions<Name extends string = string> extends BuiltInOptions<Name> {
  /** How far ahead. Default: 30 days. */
  within?: Duration;
  /** How many may be open, and how many may be set before the user speaks again. Default: 10. */
  max?: number;
}

/** The tool `schedule_follow_up`, with which the model wakes itself later. */
export function followUp<const Name extends string = 'schedule_follow_up'>(
  options?: FollowUpOptions<Name>,
): Tool<NoInfer<Name>, z.input<typeof inputSchema>>;
export function followUp(options: FollowUpOptions = {}): Tool {
  const checks = new Checks('followUp()');
  checkBuiltIn(checks, options, ['within', 'max']);
  const { name = 'schedule_follow_up', description, availableTo, within = '30 days' } = options;
  const [withinMs, max] = [waitMs(checks, 'within', within), checks.count('max', options.max ?? 10)];
  if (max > SIZES.scheduled) checks.fail(`has an invalid max. Use at most ${SIZES.scheduled}.`);
  const tool = defineTool({
    name,
    description:
      description ??
      'Wakes you at a later time with a note of your own, so that you can remind the user or look at something again. Use it when you promise to get back to them. Returns the time that was set.',
    inputSchema,
    effect: 'read',
    availableTo,
    run({ at: asked, note }) {
      const now = Date.now();
      const at = timeOf(asked, now);
      if (at > now && at <= now + withinMs) return instruct({ type: 'follow_up', at, note, max });
      throw new ToolError(say.badFollowUpTime(new Date(now).toISOString(), new Date(now + withinMs).toISOString()));
    },
  });
  return { ...tool, builtIn: 'follow_up' };
}
