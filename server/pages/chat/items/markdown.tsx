// Markdown as Preact nodes. No string becomes markup, and only the tags named here are ever made.
import MarkdownIt, { type Token } from 'markdown-it';
import { type ComponentChild, h } from 'preact';
import { useMemo } from 'preact/hooks';
import { MARKER, type Source } from '../words/citations.ts';

const parser = new MarkdownIt({ html: false, linkify: true, breaks: true });
// `report.md` and `main.py` would pass for addresses.
parser.linkify.set({ fuzzyLink: false });

const PLAIN_TAGS = new Set(['p', 'ul', 'li', 'blockquote', 'strong', 'em', 's', 'thead', 'tbody', 'tr']);

/** A citation's marker that follows an address at once is taken for a part of it. */
const ENCODED_MARKER = /%E2%B8%A2\d+%E2%B8%A3/gi;

/** A link that leaves this page. With a relative or an unusual address, it is only its text. */
export function OutsideLink({ href, label, children }: { href: string; label?: string; children: ComponentChild }) {
  if (!/^(https?:\/\/|mailto:|tel:)/i.test(href)) return <>{children}</>;
  return (
    <a href={href} title={href} aria-label={label} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

function cited(text: string, sources: Source[]): ComponentChild[] {
  return text.split(MARKER).map((part, index) => {
    if (index % 2 === 0) return part;
    const source = sources[Number(part) - 1];
    return (
      <sup key={index} class="cite" title={source?.title}>
        <span class="for-readers">Source </span>
        {part}
      </sup>
    );
  });
}

const attribute = (token: Token, name: string) => String(token.attrGet(name) ?? '');

/** What is wider than the page scrolls by itself, which a keyboard can do only if it can get there. */
const scrolling = (label: string, child: ComponentChild) =>
  h('section', { class: 'scrolls', 'aria-label': label, tabIndex: 0 }, child);

function element(token: Token, children: ComponentChild[]): ComponentChild {
  const { tag } = token;
  if (token.hidden) return children;
  if (tag === 'a') {
    const href = attribute(token, 'href').replace(ENCODED_MARKER, '');
    return <OutsideLink href={href}>{children}</OutsideLink>;
  }
  // The page's own headings come first in rank.
  if (/^h\d$/.test(tag)) return h(`h${Math.min(6, Number(tag[1]) + 1)}`, { dir: 'auto' }, children);
  if (tag === 'table') return scrolling('Table', <table>{children}</table>);
  if (tag === 'th' || tag === 'td') return h(tag, { class: attribute(token, 'style').split(':')[1] }, children);
  if (tag === 'ol') return <ol start={Number(token.attrGet('start') ?? 1)}>{children}</ol>;
  return PLAIN_TAGS.has(tag) ? h(tag, { dir: tag === 'p' ? 'auto' : undefined }, children) : children;
}

function leaf(token: Token, sources: Source[]): ComponentChild {
  switch (token.type) {
    case 'inline':
      return nodesOf(token.children ?? [], sources);
    case 'softbreak':
    case 'hardbreak':
      return <br />;
    case 'hr':
      return <hr />;
    case 'code_inline':
      return <code>{cited(token.content, sources)}</code>;
    case 'fence':
    case 'code_block':
      return scrolling('Code', <pre dir="ltr">{cited(token.content, sources)}</pre>);
    // Fetching it would tell its host whatever the model had put into the address.
    case 'image':
      return <OutsideLink href={attribute(token, 'src')}>{token.content || 'Image'}</OutsideLink>;
    default:
      return cited(token.content, sources);
  }
}

function nodesOf(tokens: Token[], sources: Source[]): ComponentChild[] {
  const outer: { token: Token; siblings: ComponentChild[] }[] = [];
  let nodes: ComponentChild[] = [];
  for (const token of tokens) {
    if (token.nesting === 1) {
      outer.push({ token, siblings: nodes });
      nodes = [];
    } else if (token.nesting === -1) {
      const { token: opening, siblings } = outer.pop() as (typeof outer)[number];
      siblings.push(element(opening, nodes));
      nodes = siblings;
    } else {
      nodes.push(leaf(token, sources));
    }
  }
  return nodes;
}

export function Markdown({ text, sources = [] }: { text: string; sources?: Source[] }) {
  const nodes = useMemo(() => nodesOf(parser.parse(text, {}), sources), [text]);
  return (
    <div class="markdown" dir="auto">
      {nodes}
    </div>
  );
}
