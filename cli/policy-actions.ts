import type { Conversation } from '../client/conversation.ts';
import type { LogEntry } from '../contract/log.ts';
import type { PolicyRule } from '../contract/policy.ts';
import { describeRule } from './descriptions.ts';
import { table } from './output.ts';

/** Something that a rule refused or changed. `text` is what the user read in place of an answer. */
interface PolicyAction {
  turnId: string;
  rule: PolicyRule;
  what: string;
  text?: string;
}

function actionOf(entry: LogEntry): (Omit<PolicyAction, 'rule'> & { rule?: PolicyRule }) | undefined {
  if (entry.type === 'turn_finished') {
    const { turnId, rule, status, reason, text } = entry.result;
    return { turnId, rule, what: `The turn ended as ${status}`, text: reason === 'guard' ? text : undefined };
  }
  if (!('rule' in entry)) return undefined;
  const { turnId = '', rule } = entry;
  switch (entry.type) {
    case 'message_guarded':
      return { turnId, rule, what: `A message was ${entry.content === undefined ? 'blocked' : 'replaced'}` };
    case 'decision':
      return { turnId, rule, what: 'An edit was refused' };
    case 'reply':
      return { turnId, rule, what: 'A reply was changed' };
    case 'approval_settled':
      return { turnId, rule, what: `An approval of ${entry.tool} was ${entry.outcome}` };
    case 'call_finished':
      return { turnId, rule, what: `${entry.tool} ended as ${entry.outcome}` };
  }
}

/** A transcript cannot show these: it holds only what the model reads. */
export async function readPolicyActions(conversation: Conversation): Promise<PolicyAction[]> {
  const actions: PolicyAction[] = [];
  for await (const entry of conversation.entries()) {
    const action = actionOf(entry);
    if (action?.rule) actions.push({ ...action, rule: action.rule });
  }
  return actions;
}

export const describePolicyActions = (actions: PolicyAction[]): string =>
  table(actions.map(({ rule, what, text }) => ['Rule', describeRule(rule), text ? `${what}: ${text}` : what]));
