import { useLayoutEffect, useState } from 'preact/hooks';
import type { Approver } from '../../../../contract/user.ts';

function read<Value>(key: string): Value | undefined {
  try {
    return JSON.parse(sessionStorage.getItem(key) ?? 'null') ?? undefined;
  } catch {
    return undefined;
  }
}

function write(key: string, value: unknown): void {
  try {
    sessionStorage.removeItem(key);
    if (value !== undefined) sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    // The storage is full or switched off. The page goes on from memory.
  }
}

/** State that outlasts a reload, in this tab and for this user only. When `name` changes, the value moves along. */
export function useStored<Value>({ id, tenant }: Approver, name: string, initial: Value) {
  const key = JSON.stringify(['steadyhand', location.pathname, tenant, id, name]);
  const [value, setValue] = useState(() => read<Value>(key) ?? initial);
  const [last] = useState({ key });
  useLayoutEffect(() => {
    if (last.key !== key) write(last.key, undefined);
    last.key = key;
    write(key, value);
  }, [key, value]);
  return [value, setValue] as const;
}
