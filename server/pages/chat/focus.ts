/** There, focusing a field brings up a keyboard that covers half of the page. */
const isTouch = (): boolean => matchMedia('(pointer: coarse)').matches;

export function focusComposer(): void {
  if (!isTouch()) document.querySelector<HTMLElement>('.composer textarea')?.focus();
}

/** To the next card that asks something, or else to the composer. Never to a button, which a second Enter would press. */
export function moveOnFrom(card: HTMLElement | null): void {
  const next = [...document.querySelectorAll<HTMLElement>('.card.asks')].find((other) => other !== card);
  (next ?? card)?.focus({ preventScroll: !next });
  if (!next) focusComposer();
}

/** Enter sends, and Shift+Enter begins a line. A phone's keyboard has no Shift+Enter, so there Enter begins one. */
export function onEnter(event: KeyboardEvent, send: () => unknown): void {
  if (event.key !== 'Enter' || event.shiftKey || event.isComposing || isTouch()) return;
  event.preventDefault();
  send();
}
