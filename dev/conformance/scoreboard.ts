/** Enough to keep a worker busy, and few enough that no timeout runs out in a queue. */
const AT_ONCE = 16;
const CASE_TIMEOUT_MS = 240_000;

export type Case = [name: string, check: (signal: AbortSignal) => unknown];

export class Scoreboard {
  passed = 0;
  failed = 0;

  /** Runs cases concurrently. A case fails by throwing, which is printed at once. */
  async run(cases: Case[]): Promise<void> {
    const waiting = cases.values();
    const lane = async () => {
      for (const [name, check] of waiting) {
        try {
          await check(AbortSignal.timeout(CASE_TIMEOUT_MS));
          this.passed++;
        } catch (error) {
          this.failed++;
          const message = error instanceof Error ? error.message : String(error);
          console.log(`FAIL ${name}\n${message.slice(0, 3_000).replace(/^/gm, '  ')}`);
        }
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, lane));
  }
}

/** Prefixes a failed assertion's own diff with what was being compared. */
export function about(subject: string, assertion: () => void): void {
  try {
    assertion();
  } catch (cause) {
    throw new Error(`${subject}: ${(cause as Error).message}`, { cause });
  }
}
