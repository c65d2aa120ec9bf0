import type { Checks } from '../checks.ts';
import type { ToolOptions } from '../tool.ts';

/** What every ready-made tool takes. The defaults of `name` and `description` suit most agents. */
export type BuiltInOptions = Partial<Pick<ToolOptions, 'name' | 'description' | 'availableTo'>>;

export function checkBuiltIn(checks: Checks, options: BuiltInOptions, own: readonly string[] = []): void {
  checks.keys(options, [...own, 'name', 'description', 'availableTo']);
}
