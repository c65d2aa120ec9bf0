// What the compiler knows of a union of tools. Where a name is known only at run time, any name will do.

export type ToolName<Tools> = Tools extends { kind: 'tool'; name: infer Name extends string } ? Name : string;

/** A literal must be the name of one of the tools. A `string` that the program computes is let through. */
export type CheckedName<Tools, Name extends string> = string extends Name
  ? Name
  : Name extends ToolName<Tools>
    ? Name
    : ToolName<Tools>;

type Named<Tools, Name> = Tools extends { kind: 'tool'; name: Name } ? Tools : never;

/** The `input` or `result` of the tool of that name, or `unknown` if the compiler knows of none. */
export type ToolPart<Tools, Name, Part extends 'input' | 'result'> = string extends Name
  ? unknown
  : [Named<Tools, Name>] extends [never]
    ? unknown
    : Named<Tools, Name> extends { __types?: Record<Part, infer Found> }
      ? Found
      : unknown;

export type ToolsOf<Agents> = Agents extends { tools: readonly (infer Tools)[] } ? Tools : never;

/** The tools of these agents and, at any depth, of their sub-agents. */
export type ToolsUnder<Agents> = WithSubAgents<ToolsOf<Agents>>;

type WithSubAgents<Tools> = Tools extends { subAgent: infer SubAgent } ? Tools | ToolsUnder<SubAgent> : Tools;
