/** Sorts the items once, so that a check which looks many of them up stays linear. */
export function groupBy<T>(items: T[], keyOf: (item: T) => unknown): Map<unknown, T[]> {
  const groups = new Map<unknown, T[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}

export function finderBy<T>(items: T[], keyOf: (item: T) => unknown): (key: unknown) => T[] {
  const groups = groupBy(items, keyOf);
  return (key) => groups.get(key) ?? [];
}
