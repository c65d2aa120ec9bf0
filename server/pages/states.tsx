import type { ComponentChildren } from 'preact';
import { hasStatus, messageOf } from './api.ts';

export const Loading = () => (
  <p class="state" role="status">
    <span class="spinner" />
    Loading…
  </p>
);

export const Empty = ({ title, children }: { title: string; children?: ComponentChildren }) => (
  <div class="state">
    <h2>{title}</h2>
    {children}
  </div>
);

export const Failed = ({ error, retry }: { error: unknown; retry(): void }) => (
  <div class="state" role="alert">
    <h2>This could not be loaded</h2>
    <p>{messageOf(error)}</p>
    <button type="button" onClick={retry}>
      Try again
    </button>
  </div>
);

/** Floats above the page, so that its coming and going moves nothing. An ended session has a notice of its own. */
export const Stale = ({ error }: { error: unknown }) =>
  error && !hasStatus(error, 401) ? (
    <p class="toast" role="alert">
      {messageOf(error)} Reconnecting…
    </p>
  ) : null;
