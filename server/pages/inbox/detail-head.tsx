import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Me } from '../api.ts';
import { Exact, titleOf } from '../text.tsx';

export const WorkflowLink = ({ me, id }: { me: Me; id: string }) =>
  me.temporalUiUrl ? (
    <a class="button quiet" href={me.temporalUiUrl + encodeURIComponent(id)} target="_blank" rel="noreferrer">
      Open in Temporal
    </a>
  ) : null;

export const Facts = ({ facts, wide }: { facts: Record<string, string>; wide?: boolean }) => (
  <dl class={wide ? 'facts wide' : 'facts'}>
    {Object.entries(facts).map(([name, value]) => (
      <div key={name}>
        <dt>{name}</dt>
        <dd>
          <Exact text={value} />
        </dd>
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
export function DetailHead({ tool, me, conversationId }: { tool: string; me: Me; conversationId: string }) {
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => heading.current?.focus(), []);
  return (
    <header class="detail-head">
      <div>
        <h2 tabIndex={-1} ref={heading}>
          {titleOf(tool)}
        </h2>
        <code class="muted">{tool}</code>
      </div>
      <div class="tools">
        <CopyLink />
        <WorkflowLink me={me} id={conversationId} />
      </div>
    </header>
  );
}
