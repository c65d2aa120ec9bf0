import { log } from '@temporalio/activity';
import type { Subject } from '../../contract/activities.ts';
import { type Block, blocksOf, type Content, isRecord, passagesOf } from '../../contract/content.ts';
import type { PolicyRule } from '../../contract/policy.ts';
import { say } from '../../contract/sentences.ts';
import { cut, SIZES } from '../../contract/sizes.ts';
import type { User } from '../../contract/user.ts';
import { type Rule, toRules } from '../../definitions/approval-rule.ts';
import type { Catalog } from '../../definitions/catalog.ts';
import { Checks } from '../../definitions/checks.ts';
import type { Guard } from '../../definitions/guard.ts';
import { within } from '../hook-timeout.ts';
import { Scrubber } from '../scrubbing.ts';

const REASON_CHARACTERS = 4_000;

export interface Blocked {
  rule: PolicyRule;
  blocked: string;
}

/** Stands in for the guards of an agent that this worker lacks, which must not be taken for a pass. */
function unknownGuards(agent: string): Guard[] {
  const fail = () => Promise.reject(new Error(`This worker lacks the agent "${agent}". Add it to the config.`));
  return [{ kind: 'guard', name: agent, warnings: [], timeoutMs: 1_000, call: fail, result: fail }];
}

/** An agent's guards, and those on calls and results of the agents that it works for. */
export function guardsOf(catalog: Catalog, { agent, guardedBy = [] }: Pick<Subject, 'agent' | 'guardedBy'>): Guard[] {
  const own = catalog.agents.get(agent)?.guards ?? [];
  const ofAgent = (name: string) => (catalog.agents.get(name) ?? { guards: unknownGuards(name) }).guards ?? [];
  const inherited = new Set(guardedBy.flatMap(ofAgent));
  const others = [...inherited].filter((guard) => !own.includes(guard));
  return [...own, ...others.map((guard) => ({ ...guard, message: undefined, answer: undefined }))];
}

/** Runs one check. `read` makes sense of what it returned, or throws. Any failure blocks, with `otherwise`. */
async function ask<T>(
  guard: Guard,
  check: (signal: AbortSignal) => unknown,
  { read, otherwise, scrubber }: { read(verdict: Record<string, unknown>): T; otherwise: string; scrubber: Scrubber },
): Promise<T | Blocked | undefined> {
  const rule = { kind: 'guard', name: guard.name } as const;
  try {
    const signal = AbortSignal.timeout(Math.min(guard.timeoutMs, 2 ** 31 - 1));
    const verdict = await within(signal, () => check(signal));
    if (verdict === undefined || verdict === null) return undefined;
    if (!isRecord(verdict) || Object.keys(verdict).length !== 1)
      throw new TypeError('A guard must return one verdict, or nothing.');
    if (!('block' in verdict)) return read(verdict);
    return {
      rule,
      blocked: (typeof verdict.block === 'string' && cut(verdict.block.trim(), REASON_CHARACTERS)) || otherwise,
    };
  } catch (error) {
    log.error('A guard failed, so it blocks', { guard: guard.name, error: scrubber.error(error) });
    return { rule, blocked: otherwise };
  }
}

/** The approval rules that the guards add to a call, unless one blocks it. */
export async function guardCall(
  guards: Guard[],
  subject: { tool: string; input: unknown; user: User },
  scrubber: Scrubber,
) {
  const rules: Rule[] = [];
  for (const guard of guards.filter(({ call }) => call)) {
    const check = (signal: AbortSignal) => guard.call?.({ ...subject, input: subject.input as never, signal });
    const read = ({ approval }: Record<string, unknown>) => {
      if (!isRecord(approval)) throw new TypeError('A guard on calls must return { block } or { approval: { by } }.');
      const checks = new Checks(`Guard "${guard.name}"`);
      checks.keys(approval, ['by', 'expiresIn', 'editable'], 'approval');
      return toRules(approval as never, checks);
    };
    const verdict = await ask(guard, check, { read, otherwise: say.guardFailed, scrubber });
    if (verdict && 'blocked' in verdict) return verdict;
    rules.push(...(verdict ?? []));
  }
  return rules;
}

type TextSubject = { user: User } & ({ point: 'message' | 'answer' } | { point: 'result'; tool: string });

/** Passes a text through each guard in turn. `rule` is set if one changed it. */
export async function guardText(
  guards: readonly Guard[],
  subject: TextSubject,
  given: string,
  scrubber = new Scrubber(),
) {
  const { point, ...facts } = subject;
  const otherwise = point === 'result' ? say.guardFailed : say.guardFailedForUser;
  const read = ({ replace }: Record<string, unknown>) => {
    if (typeof replace !== 'string') throw new TypeError('A guard on text must return { replace } or { block }.');
    return { replace: cut(replace, Math.max(given.length, SIZES.messageCharacters)) };
  };
  let passed: { text: string; rule?: PolicyRule } = { text: given };
  for (const guard of guards.filter((one) => one[point])) {
    const check = (signal: AbortSignal) => guard[point]?.({ ...facts, text: passed.text, signal } as never);
    const verdict = await ask(guard, check, { read, otherwise, scrubber });
    if (verdict && 'blocked' in verdict) return verdict;
    if (verdict && verdict.replace !== passed.text)
      passed = { text: verdict.replace, rule: { kind: 'guard', name: guard.name } };
  }
  return passed;
}

/** The text blocks as one, in the place of the first. The API takes no blank one. */
export function withText(blocks: Block[], text: string): Block[] {
  const first = blocks.findIndex(({ type }) => type === 'text');
  const replaced = text.trim() === '' ? [] : [{ type: 'text', text }];
  if (first < 0) return [...blocks, ...replaced];
  return blocks.flatMap((block, index) => (index === first ? replaced : block.type === 'text' ? [] : [block]));
}

const joinedText = (blocks: Block[]): string =>
  blocks.flatMap((block) => (block.type === 'text' ? [String(block.text)] : [])).join('\n');

/** The text that a block other than a text block carries, and how to put another in its place. */
function textWithin(block: Block): { text: string; replaced(text: string): Block } | undefined {
  const source = isRecord(block.source) ? block.source : {};
  const passage = (text: string) => [{ type: 'text', text }];
  if (source.type === 'text') {
    return { text: String(source.data), replaced: (data) => ({ ...block, source: { ...source, data } }) };
  }
  if (source.type === 'content') {
    const inner = blocksOf(source.content as Content);
    return {
      text: joinedText(inner),
      replaced: (text) => ({ ...block, source: { ...source, content: withText(inner, text) } }),
    };
  }
  const passages = passagesOf(block);
  return passages.length > 0
    ? { text: joinedText(passages), replaced: (text) => ({ ...block, content: passage(text) }) }
    : undefined;
}

/** The model reads these fields of a document or a search result too. */
const LABELS = ['title', 'context', 'source'];

/** Guards the text blocks as one text, and then the body and labels of each other block. They see no image or PDF. */
export async function guardContent(
  guards: Guard[],
  subject: TextSubject,
  content: Content,
  scrubber?: Scrubber,
): Promise<Blocked | { content: Content; rule?: PolicyRule }> {
  if (!guards.some((guard) => guard[subject.point])) return { content };
  const whole = await guardText(guards, subject, joinedText(blocksOf(content)), scrubber);
  if ('blocked' in whole) return whole;
  let { rule } = whole;
  const blocks: Block[] = [];
  for (let block of rule ? withText(blocksOf(content), whole.text) : blocksOf(content)) {
    const body = textWithin(block);
    const labels = LABELS.filter((label) => typeof block[label] === 'string').map((label) => ({
      text: String(block[label]),
      replaced: (text: string): Block => ({ ...block, [label]: text }),
    }));
    for (const { text, replaced } of body ? [body, ...labels] : labels) {
      const part = await guardText(guards, subject, text, scrubber);
      if ('blocked' in part) return part;
      if (part.rule) block = replaced(part.text.trim() === '' ? say.removedByGuard : part.text);
      rule ??= part.rule;
    }
    blocks.push(block);
  }
  if (!rule) return { content };
  return {
    content: blocks.length === 0 ? say.removedByGuard : typeof content === 'string' ? whole.text : blocks,
    rule,
  };
}

/** What the model is to read of a result, or of a `ToolError`'s text. */
export async function guardResult(
  guards: Guard[],
  { tool, user }: { tool: string; user: User },
  content: Content,
  scrubber?: Scrubber,
): Promise<{ content: Content; rule?: PolicyRule }> {
  const verdict = await guardContent(guards, { point: 'result', tool, user }, content, scrubber);
  return 'blocked' in verdict ? { content: say.resultWithheld(tool, verdict.blocked), rule: verdict.rule } : verdict;
}
