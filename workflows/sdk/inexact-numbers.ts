import type { Payload } from '@temporalio/workflow';
import { findInexactNumber, type InexactNumber } from '../../contract/numbers.ts';

/** A number in a signal's JSON that decoding has changed. JSON that was pasted within quotes decodes to its text. */
export function inexactNumberIn({ data }: Payload, decoded: unknown): InexactNumber | undefined {
  try {
    const json = typeof decoded === 'string' ? decoded : new TextDecoder().decode(data ?? undefined);
    JSON.parse(json);
    const found = findInexactNumber(json);
    return found && { path: found.path.replace(/^input\./i, '') };
  } catch {
    // A custom converter's payload need not be JSON.
    return undefined;
  }
}
