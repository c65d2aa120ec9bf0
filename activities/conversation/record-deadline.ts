import { SteadyhandError } from '../../contract/errors.ts';
import type { RecordStore } from '../../contract/record.ts';
import type { RecordWriter } from '../../temporal/record-copy.ts';

const PROBE_EVERY_MS = 5_000;

/** For each record that has stopped answering, when it may next be asked. */
const stalled = new WeakMap<RecordStore, number>();

async function within<T>(record: RecordStore, ms: number, ask: () => Promise<T>): Promise<T> {
  const tooSlow = () => new SteadyhandError('no_record', `The record at ${record.location} does not answer in time.`);
  const probeAt = stalled.get(record);
  if (probeAt !== undefined && Date.now() < probeAt) throw tooSlow();
  if (probeAt !== undefined) stalled.set(record, Date.now() + PROBE_EVERY_MS);
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => {
      stalled.set(record, Date.now() + PROBE_EVERY_MS);
      reject(tooSlow());
    }, ms);
    const answered = (value: T) => {
      stalled.delete(record);
      resolve(value);
    };
    void ask()
      .then(answered, reject)
      .finally(() => clearTimeout(timer));
  });
}

/**
 * A database that hangs must not fill the worker's activity slots. After one request has missed its deadline, the
 * others fail at once, but for one every few seconds, until any is answered.
 */
export const withDeadline = (record: RecordStore, ms: number): RecordWriter => ({
  keepsMessages: record.keepsMessages,
  head: (key) => within(record, ms, () => record.head(key)),
  append: (batch) => within(record, ms, () => record.append(batch)),
  addAbandoned: (...given) => within(record, ms, () => record.addAbandoned(...given)),
});
