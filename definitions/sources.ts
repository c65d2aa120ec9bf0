import type { Checks } from './checks.ts';

/** A tool's whole result, one field of it such as `payees[].iban`, or the user's own words. */
export type Source = string | { tool: string; path: string } | { from: 'user' };

export type Sources = Record<string, readonly Source[]>;

export const toolOf = (source: Source): string | undefined =>
  typeof source === 'string' ? source : 'tool' in source ? source.tool : undefined;

export function checkSources(sources: Sources, checks: Checks): void {
  for (const [path, list] of Object.entries(sources)) {
    if (!Array.isArray(list) || list.length === 0) checks.fail(`names no source for "${path}". List tool names.`);
    for (const source of list as unknown[]) {
      if (typeof source === 'string') continue;
      const { from, tool, path: field, ...rest } = { ...(source as Record<string, unknown>) };
      const isUser = from === 'user' && tool === undefined && field === undefined;
      const isField =
        from === undefined && typeof tool === 'string' && typeof field === 'string' && field.trim() !== '';
      if (isField && /\[[^\]]|^\s|\s$|^\$\./.test(field)) {
        checks.fail(
          `has the source path ${JSON.stringify(field)}, which would match nothing. Write it like "payees[].iban", with * for any key.`,
        );
      }
      if ((isUser || isField) && Object.keys(rest).length === 0) continue;
      checks.fail(`has an invalid source for "${path}". Give a tool's name, { tool, path } or { from: "user" }.`);
    }
  }
}
