import type { Line } from '../../contract/amendments.ts';
import { withoutImitations } from '../../contract/imitations.ts';
import type { SaidBefore, Statement } from '../../contract/log.ts';
import { say } from '../../contract/sentences.ts';
import { cut } from '../../contract/sizes.ts';

const EXCERPT_CHARACTERS = { context: 2_000, other: 500 };
/** The list takes about a sixteenth of the context at which a summary is due, within these bounds. */
const LIST_CHARACTERS = { least: 3_000, most: 20_000 };

const isContext = ({ from }: Statement): boolean => from === 'context';

/** What the API would not accept is not brought back. */
const statementsIn = (lines: Line[]): (Statement & { seq: number })[] =>
  lines.flatMap(({ statement, seq, content }) =>
    statement && content !== say.contentRejected ? { ...statement, seq } : [],
  );

function excerptOf({ from, by, text }: Statement): Statement {
  const limit = EXCERPT_CHARACTERS[from === 'context' ? from : 'other'];
  return withoutImitations({ from, by, text: text.length > limit ? `${cut(text, limit)}…` : text });
}

/**
 * What the backend and staff said in the lines before `point`, and in those of earlier summaries. A summary is the
 * model's writing, so a user or a tool could talk it into any claim of that kind. Of contexts only the latest matters.
 */
export function saidBefore(previous: SaidBefore | undefined, lines: Line[], point: number, compactAt: number) {
  const latest = statementsIn(lines).findLast(isContext)?.seq;
  const all = [
    ...(previous?.listed ?? []).filter((one) => !isContext(one) || latest === undefined),
    ...statementsIn(lines.slice(0, point))
      .filter((one) => !isContext(one) || one.seq === latest)
      .map(excerptOf),
  ];
  let room = Math.min(Math.max(compactAt / 4, LIST_CHARACTERS.least), LIST_CHARACTERS.most);
  const fits = (one: Statement) => {
    room -= say.statement(one).length;
    return room >= 0;
  };
  const listed = all.toReversed().filter((one) => isContext(one) || fits(one));
  return { listed: listed.reverse(), older: (previous?.older ?? 0) + all.length - listed.length };
}
