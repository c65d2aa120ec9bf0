import { isDeepStrictEqual } from 'node:util';
import { blocksOf, isRecord } from '../../contract/content.ts';
import { mask } from '../../contract/paths.ts';
import type { Rule } from '../../definitions/approval-rule.ts';
import type { Tool } from '../../definitions/tool.ts';
import type { RecordedStep } from './format.ts';
import { holdsMask, isMask } from './secrets.ts';

/** Whether one of a schema's complaints, written as `path: message`, could be the fault of a mask. */
function mayBeAboutMask(complaint: string, input: unknown): boolean {
  const path = /^([^\s:]+): /.exec(complaint)?.[1];
  if (path === undefined) return !/unrecognized key|additional properties|required property/i.test(complaint);
  const inside = (value: unknown, step: string) => (isMask(value) ? value : Object(value)[step]);
  return holdsMask(path.split('.').reduce(inside, input));
}

/** What the recording holds of the call with these arguments: the model's own, or an approver's edit. */
function stepsOfCall(tool: Tool, input: unknown, steps: RecordedStep[]): RecordedStep[] {
  const asked = steps
    .flatMap((step) => (step.type === 'reply' ? blocksOf(step.content) : []))
    .find((block) => block.type === 'tool_use' && block.name === tool.name && isDeepStrictEqual(block.input, input));
  if (asked) {
    const own = steps.filter((step) => 'callId' in step && step.callId === asked.id);
    const edit = own.findIndex((step) => step.type === 'decision' && step.input !== undefined);
    return edit < 0 ? own : own.slice(0, edit);
  }
  const shown = mask(input, tool.secret);
  const edit = steps.findIndex((step) => step.type === 'decision' && isDeepStrictEqual(step.input, shown));
  const edited = steps[edit];
  if (edited?.type !== 'decision') return [];
  return steps.slice(edit).filter((step) => 'callId' in step && step.callId === edited.callId);
}

/**
 * The tool, made to accept the masks in a recording. What hangs on a secret's value, in the schema or in a rule's
 * `when`, goes as it was recorded. Everything else is judged as the tool is now.
 */
export function acceptingMasks(tool: Tool, steps: RecordedStep[]): Tool {
  const recorded = new WeakMap<object, RecordedStep[]>();

  const parse: Tool['schema']['parse'] = async (input) => {
    if (!holdsMask(input)) return tool.schema.parse(input);
    const ofCall = stepsOfCall(tool, input, steps);
    if (ofCall.some((step) => step.type === 'result' && step.outcome === 'rejected')) return { problem: 'As recorded' };
    // A transform may throw on a mask, as it would on any text that is not what it expects.
    const parsed = await tool.schema.parse(input).catch(() => ({ value: input }));
    if ('problem' in parsed && !parsed.problem.split('; ').every((one) => mayBeAboutMask(one, input))) return parsed;
    const value = 'value' in parsed ? parsed.value : input;
    if (isRecord(value)) recorded.set(value, ofCall);
    return { value };
  };

  const whenOf =
    ({ need }: Rule, when: NonNullable<Rule['when']>): Rule['when'] =>
    async (value, context) => {
      const ofCall = isRecord(value) && recorded.get(value);
      if (!ofCall) return when(value, context);
      let readMask = false;
      const watch = (object: object): object =>
        new Proxy(object, {
          get(target, key) {
            const found: unknown = Reflect.get(target, key);
            readMask ||= isMask(found);
            return typeof found === 'object' && found && holdsMask(found) ? watch(found) : found;
          },
        });
      const answer = await (async () => when(watch(value), context))().catch(() => true);
      if (!readMask) return answer;
      return ofCall.some((step) => step.type === 'approval' && step.needs.some((one) => isDeepStrictEqual(one, need)));
    };

  return {
    ...tool,
    schema: { ...tool.schema, parse },
    rules: tool.rules.map((rule) => ({ ...rule, when: rule.when && whenOf(rule, rule.when) })),
  };
}
