import type { ComponentChildren } from 'preact';
import { useEffect, useState } from 'preact/hooks';

export function navigate(href: string, { replace = false } = {}): void {
  history[replace ? 'replaceState' : 'pushState'](null, '', href);
  dispatchEvent(new PopStateEvent('popstate'));
}

/** What is open is in the query and not the fragment, which a sign-in's redirects would lose. */
export function useQuery(): URLSearchParams {
  const [search, setSearch] = useState(location.search);
  useEffect(() => {
    const update = () => setSearch(location.search);
    update();
    addEventListener('popstate', update);
    return () => removeEventListener('popstate', update);
  }, []);
  return new URLSearchParams(search);
}

/** A link within the page. It stays a real link, to be copied or opened in a new tab. */
export function Link(props: { href: string; class?: string; current?: boolean; children: ComponentChildren }) {
  function follow(event: MouseEvent) {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(props.href);
  }
  return (
    <a href={props.href} class={props.class} aria-current={props.current || undefined} onClick={follow}>
      {props.children}
    </a>
  );
}
