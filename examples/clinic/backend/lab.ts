import type { LabResult } from '../records.ts';

/** Each patient has given one sample. Whoever watches it is told the result. */
export class Lab {
  readonly #results = new Map<string, LabResult>();
  readonly #watchers = new Map<string, Set<string>>();
  readonly #post: (report: { reference: string; result: LabResult }) => unknown;

  constructor(post: (report: { reference: string; result: LabResult }) => unknown) {
    this.#post = post;
  }

  /** Gives the result if it is in. Watching twice under one reference is watching once. */
  watch(patientId: string, reference: string): LabResult | undefined {
    const result = this.#results.get(patientId);
    if (!result) this.#watchers.set(patientId, (this.#watchers.get(patientId) ?? new Set()).add(reference));
    return result;
  }

  async report(patientId: string, result: LabResult): Promise<void> {
    this.#results.set(patientId, result);
    for (const reference of this.#watchers.get(patientId) ?? []) await this.#post({ reference, result });
    this.#watchers.delete(patientId);
  }
}
