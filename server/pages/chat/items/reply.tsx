import { useMemo } from 'preact/hooks';
import type { ReplyItem } from '../state/items.ts';
import { type Source, withMarkers } from '../words/citations.ts';
import { Markdown, OutsideLink } from './markdown.tsx';

function Sources({ sources }: { sources: Source[] }) {
  return (
    <details class="sources" open={sources.length <= 3}>
      <summary>{sources.length === 1 ? '1 source' : `${sources.length} sources`}</summary>
      <ol>
        {sources.map(({ title, url = '', quotes }) => (
          <li key={url + title} class="source">
            <OutsideLink href={url}>
              <bdi>{title}</bdi>
            </OutsideLink>{' '}
            {url && <span class="muted">{new URL(url).hostname}</span>}
            {quotes.map((quote) => (
              <blockquote key={quote} dir="auto">
                {quote}
              </blockquote>
            ))}
          </li>
        ))}
      </ol>
    </details>
  );
}

export function Reply({ text, thinking, citations, isStopped }: Omit<ReplyItem, 'kind' | 'key' | 'at' | 'turnId'>) {
  const marked = useMemo(() => withMarkers(text, citations), [text, citations]);
  return (
    <div class={isStopped ? 'reply stopped' : 'reply'}>
      <span class="for-readers">The assistant said: </span>
      {thinking && (
        <details class="thinking">
          <summary>Thinking</summary>
          <p class="prose" dir="auto">
            {thinking}
          </p>
        </details>
      )}
      {text && <Markdown {...marked} />}
      {marked.sources.length > 0 && <Sources sources={marked.sources} />}
      {isStopped && <span class="badge">Unfinished</span>}
    </div>
  );
}

export const StaffMessage = ({ text }: { text: string }) => (
  <div class="staff">
    <strong>Our team</strong>
    <p class="prose" dir="auto">
      {text}
    </p>
  </div>
);
