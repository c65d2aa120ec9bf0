/** How long a test waits for what must happen. It only catches a hang, so it is far above what a busy machine needs. */
export const PATIENCE_MS = 150_000;

/** A test, or a hook, may wait several times. */
export const TEST_TIMEOUT_MS = 4 * PATIENCE_MS;
