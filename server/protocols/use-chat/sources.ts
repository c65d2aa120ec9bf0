import type { FrontEndEvent } from '../../streaming/front-end-view.ts';

type Reply = Extract<FrontEndEvent, { type: 'reply' }>;

/** One source part for each source that a reply cites, with the passages that rest on it. `ids` lasts for a message. */
export function* sourceChunks({ text, citations = [] }: Reply, ids: Map<string, string>) {
  const bySource = new Map<string, typeof citations>();
  for (const citation of citations) {
    const source = citation.url ?? `document ${citation.title ?? ''}`;
    bySource.set(source, [...(bySource.get(source) ?? []), citation]);
  }
  for (const [source, cited] of bySource) {
    if (ids.has(source)) continue;
    const sourceId = `source-${ids.size + 1}`;
    ids.set(source, sourceId);
    const { url, title, page } = cited[0] ?? {};
    const passages = cited.map(({ start, end, quote, page }) => ({ text: text.slice(start, end), quote, page }));
    const shared = { sourceId, providerMetadata: { steadyhand: { passages } } };
    if (url) yield { type: 'source-url', ...shared, url, title };
    // Only a PDF has pages.
    else
      yield {
        type: 'source-document',
        ...shared,
        title: title ?? 'Document',
        mediaType: page ? 'application/pdf' : 'text/plain',
      };
  }
}
