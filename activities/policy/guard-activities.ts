import type { Activities, Subject } from '../../contract/activities.ts';
import type { Guard } from '../../definitions/guard.ts';
import { fetchContent, holdContent } from '../../temporal/attachments.ts';
import { readLog } from '../../temporal/log-reader.ts';
import { withHeartbeat } from '../heartbeat.ts';
import { currentRun, type Host, temporalOf, unknownAgent } from '../host.ts';
import { guardContent, guardResult, guardsOf } from './guards.ts';

/** A worker that lacks the agent knows none of its guards, and must not take that for a pass. */
export function requireGuards(host: Host, subject: Subject): Guard[] {
  if (!host.catalog.agents.has(subject.agent)) throw new Error(unknownAgent(host, subject.agent).detail);
  return guardsOf(host.catalog, subject);
}

/** Reads the message from the log, so that its text does not enter the history a second time. */
export const guardMessageActivity =
  (host: Host): Activities['steadyhand.guardMessage'] =>
  ({ turnId, from, ...subject }) =>
    withHeartbeat(async () => {
      const [temporal, run] = [temporalOf(host), currentRun()];
      for await (const entry of readLog(temporal, run, { from, onlyWhatModelReads: true })) {
        if (entry.type !== 'message_accepted' || entry.turnId !== turnId) continue;
        const [guards, content] = [requireGuards(host, subject), await fetchContent(temporal, entry.content)];
        const verdict = await guardContent(guards, { point: 'message', user: subject.user }, content);
        if ('blocked' in verdict) return verdict;
        return verdict.rule
          ? { rule: verdict.rule, content: await holdContent(temporal, run.id, verdict.content) }
          : {};
      }
      throw new Error(`The message of the turn ${JSON.stringify(turnId)} is not in the log.`);
    });

export const guardResultActivity =
  (host: Host): Activities['steadyhand.guardResult'] =>
  ({ content: held, ...call }) =>
    withHeartbeat(async () => {
      const temporal = temporalOf(host);
      const { content, rule } = await guardResult(requireGuards(host, call), call, await fetchContent(temporal, held));
      return { content: rule ? await holdContent(temporal, currentRun().id, content) : held, rule };
    });
