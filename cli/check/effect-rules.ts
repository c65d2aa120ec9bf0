import type { Tool } from '../../definitions/tool.ts';
import type { RuleFinding } from './finding.ts';
import { READ_VERBS, WRITE_VERBS, wordSet, wordsOf } from './words.ts';

/** Words that turn the verb before them into a noun: `refund_policy`, `transfer_history`. */
const REPORT_NOUNS = wordSet(`
  status policy policies history log logs limit limits fee fees rate rates rules options details info summary report
  eligibility preview quote estimate search list lookup`);

function writeVerbOf({ name, description }: Tool): string | undefined {
  const words = wordsOf(name);
  const joined = words.find((word, at) => WRITE_VERBS.has(word) && /^(and|or|then)$/.test(words[at - 1] ?? ''));
  const first = words.find((word) => WRITE_VERBS.has(word) || READ_VERBS.has(word)) ?? '';
  if (joined || READ_VERBS.has(first)) return joined;
  // Nobody names a lookup `delete_…`, whatever follows.
  const isNoun =
    REPORT_NOUNS.has(words.at(-1) ?? '') &&
    !/^(delete|remove|erase|purge|wipe|update|set|send|create|reset)$/.test(first);
  if (isNoun) return undefined;
  const opening = /^\W*(?:permanently )?([a-z]+?)s? (?:an?|the|all|one|every|this|money)\b/i.exec(description)?.[1];
  return [first, opening?.toLowerCase()].find((word) => word && WRITE_VERBS.has(word));
}

export function effectRules(tool: Tool): RuleFinding[] {
  // A sub-agent changes things only through its own tools, and each of those is reviewed.
  if (tool.subAgent) return [];
  if (tool.effect === 'read') {
    const verb = writeVerbOf(tool);
    if (!verb) return [];
    return [
      {
        code: 'unguarded-write',
        reason: `It claims to be a read, but "${verb}" sounds like a change. A read is repeated after any failure.`,
        fix: 'Set effect to "write" and add an approval. If it changes nothing, name it for what it looks up.',
      },
    ];
  }
  if (tool.rules.length > 0) return [];
  return [
    {
      code: 'unguarded-write',
      severity: tool.effect === 'write' ? 'error' : 'warning',
      reason: `This ${tool.effect} has no approval, so it runs whenever the model asks.`,
      fix: 'Add approval: { by: "user" } or { by: { role } }, with a when if only some calls need it.',
    },
  ];
}
