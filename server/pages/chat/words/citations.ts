import type { Citation } from '../../../../client/events/citations.ts';

export interface Source {
  title: string;
  url?: string;
  quotes: string[];
}

/** Half brackets around a source's number. They are punctuation, so Markdown's emphasis still closes before them. */
export const MARKER = /\u2e22(\d+)\u2e23/g;

/** After these, a marker would add a cell to a table or keep a code block from closing. */
const NO_PLACE = /[\s|]/;
const FENCE = /(?:```|~~~)$/;

function placeBefore(text: string, end: number): number {
  let at = Math.min(end, text.length);
  for (;;) {
    if (NO_PLACE.test(text.charAt(at - 1))) at--;
    else if (FENCE.test(text.slice(Math.max(0, at - 3), at))) at -= 3;
    else return at;
  }
}

/** The reply's sources, each once, and its text with a marker after each passage that cites one. */
export function withMarkers(text: string, citations: Citation[] = []): { text: string; sources: Source[] } {
  const sources: Source[] = [];
  const markers = new Map<number, Set<number>>();
  for (const { end, title: given, url, quote, page } of citations) {
    const title = `${given ?? (url ? new URL(url).hostname : 'A document')}${page ? `, page ${page}` : ''}`;
    const source = sources.find((one) => one.url === url && (url || one.title === title)) ?? { title, url, quotes: [] };
    if (!sources.includes(source)) sources.push(source);
    if (quote && !source.quotes.includes(quote)) source.quotes.push(quote);
    const at = placeBefore(text, end);
    markers.set(at, (markers.get(at) ?? new Set<number>()).add(sources.indexOf(source) + 1));
  }
  // The model's own text must not pass for a citation.
  let marked = text.replaceAll('\u2e22', '[').replaceAll('\u2e23', ']');
  for (const [at, numbers] of [...markers].sort(([one], [other]) => other - one)) {
    marked = marked.slice(0, at) + [...numbers].map((number) => `\u2e22${number}\u2e23`).join('') + marked.slice(at);
  }
  return { text: marked, sources };
}
