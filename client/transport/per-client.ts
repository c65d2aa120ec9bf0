import type { ClientAccess } from './access.ts';

/** Gives each client a value of its own, made on first use. */
export function perClient<T>(make: () => T): (temporal: ClientAccess) => T {
  const values = new WeakMap<ClientAccess, T>();
  return (temporal) => {
    if (!values.has(temporal)) values.set(temporal, make());
    return values.get(temporal) as T;
  };
}
