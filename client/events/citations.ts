import { type Blank, blocksOf, type Content, isRecord } from '../../contract/content.ts';

/** A source for the part of a reply's text from `start` up to `end`. */
export interface Citation {
  start: number;
  end: number;
  title?: string;
  /** Always http or https. */
  url?: string;
  /** The source's own words. Left out if the agent guards its answers, as no guard has seen them. */
  quote?: string;
  /** In a PDF, the page on which the quote begins. */
  page?: number;
}

const textIn = (...values: unknown[]) =>
  values.find((value): value is string => typeof value === 'string' && value.trim() !== '');

function sourceOf(cited: Record<string, unknown>, withQuote: boolean): Omit<Citation, 'start' | 'end'> {
  // A search result's `source` is whatever its tool chose: an address, or an id that means nothing to a reader.
  const address = URL.parse(textIn(cited.url, cited.source) ?? '');
  const [title, quote] = [textIn(cited.title, cited.document_title), textIn(cited.cited_text)];
  return {
    ...(title && { title }),
    ...(address && /^https?:$/.test(address.protocol) && { url: address.href }),
    ...(withQuote && quote && { quote }),
    ...(typeof cited.start_page_number === 'number' && { page: cited.start_page_number }),
  };
}

/** The citations of a reply, of any kind, placed in its text as viewers get it: with the blanks put back. */
export function citationsOf(content: Content, { blanks = [], withQuotes }: { blanks?: Blank[]; withQuotes: boolean }) {
  const citations: Citation[] = [];
  let offset = 0;
  for (const block of blocksOf(content)) {
    if (block.type !== 'text') continue;
    const { length } = String(block.text);
    const start = blanks.reduce((sum, [at, blank]) => (at <= offset ? sum + blank.length : sum), offset);
    for (const cited of Array.isArray(block.citations) ? block.citations.filter(isRecord) : []) {
      citations.push({ start, end: start + length, ...sourceOf(cited, withQuotes) });
    }
    offset += length;
  }
  return citations;
}
