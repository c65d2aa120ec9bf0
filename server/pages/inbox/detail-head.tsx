import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Me } from '../api.ts';
import { Exact } from '../text.tsx';

export const WorkflowLink = ({ me, id }: { me: Me; id: string }) =>
  me.temporalUiUrl ? (
    <a class="button quiet" href={me.temporalUiUrl + encodeURIComponent(id)} target="_blank" rel="noreferrer">
      Open in Temporal
    </a>
  ) : null;

export const Facts = ({ facts, wide }: { facts: Record<string, string | VNode>; wide?: boolean }) => (
  <dl class={wide ? 'facts wide' : 'facts'}>
    {Object.entries(facts).map(([name, value]) => (
      <div key={name}>
        <dt>{name}</dt>
        <dd>{typeof value === 'string' ? <Exact text={value} /> : value}</dd>
      </div>
    ))}
  </dl>
);

function CopyLink() {
  const [label, setLabel] = useState('Copy link');
  const copy = () =>
    navigator.clipboard.writeText(location.href).then(
      () => setLabel('Copied'),
      () => setLabel('Not copied'),
    );
  return isSecureContext ? (
    <button type="button" class="quiet copy" onClick={copy} onBlur={() => setLabel('Copy link')}>
      {label}
    </button>
  ) : null;
}

/** Takes the focus when it opens, which happens only at the user's own request. */
export function DetailHead(props: { title: string; code?: string; me: Me; conversationId: string }) {
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => heading.current?.focus(), []);
  return (
    <header class="detail-head">
      <div>
        <h2 tabIndex={-1} ref={heading}>
          <Exact text={props.title} />
        </h2>
        {props.code && <code class="muted">{props.code}</code>}
      </div>
      <div class="tools">
        <CopyLink />
        <WorkflowLink me={props.me} id={props.conversationId} />
      </div>
    </header>
  );
}
