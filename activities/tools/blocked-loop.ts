import { HEARTBEAT_TIMEOUT_MS } from '../../contract/plans.ts';

const TICK_MS = 250;
const WARN_AFTER_MS = 2_000;

export type Warn = (message: string, fields: { tools: string[]; blockedMs: number }) => void;

const CONSEQUENCE =
  `No heartbeat leaves the worker meanwhile, and after ${HEARTBEAT_TIMEOUT_MS / 1000} s every write in flight on it ` +
  'becomes unknown. Move synchronous work to a worker thread or a child process.';

const running = new Set<{ tool: string; warn: Warn }>();
let timer: NodeJS.Timeout | undefined;
let lastCheck = 0;

/** Warns if the loop has stood still since the last check. `culprit` is the only code that ran in that time. */
function check(culprit?: string): void {
  const blockedMs = Math.round(performance.now() - lastCheck);
  lastCheck = performance.now();
  if (blockedMs < WARN_AFTER_MS) return;
  const [first] = running;
  const tools = culprit ? [culprit] : [...new Set([...running].map(({ tool }) => tool))];
  const names = tools.map((tool) => `"${tool}"`).join(', ');
  const seconds = (blockedMs / 1000).toFixed(1);
  const cause = culprit
    ? `The tool ${names} blocked the event loop for ${seconds} s.`
    : `The event loop was blocked for ${seconds} s, most likely by a tool that was running: ${names}.`;
  first?.warn(`${cause} ${CONSEQUENCE}`, { tools, blockedMs });
}

/** Runs a tool's code, and warns if the event loop is blocked meanwhile. The timer runs only while a tool does. */
export async function warnIfLoopBlocks<T>(tool: string, warn: Warn, work: () => Promise<T>): Promise<T> {
  if (running.size === 0) {
    lastCheck = performance.now();
    timer = setInterval(check, TICK_MS).unref();
  }
  check();
  const entry = { tool, warn };
  running.add(entry);
  try {
    const result = work();
    check(tool);
    return await result;
  } finally {
    check();
    running.delete(entry);
    if (running.size === 0) clearInterval(timer);
  }
}
