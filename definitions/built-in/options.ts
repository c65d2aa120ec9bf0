import type { Checks } from '../checks.ts';
import type { ToolOptions } from '../tool.ts';

/** What every ready-made tool takes. The defaults of `name` and `description` suit most agents. */
export interface BuiltInOptions<Name extends string = string>
  extends Partial<Pick<ToolOptions, 'description' | 'availableTo'>> {
  name?: Name;
}

export function checkBuiltIn(checks: Checks, options: BuiltInOptions, own: readonly string[] = []): void {
  checks.keys(options, [...own, 'name', 'description', 'availableTo']);
}
