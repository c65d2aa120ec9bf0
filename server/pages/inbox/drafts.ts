import { useState } from 'preact/hooks';

const drafts = new Map<string, unknown>();

/** State that outlives its component, so that looking at something else loses nothing half typed. Key the component. */
export function useDraft<Value>(key: string, initial: Value): [Value, (value: Value) => void] {
  const [value, setValue] = useState(() => (drafts.has(key) ? (drafts.get(key) as Value) : initial));
  return [
    value,
    (next) => {
      drafts.set(key, next);
      setValue(next);
    },
  ];
}
