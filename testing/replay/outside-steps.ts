// What the backend, staff and completions did in a recording, done again at once and not at the recorded time.

import type { Client } from '../../client/connect.ts';
import type { Conversation } from '../../client/conversation.ts';
import { tenantFor } from '../../contract/approvals.ts';
import { textOf } from '../../contract/content.ts';
import type { SteadyhandError } from '../../contract/errors.ts';
import type { Approver } from '../../contract/user.ts';
import type { RecordedStep, StepOf } from './format.ts';
import { withStandIn } from './recorded-guards.ts';
import type { StepReader } from './recording.ts';

interface Stage {
  client: Client;
  chat: Conversation;
  reader: StepReader;
}

type Outcome = { status: string; detail?: string };

/** The log keeps no roles, and nobody hands back a hand-off that expires. */
async function asStaff(chat: Conversation, person?: Approver): Promise<Approver> {
  const { handOff, user } = await chat.state();
  const to = { role: '', ...handOff?.to, count: 1 };
  return { ...(person ?? { id: `not-${user.id}`, tenant: tenantFor(to, user) }), roles: [to.role] };
}

function completionOf(step: StepOf<'result'>) {
  const content = step.rule?.kind === 'guard' ? withStandIn(step, step.content) : step.content;
  if (step.wait === 'expired') return { error: 'The wait expired, as recorded.' };
  return step.outcome === 'ok' ? { result: content } : { error: textOf(content) };
}

async function send(step: RecordedStep, { client, chat, reader }: Stage): Promise<Outcome | undefined> {
  switch (step.type) {
    case 'told': {
      const { turnId: messageId, text, reply, untrusted } = step;
      await chat.tell(text, { messageId, reply, untrusted });
      return undefined;
    }
    case 'handed_off':
      return step.by === 'backend' ? chat.handOff({ to: step.to, reason: step.reason }) : undefined;
    case 'staff_message':
      return chat.say(step.text, { by: await asStaff(chat, step.by), messageId: step.turnId });
    case 'handed_back':
      return chat.handBack({ by: await asStaff(chat, step.by), note: step.note, reply: step.reply });
    case 'withdrawal':
      return chat.withdraw(reader.approvals.get(step.callId)?.id ?? step.callId);
    case 'result': {
      const completionId = step.wait && reader.completionIds.get(step.callId);
      const outcome = completionId ? await client.calls.complete(completionId, completionOf(step)) : undefined;
      // A real job may have been quicker, and its result is then compared.
      return outcome?.status === 'already_settled' ? undefined : outcome;
    }
    default:
      return undefined;
  }
}

/** Gives the reason if the conversation refuses the step. */
export async function playOutsideStep(step: RecordedStep, stage: Stage): Promise<string | undefined> {
  const outcome = await send(step, stage).catch(({ code, message }: SteadyhandError) => ({
    status: code,
    detail: message,
  }));
  return outcome && outcome.status !== 'recorded' ? `it is refused as ${outcome.status}. ${outcome.detail}` : undefined;
}
