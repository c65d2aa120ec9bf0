import type { ScriptedRequest } from 'steadyhand/testing';

/** A request in the order that the prompt cache reads it, and how many of its parts lie behind a breakpoint. */
interface Prompt {
  parts: string[];
  cached: number;
}

const withoutMarks = (part: unknown): string =>
  JSON.stringify(part, (key, value) => (key === 'cache_control' ? undefined : value));

function promptOf({ tools = [], system = [], messages, cache_control }: ScriptedRequest): Prompt {
  const given: unknown[] = [tools, system, messages].flat();
  const parts = given.map(withoutMarks);
  const lastMarked = () => given.findLastIndex((part, index) => JSON.stringify(part) !== parts[index]);
  return { parts, cached: cache_control ? parts.length : lastMarked() + 1 };
}

/** Follows one conversation's requests, and measures how much of each the one before had already cached. */
export class PrefixMeter {
  bytes = 0;
  repeatedBytes = 0;
  requests = 0;
  readonly changes: string[] = [];
  #previous: Prompt = { parts: [], cached: 0 };

  add(request: ScriptedRequest, rawBody: string): void {
    const prompt = promptOf(request);
    const { parts, cached } = this.#previous;
    this.#previous = prompt;
    this.requests++;
    this.bytes += Buffer.byteLength(rawBody);
    const changed = parts.findIndex((part, index) => part !== prompt.parts[index]);
    if (changed >= 0) this.changes.push(`Request ${this.requests} changed ${parts[changed]?.slice(0, 200)}`);
    for (const part of parts.slice(0, changed >= 0 ? Math.min(changed, cached) : cached)) {
      this.repeatedBytes += Buffer.byteLength(part);
    }
  }
}
