// `expect` would take most of a property test's time.
export function holds(fact, promise) {
  if (!fact) throw new Error(promise);
}
export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
export const ofType = (log, ...types) => log.filter(({ type }) => types.includes(type));
export const sorted = (entries, key) => entries.map((entry) => entry[key]).sort();
