export const DEFAULT_TRIALS = 4;
export const MAX_TRIALS = 1_000;
/** Each trial that runs at once has a worker of its own. */
export const MAX_CONCURRENCY = 16;
