import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

/** A last look before something is done for good. It takes the focus, so that a second Enter confirms nothing. */
export function Confirmation({ title, children }: { title: string; children: ComponentChildren }) {
  const box = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const opener = document.activeElement;
    box.current?.focus({ preventScroll: true });
    box.current?.scrollIntoView({ block: 'nearest' });
    return () => {
      if (opener instanceof HTMLElement && box.current?.contains(document.activeElement))
        queueMicrotask(() => document.activeElement === document.body && opener.focus());
    };
  }, []);
  return (
    <section class="confirmation" aria-label={title} tabIndex={-1} ref={box}>
      <h3>{title}</h3>
      {children}
    </section>
  );
}
