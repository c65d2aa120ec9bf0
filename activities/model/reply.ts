import type { ModelOutcome, Reply } from '../../contract/activities.ts';
import { type Line, trackServerCalls } from '../../contract/amendments.ts';
import { type Blank, type Block, blocksOf, isBlankText, isThinking, textOf } from '../../contract/content.ts';
import type { Response } from './stream.ts';

export interface KeptReply {
  kind: 'kept';
  stop: Reply['stop'];
  content: Block[];
}

export const isCall = (block: Block): boolean => block.type === 'tool_use';

/** What came before a server-side fallback was declined: only its text and finished server calls may go back. */
function withoutDeclinedBlocks(content: Block[]): Block[] {
  const boundary = content.findLastIndex((block) => block.type === 'fallback');
  const unfinished = new Set<unknown>();
  trackServerCalls(unfinished, content);
  const declined = (block: Block) =>
    isThinking(block) || isCall(block) || block.type === 'connector_text' || unfinished.has(block.id);
  return content.filter((block, index) => index >= boundary || !declined(block));
}

/** The API refuses a transcript in which two calls share an id, even if it made both. */
function withDistinctIds(content: Block[], earlier: Line[]): Block[] {
  const taken = new Set(earlier.flatMap((line) => blocksOf(line.content).filter(isCall)).map((call) => call.id));
  return content.map((block) => {
    if (!isCall(block)) return block;
    const given = String(block.id).replace(/[^\w-]/g, '_') || 'call';
    let id = given;
    for (let copy = 2; taken.has(id); copy++) id = `${given}_${copy}`;
    taken.add(id);
    return { ...block, id };
  });
}

/** A blank block cannot go back to the API, but between two cited passages it is the space that parts them. */
export function blanksIn(message: Response['message']): Blank[] | undefined {
  const blanks: Blank[] = [];
  let [offset, gap] = [0, ''];
  for (const block of message.content) {
    if (block.type !== 'text') continue;
    if (block.text.trim() === '') {
      gap += block.text;
      continue;
    }
    if (gap && offset > 0) blanks.push([offset, gap]);
    [offset, gap] = [offset + block.text.length, ''];
  }
  return blanks.length > 0 ? blanks : undefined;
}

/** Decides by the stop reason what is kept of a response. Calls survive only a complete `tool_use`. */
export function readReply(
  { message, brokenCall }: Response,
  { earlier, noCalls, canRaiseMaxTokens }: { earlier: Line[]; noCalls?: boolean; canRaiseMaxTokens: boolean },
): KeptReply | Exclude<ModelOutcome, Reply> {
  const content = withoutDeclinedBlocks(message.content as unknown as Block[]).filter((block) => !isBlankText(block));
  const withoutCalls = content.filter((block) => !isCall(block));
  const answer = (): KeptReply | Exclude<ModelOutcome, Reply> =>
    textOf(content) ? { kind: 'kept', stop: 'answer', content: withoutCalls } : { kind: 'dropped', reason: 'empty' };

  switch (message.stop_reason) {
    case 'tool_use':
      if (brokenCall) return { kind: 'dropped', reason: 'schema_enforcement_failed' };
      if (noCalls || !content.some(isCall)) return answer();
      return { kind: 'kept', stop: 'calls', content: withDistinctIds(content, earlier) };
    case 'end_turn':
    case 'stop_sequence':
      return answer();
    case 'pause_turn':
    case 'compaction':
      return { kind: 'kept', stop: 'pause', content: withoutCalls };
    case 'max_tokens':
      if (canRaiseMaxTokens) return { kind: 'dropped', reason: 'max_tokens' };
      return { kind: 'kept', stop: 'cut_off', content: content.filter((block) => block.type === 'text') };
    case 'refusal': {
      const { category, explanation } = message.stop_details?.type === 'refusal' ? message.stop_details : {};
      const detail = `The model declined to answer${category ? ` (${category})` : ''}.`;
      return { kind: 'refused', detail: explanation ? `${detail} ${explanation}` : detail };
    }
    case 'model_context_window_exceeded':
      return { kind: 'context_full', certain: true };
    case 'schema_enforcement_failed':
    case 'server_timeout':
      return { kind: 'dropped', reason: message.stop_reason };
    default:
      return {
        kind: 'failed',
        reason: 'unknown_stop_reason',
        detail: `The model stopped for a reason that Steadyhand does not know: ${JSON.stringify(message.stop_reason)}.`,
      };
  }
}
