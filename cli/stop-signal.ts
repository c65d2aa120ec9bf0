import { EXIT } from './failure.ts';
import { remark } from './output.ts';

/** Under npm or npx, one Ctrl-C arrives twice: from the terminal, and passed on by the parent. */
const ECHO_MS = 500;

/** Calls back once for each Ctrl-C, and returns the way to stop listening. */
export function onCtrlC(pressed: () => void): () => void {
  let last = Number.NEGATIVE_INFINITY;
  const listener = () => {
    if (performance.now() - last < ECHO_MS) return;
    last = performance.now();
    pressed();
  };
  process.on('SIGINT', listener);
  return () => process.off('SIGINT', listener);
}

/** Resolves on Ctrl-C, SIGTERM or a closed terminal. A further Ctrl-C ends the process at once. */
export function stopRequested(): Promise<void> {
  return new Promise((resolve) => {
    let requested = false;
    const stop = () => {
      requested = true;
      resolve();
    };
    process.on('SIGTERM', stop).on('SIGHUP', stop);
    onCtrlC(() => (requested ? process.exit(EXIT.interrupted) : stop()));
  });
}

export function sayStopping({ json }: { json?: boolean }): void {
  const message = 'Stopping when the work in flight has ended. Ctrl-C again stops at once.';
  remark(json ? JSON.stringify({ time: new Date().toISOString(), level: 'INFO', message }) : message);
}
