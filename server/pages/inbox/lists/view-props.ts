import type { Me } from '../../api.ts';
import type { Count } from './count.ts';

/** What the inbox gives each view that has a list. */
export interface ViewProps {
  me: Me;
  query: URLSearchParams;
  selected: string | undefined;
  count: Count;
}
