import type { Outstanding } from '../../contract/log.ts';
import { cut } from '../../contract/sizes.ts';
import { FOLLOW_UP_PREFIX } from '../../contract/waking.ts';
import { maskedArguments } from './approvals.ts';
import type { State } from './state.ts';

const EXCERPT_CHARACTERS = 300;
const ALL_EXCERPTS_CHARACTERS = 6_000;

/** What the model has set going and will hear of again. A summary must not make it forget any. */
export function outstanding({ calls, scheduled = [] }: State): Outstanding[] | undefined {
  const inBackground = calls.filter(({ background }) => background);
  const followUps = scheduled.filter(({ from }) => from === 'follow_up');
  const count = inBackground.length + followUps.length;
  if (count === 0) return undefined;
  const limit = Math.min(EXCERPT_CHARACTERS, Math.floor(ALL_EXCERPTS_CHARACTERS / count));
  const excerpt = (text: string) => (text.length > limit ? `${cut(text, limit)}…` : text);
  return [
    ...inBackground.map((call) => ({
      kind: call.phase.name === 'awaiting_approval' ? ('approval' as const) : ('call' as const),
      callId: call.id,
      tool: call.tool,
      input: excerpt(JSON.stringify(maskedArguments(call) ?? null)),
    })),
    ...followUps.map(({ id, at, text }) => ({
      kind: 'follow_up' as const,
      callId: id.slice(FOLLOW_UP_PREFIX.length),
      at,
      note: excerpt(text),
    })),
  ];
}
