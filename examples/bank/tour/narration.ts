import type { AuditRecord, Conversation } from 'steadyhand/client';

function inWords(record: AuditRecord): string | undefined {
  switch (record.type) {
    case 'attempt_started':
      return `${record.tool} started (${record.effect}, attempt ${record.attempt})`;
    case 'attempt_failed':
      return `${record.tool} gave no answer (${record.cause}), so it is not sent again`;
    case 'reconciled':
      return `reconcile asked the bank: ${record.finding}`;
    case 'call_finished':
      return `${record.tool} finished: ${record.outcome}${record.rule ? `, by the rule "${record.rule.kind}"` : ''}`;
    case 'message_guarded':
      return `the guard ${record.rule.name} changed the message`;
    case 'approval_requested':
      return `${record.approval.tool} waits for approval${record.approval.budgets ? ', as it would pass the budget' : ''}`;
    case 'decision':
      return `${record.decision.approver?.id} decided: ${record.decision.verdict}`;
    default:
      return undefined;
  }
}

/** Gives a function that tells what the conversation's audit record has gained since it was last called. */
export function narrator(conversation: Conversation): () => Promise<string> {
  let told = -1;
  return async () => {
    const lines: string[] = [];
    for await (const record of conversation.audit()) {
      const line = record.seq > told && inWords(record);
      if (line) lines.push(`${record.at.slice(11, 23)}  ${line}`);
      told = Math.max(told, record.seq);
    }
    return lines.join('\n');
  };
}
