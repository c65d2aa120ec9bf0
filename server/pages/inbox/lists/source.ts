import { get } from '../../api.ts';

export const PAGE_SIZE = 50;

/** One of the API's lists. Parameters that are empty are not sent. */
export interface Source {
  path: string;
  /** The field of the answer that has the items. */
  field: string;
  parameters?: Record<string, string | undefined>;
}

export interface Listing<Item> {
  items: Item[];
  /** Absent while the server is still counting. */
  total?: number;
  tools?: string[];
  nextCursor?: string;
}

export const withParameters = (source: Source, parameters: Source['parameters']): Source => ({
  ...source,
  parameters: { ...source.parameters, ...parameters },
});

export async function readPage<Item>(source: Source, limit: number, cursor?: string): Promise<Listing<Item>> {
  const given = Object.entries({ ...source.parameters, limit: String(limit), cursor }).filter(([, value]) => value);
  const query = new URLSearchParams(given as [string, string][]);
  const page = await get<Record<string, Item[]> & Omit<Listing<Item>, 'items'>>(`${source.path}?${query}`);
  return { items: page[source.field] ?? [], total: page.total, tools: page.tools, nextCursor: page.nextCursor };
}
