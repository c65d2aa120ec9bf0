// What a worker looks into before the model reads a history that was imported or copied.
import type { Activities } from '../../contract/activities.ts';
import { type Block, blocksOf, type Content } from '../../contract/content.ts';
import type { EntryOf, LogEntry } from '../../contract/log.ts';
import type { PolicyRule } from '../../contract/policy.ts';
import { say } from '../../contract/sentences.ts';
import type { User } from '../../contract/user.ts';
import type { Guard } from '../../definitions/guard.ts';
import { fetchContent, holdContent } from '../../temporal/attachments.ts';
import { readLog } from '../../temporal/log-reader.ts';
import { sealEntries } from '../../temporal/sealed-log.ts';
import { withHeartbeat } from '../heartbeat.ts';
import { currentRun, type Host, temporalOf } from '../host.ts';
import { requireGuards } from '../policy/guard-activities.ts';
import { guardContent, guardResult } from '../policy/guards.ts';

const MAX_RULES = 20;

type Guarded = { content: Content; rules: PolicyRule[] };

/** A blocked message leaves a stand-in, because a reply may follow it. */
async function guardWords(guards: Guard[], user: User, content: Content): Promise<Guarded> {
  const verdict = await guardContent(guards, { point: 'message', user }, content);
  return { content: 'blocked' in verdict ? say.removedByGuard : verdict.content, rules: [verdict.rule ?? []].flat() };
}

/** Tool results go to the guards on results, and the rest to those on messages. */
async function guardMessage(guards: Guard[], user: User, content: Content, tools: string[] = []): Promise<Guarded> {
  if (tools.length === 0) return guardWords(guards, user, content);
  const [blocks, rules]: [Block[], PolicyRule[]] = [[], []];
  const isResult = ({ type }: Block) => type === 'tool_result';
  for (const [index, result] of blocksOf(content).filter(isResult).entries()) {
    const tool = tools[index] ?? '';
    const verdict = await guardResult(guards, { tool, user }, (result.content ?? '') as Content);
    blocks.push(verdict.rule ? { ...result, content: verdict.content } : result);
    if (verdict.rule) rules.push(verdict.rule);
  }
  const rest = blocksOf(content).filter((block) => !isResult(block));
  const words = rest.length > 0 ? await guardWords(guards, user, rest) : { content: [], rules: [] };
  return { content: [...blocks, ...blocksOf(words.content)], rules: [...rules, ...words.rules] };
}

const isUnguarded = (entry: LogEntry): entry is EntryOf<'imported_message' | 'copied'> =>
  'unguarded' in entry && entry.unguarded === true && !('leftOut' in entry && entry.leftOut);

/** If the guards change anything, the sealed log is written again with their text. The model has read none of it yet. */
export const guardHistoryActivity =
  (host: Host): Activities['steadyhand.guardHistory'] =>
  ({ to, ...subject }) =>
    withHeartbeat(async () => {
      const [temporal, run, guards] = [temporalOf(host), currentRun(), requireGuards(host, subject)];
      const [changed, rules] = [new Map<number, LogEntry>(), new Map<string | undefined, PolicyRule>()];
      for await (const entry of readLog(temporal, run, { from: 0, to })) {
        if (!isUnguarded(entry) || entry.content === undefined) continue;
        const tools = entry.type === 'imported_message' ? entry.tools : undefined;
        const guarded = await guardMessage(guards, subject.user, await fetchContent(temporal, entry.content), tools);
        if (guarded.rules.length === 0) continue;
        for (const rule of guarded.rules) rules.set(rule.name, rule);
        const content = await holdContent(temporal, run.id, guarded.content);
        changed.set(entry.seq, { ...entry, content, unguarded: undefined });
      }
      if (changed.size === 0) return undefined;
      async function* entries(): AsyncGenerator<LogEntry> {
        for await (const entry of readLog(temporal, run, { from: 0, to })) yield changed.get(entry.seq) ?? entry;
      }
      const sealed = await sealEntries(temporal, run.id, { sealed: [], entries: entries() });
      return { sealed, messages: changed.size, rules: [...rules.values()].slice(0, MAX_RULES) };
    });
