import { metricMeter } from '@temporalio/workflow';
import type { EntryOf, LogEntry } from '../../contract/log.ts';

const INTERVENTIONS = ['scheduled', 'unscheduled', 'handed_off', 'staff_message', 'handed_back'];

const count = (name: string, description: string, tags: Record<string, string>): void =>
  metricMeter.createCounter(`steadyhand_${name}`, undefined, description).add(1, tags);

/** The `kind` under which an entry counts among the interventions, if it does. */
function interventionIn(entry: LogEntry): string | undefined {
  if (entry.type === 'told') return entry.from === 'backend' ? 'backend_event' : 'follow_up';
  if (entry.type === 'joined') return entry.into === undefined ? undefined : 'steered';
  if (entry.type === 'handed_back' && !entry.by) return 'hand_off_expired';
  return INTERVENTIONS.find((type) => type === entry.type);
}

export function measureWait(agent: string, { tool, outcome }: EntryOf<'call_finished'>, waitedMs: number): void {
  metricMeter
    .createHistogram('steadyhand_call_wait_seconds', 'float', undefined, "From waitFor() to the call's end")
    .record(waitedMs / 1000, { agent, tool, outcome });
}

/** Counts what a log entry says. Temporal drops metrics on replay, so each entry counts once. */
export function measure(agent: string, entry: LogEntry): void {
  const rule = entry.type === 'turn_finished' ? entry.result.rule : 'rule' in entry ? entry.rule : undefined;
  // A blocked message is counted with its turn. A pause's name is an id, which must not become a label.
  if (rule && !(entry.type === 'message_guarded' && entry.content === undefined && !entry.late)) {
    const name = rule.kind === 'pause' ? '' : (rule.name ?? '');
    const tool = 'tool' in entry && !('undeclared' in entry && entry.undeclared) ? entry.tool : '';
    count('policy_actions', 'Refusals and changes, by the rule that caused them', {
      agent,
      tool,
      rule: rule.kind,
      name,
    });
  }
  const kind = interventionIn(entry);
  if (kind) count('interventions', 'Backend events, follow-ups, steering and hand-offs', { agent, kind });
  if (entry.type === 'receipt') {
    count('requests', 'Signals that get a receipt, by status', {
      agent,
      request: entry.request,
      status: entry.result.status,
    });
  } else if (entry.type === 'call_finished') {
    // A name that the model made up must not become a label.
    const tool = entry.undeclared ? '(undeclared)' : entry.tool;
    count('calls', 'Calls, by outcome', { agent, tool, outcome: entry.outcome });
  } else if (entry.type === 'turn_finished') {
    count('turns', 'Turns, by status', { agent, status: entry.result.status });
  } else if (entry.type === 'write_unknown') {
    const { tool, cause } = entry.write;
    count('unknown_writes', 'Writes whose outcome became unknown', { agent, tool, cause });
  } else if (entry.type === 'approval_settled' && !rule) {
    metricMeter
      .createHistogram('steadyhand_approval_wait_seconds', 'float', undefined, 'From request to settlement')
      .record(entry.waitedMs / 1000, { agent, tool: entry.tool, outcome: entry.outcome });
  }
}
