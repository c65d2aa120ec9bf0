export const TOOL_TIMEOUT_MS = 4_000;

/** The backend commits nothing later than this after a request's deadline, or after it has dropped the connection. */
export const LATEST_COMMIT_MS = 1_000;

/** Above the backend's own deadline, as docs/writes.md asks. */
export const SETTLE_MS = 2_000;
