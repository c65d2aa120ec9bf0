import type { ToolPart } from '../contract/tool-types.ts';

/** A value as JSON, with any fields left out. Whatever is secret reads `[secret]`. */
type Part<Value> = unknown extends Value
  ? unknown
  : Value extends { toJSON(): infer Json }
    ? Json
    : Value extends bigint
      ? string
      : Value extends ReadonlyMap<unknown, infer Item>
        ? Record<string, Part<Item>>
        : Value extends readonly (infer Item)[] | ReadonlySet<infer Item>
          ? readonly (Part<Item> | '[secret]')[]
          : Value extends object
            ? { [Field in keyof Value]?: Part<Value[Field]> | '[secret]' }
            : Value;

export type ExpectedInput<Tools, Name> =
  unknown extends ToolPart<Tools, Name, 'input'> ? object : Part<ToolPart<Tools, Name, 'input'>>;

/** `waitFor()` gives an `object`, and the completion that takes its place can be anything. */
export type ExpectedResult<Tools, Name> =
  object extends ToolPart<Tools, Name, 'result'> ? unknown : Part<ToolPart<Tools, Name, 'result'>>;
